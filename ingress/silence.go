package ingress

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
)

const (
	// Replies are not stored, and can be lost. So when a job has been silent for
	// firstCheck its record is read, and then again at growing intervals.
	firstCheck       = 3 * time.Second
	maxCheckInterval = 15 * time.Second
	// replyGrace is how long a reply may be silent once the record is finished.
	replyGrace = 2 * time.Second
)

// maxCheckDelay is how long a check may wait for its turn. One that is likely to end the wait does not.
func (w *waiter) maxCheckDelay() time.Duration {
	switch {
	case w.finished || !w.failingSince.IsZero() || !w.in.cfg.Conn.NATS.IsConnected():
		return 0
	case w.in.monitor.hasDispatcher() && time.Now().After(w.deadline): // it is running, or it would have expired
		return maxRecheckDelay
	default:
		return time.Until(w.deadline)
	}
}

// checkRecord reads the record of a job whose reply is silent. It returns when to check again, or 0 if the wait is over.
func (w *waiter) checkRecord(ctx context.Context) (again time.Duration, problem *apierror.Problem) {
	readCtx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	job, err := w.in.cfg.Jobs.Get(readCtx, w.job.ID)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return 0, answerLost()
	case err != nil && w.failingSince.IsZero():
		w.failingSince = time.Now()
		return time.Second, nil
	case err != nil && time.Since(w.failingSince) < storeTimeout:
		return time.Second, nil
	case err != nil:
		w.in.abandon(w.job, work.AnswerHead{})
		return 0, w.in.storeUnavailable(err)
	case job.Result != nil && (w.buffer.Progressed() || !w.finished):
		// The job has finished, and the rest of its reply may be on the way.
		w.finished = true
		return replyGrace, nil
	case job.Result != nil && w.exchange.streamStarted && job.Result.Problem == nil:
		return 0, answerLost() // a replay would repeat what the caller has
	case job.Result != nil:
		return 0, w.in.replay(ctx, w.exchange, job)
	}
	w.failingSince = time.Time{}
	w.checkInterval = min(2*w.checkInterval, maxCheckInterval)
	if left := time.Until(w.deadline); left > 0 {
		return min(w.checkInterval, left), nil
	}
	if w.in.monitor.hasDispatcher() { // the dispatcher expires the job, if it is still queued
		return min(w.checkInterval, time.Since(w.deadline)+time.Second), nil
	}
	w.expire(ctx, job)
	return time.Second, nil
}

// expire ends a job that is past its max_wait while no dispatcher is there to do so, unless a worker is running it.
func (w *waiter) expire(ctx context.Context, job *store.Record) {
	askCtx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	if running, _ := bus.AskRunning.Ask(askCtx, w.in.cfg.Conn.Bus, job.ID); running || w.exchange.streamStarted {
		return
	}
	result := store.ResultOf(apierror.Newf(apierror.QueueTimeout,
		"The job waited %s (max_wait) and no dispatcher is active. Try again, or send Prefer: respond-async to let it wait longer.",
		job.MaxWait).After(5 * time.Second))
	result.Waited = job.MaxWait
	storeCtx, cancel := w.in.storeContext(ctx, 0)
	defer cancel()
	// The result comes back as a reply, and a failure is tried again at the next check.
	_, _ = w.in.cfg.Jobs.Withdraw(storeCtx, job, result, nil, w.exchange.caller.Policy.Queue.KeepResults)
}
