package worker

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/worker/internal/provider"
)

// onGrant starts an attempt, unless the worker is draining or knows of a later dispatcher than the grant's.
func (w *Worker) onGrant(grant attempt.Grant) {
	a := &runningAttempt{worker: w, grant: grant}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.draining || grant.Attempt.Epoch < w.epoch {
		outcome := a.giveBack()
		go a.report(outcome) // this may be the dispatcher's own goroutine, with its lock held
		return
	}
	w.lag.note(w.clock(), grant)
	w.epoch, w.epochHeard = grant.Attempt.Epoch, time.Now()
	var ctx context.Context
	ctx, a.cancel = context.WithCancelCause(w.life)
	w.running[grant.Attempt] = a
	w.attempts.Add(1)
	w.runners.run(w.life, func() {
		defer w.attempts.Done()
		defer a.cancel(nil)
		a.report(a.run(ctx))
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.running, grant.Attempt)
	})
}

// mayStillSend reports whether a grant is still good. Grants that piled up
// during a stall would otherwise reach the provider together.
func (w *Worker) mayStillSend(grant attempt.Grant) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return grant.Attempt.Epoch >= w.epoch && w.clock() <= grant.SendBy
}

// gate holds a paced call to its grant up to the moment that it leaves. It is nil for any other call.
func (w *Worker) gate(grant attempt.Grant) *provider.Gate {
	if grant.Tolerance == 0 {
		return nil
	}
	return &provider.Gate{Deadline: w.started.Add(grant.SendBy), Pass: func() bool {
		if !w.mayStillSend(grant) {
			return false
		}
		w.lag.note(w.clock(), grant)
		time.Sleep(w.lag.leaveAt(grant) - w.clock())
		return w.mayStillSend(grant)
	}}
}

func (w *Worker) onStop(id attempt.ID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if a, ok := w.running[id]; ok {
		a.stop()
	}
}

func (w *Worker) onWithdrawal(job string) {
	if a := w.attemptAt(job); a != nil {
		a.stop()
	}
}

// isRunning stays silent about a job that is not here, since another worker may have it.
func (w *Worker) isRunning(job string) (running, answer bool) {
	running = w.attemptAt(job) != nil
	return running, running
}

func (w *Worker) attemptAt(job string) *runningAttempt {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, a := range w.running {
		if a.grant.Job == job {
			return a
		}
	}
	return nil
}
