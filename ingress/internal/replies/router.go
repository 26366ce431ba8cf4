// Package replies brings a worker's reply to the caller that waits for it.
//
// A reply arrives in numbered pieces. The Router passes each to its job's Buffer, which puts them
// together and keeps them until the caller reads. Delivery only ever appends to a buffer, so a slow
// caller holds up nobody else.
package replies

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/work"
)

// Router receives the replies of one ingress process.
type Router struct {
	left atomic.Int64 // the bytes that the buffers may still take together; below 0 when they have too many

	mu      sync.Mutex
	buffers map[string]*Buffer
}

// NewRouter returns a router with no buffers. When they come to hold more than maxBytes, it is stricter with slow callers.
func NewRouter(maxBytes int64) *Router {
	r := &Router{buffers: map[string]*Buffer{}}
	r.left.Store(maxBytes)
	return r
}

// Deliver puts a piece in its job's buffer, if anyone waits for it.
func (r *Router) Deliver(reply bus.Reply) {
	r.mu.Lock()
	buffer := r.buffers[reply.Job]
	r.mu.Unlock()
	if buffer != nil {
		buffer.put(time.Now(), reply.Piece)
	}
}

// Open makes a job's buffer, or returns nil if it has one already. If the reply breaks while the job
// may still be running, the buffer calls abandon, in a goroutine of its own.
func (r *Router) Open(job string, abandon func(work.AnswerHead)) *Buffer {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.buffers[job] != nil {
		return nil
	}
	r.buffers[job] = &Buffer{left: &r.left, abandon: abandon, arrived: make(chan struct{}, 1)}
	return r.buffers[job]
}

// Close drops a job's buffer.
func (r *Router) Close(job string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if buffer := r.buffers[job]; buffer != nil {
		buffer.close()
	}
	delete(r.buffers, job)
}
