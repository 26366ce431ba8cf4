package ingress

import (
	"sync"
	"time"
)

// lastWords is how long a stopping ingress gives its last errors and cancellations to get out.
const lastWords = 2 * time.Second

// background is a WaitGroup that may be added to while it is waited on.
type background struct {
	mu      sync.Mutex
	running int
	idle    chan struct{} // closed when running falls to 0
}

// start runs work in a goroutine, unless most are running already.
func (b *background) start(most int, work func()) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.running >= most {
		return false
	}
	if b.running++; b.running == 1 {
		b.idle = make(chan struct{})
	}
	go func() {
		defer b.done()
		work()
	}()
	return true
}

func (b *background) done() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.running--; b.running == 0 {
		close(b.idle)
	}
}

// finished is closed once nothing is running.
func (b *background) finished() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.idle == nil {
		b.idle = make(chan struct{})
		close(b.idle)
	}
	return b.idle
}

func (b *background) wait(most time.Duration) {
	select {
	case <-b.finished():
	case <-time.After(most):
	}
}
