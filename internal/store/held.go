package store

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// maxHeldWait is how long a body stays in memory while no attempt uses it.
	maxHeldWait      = time.Second
	heldWriteTimeout = time.Minute
)

// heldBodies keeps the requests of waiting callers in memory, in place of writing them. Such a job dies with the
// process that its caller waits on, so no crash needs its body. The body is written only if the job has to wait,
// or if a worker in another process might be given it.
type heldBodies struct {
	write func(*heldBody) error

	mu      sync.Mutex
	allowed bool
	left    int64                // bytes
	bodies  map[string]*heldBody // by the blob's name
}

type heldBody struct {
	job     string
	blob    *Blob
	data    []byte
	ttl     time.Duration
	unused  *time.Timer // writes it
	written bool        // or partly so
}

// HoldBodies says whether this process's worker is the only one, so that it alone needs the bodies
// of this process's waiting callers. When it no longer is, those that are held are written at once.
func (s *Jobs) HoldBodies(allowed bool) {
	h := &s.held
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.allowed && !allowed {
		for _, body := range h.bodies {
			body.unused.Reset(0)
		}
	}
	h.allowed = allowed
}

// BorrowBody returns a job's request if this process holds it, and leaves it unwritten until giveBack is called.
func (s *Jobs) BorrowBody(record *Record) (data []byte, giveBack func(), ok bool) {
	if record.Blob == nil {
		return nil, nil, false
	}
	h := &s.held
	h.mu.Lock()
	defer h.mu.Unlock()
	body := h.bodies[record.Blob.Name]
	if body == nil {
		return nil, nil, false
	}
	if h.allowed {
		body.unused.Stop()
	}
	return body.data, func() { h.writeLater(body) }, true
}

// add holds a new job's body and returns its blob, or nil if the body must be written now.
func (h *heldBodies) add(record *Record, data []byte) *Blob {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.allowed || int64(cap(data)) > h.left {
		return nil
	}
	body := &heldBody{job: record.ID, blob: newBlob(data), data: data, ttl: record.MaxWait + blobGrace}
	body.blob.Held = true
	body.unused = time.AfterFunc(maxHeldWait, func() { h.writeNow(body) })
	h.bodies[body.blob.Name] = body
	h.left -= int64(cap(data))
	return body.blob
}

func (h *heldBodies) writeLater(body *heldBody) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.bodies[body.blob.Name] != nil {
		body.unused.Reset(maxHeldWait)
	}
}

func (h *heldBodies) writeNow(body *heldBody) {
	h.mu.Lock()
	stillHeld := h.bodies[body.blob.Name] != nil
	body.written = true
	h.mu.Unlock()
	if !stillHeld {
		return
	}
	if err := h.write(body); err != nil && !errors.Is(err, nats.ErrConnectionClosed) {
		h.writeLater(body)
		return
	}
	h.remove(body.blob)
}

// remove forgets a body, and reports whether it was held and none of it has been written.
func (h *heldBodies) remove(blob *Blob) (neverWritten bool) {
	if blob == nil {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	body := h.bodies[blob.Name]
	if body == nil {
		return false
	}
	body.unused.Stop()
	delete(h.bodies, blob.Name)
	h.left += int64(cap(body.data))
	return !body.written
}

// writeHeld stores a held body. Whoever finished its job meanwhile found nothing to delete, so it looks for that afterwards.
func (s *Jobs) writeHeld(body *heldBody) error {
	ctx, cancel := context.WithTimeout(context.Background(), heldWriteTimeout)
	defer cancel()
	if err := s.blobs.write(ctx, body.blob, body.data, body.ttl); err != nil {
		return err
	}
	record, err := s.Get(ctx, body.job)
	if err == nil && record.Result != nil {
		s.deleteBlob(ctx, body.blob)
	}
	return nil
}
