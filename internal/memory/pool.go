package memory

import (
	"container/list"
	"context"
	"sync"
)

// freeBytes is how much a Claim may have without counting, so that ordinary answers never wait.
const freeBytes = 128 << 10

// A Pool bounds the memory of things whose final size is not known when they start to grow.
//
// If all of them waited for more, none would finish and free any. So the oldest claim never waits,
// and the pool can be exceeded by that one.
type Pool struct {
	mu       sync.Mutex
	left     int64
	claims   list.List     // of those that count, oldest first
	released chan struct{} // closed and replaced at each release
}

// NewPool returns a pool of so many bytes.
func NewPool(bytes int64) *Pool { return &Pool{left: bytes, released: make(chan struct{})} }

// A Claim is one user's part of a Pool. It is for one goroutine. A nil Claim is unbounded.
type Claim struct {
	pool          *Pool
	size, counted int64
	place         *list.Element
}

// Claim returns an empty claim, which must be released.
func (p *Pool) Claim() *Claim { return &Claim{pool: p} }

// Grow adds bytes to the claim. It waits until the pool has them, or ctx ends.
func (c *Claim) Grow(ctx context.Context, bytes int) error {
	if c == nil {
		return nil
	}
	c.size += int64(bytes)
	for c.size > freeBytes {
		released := c.tryToCount()
		if released == nil {
			break
		}
		select {
		case <-released:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// tryToCount takes the claim's growth from the pool. If it cannot, it returns a channel that says when to try again.
func (c *Claim) tryToCount() <-chan struct{} {
	p := c.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.place == nil {
		c.place = p.claims.PushBack(c)
	}
	growth := c.size - c.counted
	if growth > p.left && c.place != p.claims.Front() {
		return p.released
	}
	p.left, c.counted = p.left-growth, c.size
	return nil
}

// Release gives back all that the claim has.
func (c *Claim) Release() {
	if c.place == nil {
		return
	}
	p := c.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.left += c.counted
	p.claims.Remove(c.place)
	*c = Claim{pool: p}
	close(p.released)
	p.released = make(chan struct{})
}
