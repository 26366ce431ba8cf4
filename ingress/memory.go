package ingress

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/internal/apierror"
)

const (
	// maxSmallBody is the largest body that needs no share of memory, and so never waits.
	maxSmallBody = 256 << 10
	// maxBodyMemory is for all larger bodies together. One waits at most memoryTimeout for its turn.
	maxBodyMemory = 256 << 20
	memoryTimeout = time.Minute
	// maxKeyBodyMemory is less, so that one key's slow senders or readers cannot shut the other keys out.
	maxKeyBodyMemory = 192 << 20
)

// bodyMemory limits the bytes of large bodies that are in memory at once.
type bodyMemory struct {
	total *semaphore.Weighted

	mu    sync.Mutex
	byKey map[string]*semaphore.Weighted
}

func newBodyMemory() *bodyMemory {
	return &bodyMemory{total: semaphore.NewWeighted(maxBodyMemory), byKey: map[string]*semaphore.Weighted{}}
}

func (m *bodyMemory) keyLimit(key string) *semaphore.Weighted {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byKey[key] == nil {
		m.byKey[key] = semaphore.NewWeighted(maxKeyBodyMemory)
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
	if size <= maxSmallBody {
		return func() {}, nil
	}
	size = min(size, maxKeyBodyMemory) // a larger body takes the whole share, rather than wait in vain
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
