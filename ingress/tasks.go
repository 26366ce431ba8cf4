package ingress

import (
	"sync"
	"time"
)

// taskGroup runs a limited number of goroutines. Unlike with a sync.WaitGroup or an errgroup.Group, tasks may
// start while it is waited on, and the wait can be given up: a drain needs both. The zero value is ready.
type taskGroup struct {
	mu      sync.Mutex
	running int
	idle    chan struct{} // closed when running falls to 0
}

// start runs task in a goroutine and returns true, unless limit are running already.
func (g *taskGroup) start(limit int, task func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.running >= limit {
		return false
	}
	g.running++
	if g.running == 1 {
		g.idle = make(chan struct{})
	}
	go func() {
		defer g.done()
		task()
	}()
	return true
}

func (g *taskGroup) done() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running--
	if g.running == 0 {
		close(g.idle)
	}
}

// finished is closed once nothing is running.
func (g *taskGroup) finished() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.idle == nil {
		g.idle = make(chan struct{})
		close(g.idle)
	}
	return g.idle
}

func (g *taskGroup) wait(timeout time.Duration) {
	select {
	case <-g.finished():
	case <-time.After(timeout):
	}
}
