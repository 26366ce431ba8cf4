package ingress

import (
	"context"
	"sync"
	"time"
)

const (
	longestCallID = 128
	// A hang-up has a subject of its own, and so can overtake its call. It is
	// remembered for hangUpMemory, unless mostHangUps others come meanwhile.
	hangUpMemory = 5 * time.Second
	mostHangUps  = 10_000
)

// hangUps ends the calls of NATS callers who say that they have gone. The zero value is ready.
type hangUps struct {
	mu           sync.Mutex
	calls        map[string]*context.CancelFunc // by Sluice-Call-Id
	young, older map[string]time.Time           // hang-ups that found no call
}

// watch returns a context that ends when the call's hang-up is heard.
func (h *hangUps) watch(parent context.Context, now time.Time, id string) (ctx context.Context, done func()) {
	if id == "" {
		return parent, func() {}
	}
	ctx, cancel := context.WithCancel(parent)
	h.mu.Lock()
	defer h.mu.Unlock()
	if now.Sub(h.young[id]) < hangUpMemory || now.Sub(h.older[id]) < hangUpMemory {
		cancel()
	}
	if h.calls == nil {
		h.calls = map[string]*context.CancelFunc{}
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

func (h *hangUps) hear(now time.Time, id string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if cancel := h.calls[id]; cancel != nil {
		(*cancel)()
		return
	}
	if len(id) > longestCallID {
		return
	}
	if h.young == nil || len(h.young) >= mostHangUps {
		h.young, h.older = map[string]time.Time{}, h.young
	}
	h.young[id] = now
}
