package ingress

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/internal/apierror"
)

const (
	// Bodies over smallBody take turns for largeBodyMemory, and wait at most memoryPatience for it.
	smallBody       = 256 << 10
	largeBodyMemory = 256 << 20
	memoryPatience  = time.Minute
	// keyBodyMemory is one key's most, so that its slow senders or readers cannot shut the others out.
	keyBodyMemory = 192 << 20
)

// memory bounds the large bodies that are held at once. The zero value is ready.
type memory struct {
	mu    sync.Mutex
	whole *semaphore.Weighted
	byKey map[string]*semaphore.Weighted
}

// An allowance is one key's way to a memory.
type allowance struct {
	memory *memory
	key    string
}

func (m *memory) of(key string) allowance { return allowance{m, key} }

func (a allowance) limits() (own, whole *semaphore.Weighted) {
	m := a.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.whole == nil {
		m.whole, m.byKey = semaphore.NewWeighted(largeBodyMemory), map[string]*semaphore.Weighted{}
	}
	if m.byKey[a.key] == nil {
		m.byKey[a.key] = semaphore.NewWeighted(keyBodyMemory)
	}
	return m.byKey[a.key], m.whole
}

// take waits at most patience for room for a body, and returns a function that gives it back.
func (a allowance) take(ctx context.Context, size int64, patience time.Duration) (release func(), problem *apierror.Problem) {
	if size <= smallBody {
		return func() {}, nil
	}
	size = min(size, keyBodyMemory)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	own, whole := a.limits()
	if own.Acquire(ctx, size) == nil {
		if whole.Acquire(ctx, size) == nil {
			return func() { whole.Release(size); own.Release(size) }, nil
		}
		own.Release(size)
	}
	return nil, apierror.Newf(apierror.QueueFull, "Too many large requests or answers are passing at once. Try again shortly.").After(5 * time.Second)
}
