package worker

import (
	"context"
	"time"
)

const runnerIdleTimeout = time.Second

// runners runs tasks on goroutines that it reuses. An attempt needs a deep stack, and growing a new one for each is costly.
type runners chan func()

// run starts a task at once. An idle runner ends soon, or with ctx.
func (idle runners) run(ctx context.Context, task func()) {
	select {
	case idle <- task:
	default:
		go idle.serve(ctx, task)
	}
}

func (idle runners) serve(ctx context.Context, task func()) {
	for timeout := time.NewTimer(runnerIdleTimeout); ; {
		task()
		timeout.Reset(runnerIdleTimeout)
		select {
		case task = <-idle:
		case <-timeout.C:
			return
		case <-ctx.Done():
			return
		}
	}
}
