package ingress

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	maxCallIDBytes = 128
	// A hang-up has a subject of its own, and so can arrive before its call. It is
	// remembered for earlyHangUpLifetime, unless maxEarlyHangUps others come meanwhile.
	earlyHangUpLifetime = 5 * time.Second
	maxEarlyHangUps     = 20_000
)

// hangUps ends the calls of NATS callers who say that they have gone. NATS has no
// connection for each call whose closing would tell, so callers send a message.
type hangUps struct {
	mu    sync.Mutex
	calls map[string]*context.CancelFunc    // by Sluice-Call-Id
	early *simplelru.LRU[string, time.Time] // when each hang-up came that found no call
}

func newHangUps() *hangUps {
	early, _ := simplelru.NewLRU[string, time.Time](maxEarlyHangUps, nil) // fails only for a size below 1
	return &hangUps{calls: map[string]*context.CancelFunc{}, early: early}
}

// watch returns a context that ends when the call's hang-up arrives. Call done when the call is over.
func (h *hangUps) watch(parent context.Context, now time.Time, id string) (ctx context.Context, done func()) {
	if id == "" {
		return parent, func() {}
	}
	ctx, cancel := context.WithCancel(parent)
	h.mu.Lock()
	defer h.mu.Unlock()
	if at, ok := h.early.Peek(id); ok && now.Sub(at) < earlyHangUpLifetime {
		cancel()
	}
	h.calls[id] = &cancel
	return ctx, func() {
		cancel()
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.calls[id] == &cancel { // a later call may have taken the id
			delete(h.calls, id)
		}
	}
}

// record ends the call with an id, now or when it arrives.
func (h *hangUps) record(now time.Time, id string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if cancel := h.calls[id]; cancel != nil {
		(*cancel)()
		return
	}
	if len(id) <= maxCallIDBytes {
		h.early.Add(id, now)
	}
}
