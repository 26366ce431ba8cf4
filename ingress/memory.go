package ingress

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/internal/apierror"
)

// memoryTimeout is how long a body waits for its share of memory.
const memoryTimeout = time.Minute

// bodyMemory limits the bytes of large bodies that are in memory at once.
type bodyMemory struct {
	total *semaphore.Weighted
	// maxSmall is the largest body that needs no share, and so never waits.
	maxSmall int64
	// maxPerKey is less than the total, so that one key's slow senders or readers cannot shut the other keys out.
	maxPerKey int64

	mu    sync.Mutex
	byKey map[string]*semaphore.Weighted
}

func newBodyMemory(bytes int64) *bodyMemory {
	return &bodyMemory{total: semaphore.NewWeighted(bytes), maxSmall: bytes / 1024, maxPerKey: bytes / 4 * 3, byKey: map[string]*semaphore.Weighted{}}
}

func (m *bodyMemory) keyLimit(key string) *semaphore.Weighted {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byKey[key] == nil {
		m.byKey[key] = semaphore.NewWeighted(m.maxPerKey)
	}
	return m.byKey[key]
}

// keyShare is the part of a bodyMemory that one key may use.
type keyShare struct {
	memory *bodyMemory
	key    string
}

func (m *bodyMemory) of(key string) keyShare { return keyShare{m, key} }

// take reserves memory for a body, and returns a function that gives it back.
func (s keyShare) take(ctx context.Context, size int64, timeout time.Duration) (release func(), problem *apierror.Problem) {
	if size <= s.memory.maxSmall {
		return func() {}, nil
	}
	size = min(size, s.memory.maxPerKey) // a larger body takes the whole share, rather than wait in vain
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	own, total := s.memory.keyLimit(s.key), s.memory.total
	if err := own.Acquire(ctx, size); err == nil {
		if err := total.Acquire(ctx, size); err == nil {
			return func() { total.Release(size); own.Release(size) }, nil
		}
		own.Release(size)
	}
	return nil, apierror.Newf(apierror.QueueFull, "Too many large requests or answers are passing at once. Try again shortly.").After(5 * time.Second)
}

// takeIfFree is take without the wait. It returns nil if there is not so much to spare.
func (s keyShare) takeIfFree(size int64) (release func()) {
	size = min(size, s.memory.maxPerKey)
	own, total := s.memory.keyLimit(s.key), s.memory.total
	if !own.TryAcquire(size) {
		return nil
	}
	if !total.TryAcquire(size) {
		own.Release(size)
		return nil
	}
	return func() { total.Release(size); own.Release(size) }
}
