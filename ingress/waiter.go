package ingress

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/ingress/internal/mailbox"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
)

const (
	// A silent job's record is looked at after firstLook, then ever less often: its reply may have been lost.
	firstLook   = 3 * time.Second
	longestLook = 15 * time.Second
	// replyGrace is how long a reply may be silent once the record is finished.
	replyGrace = 2 * time.Second
)

// waiter is a caller who waits for a job's reply.
type waiter struct {
	*exchange

	in       *Ingress
	job      *store.Record
	box      *mailbox.Box
	deadline time.Time // of the job's wait in the queue

	lookEvery    time.Duration
	failingSince time.Time // zero unless the last look failed
	finished     bool      // a look has found the finished record
}

// look checks on a silent job. It returns when to look again, or 0 if the wait is over.
func (w *waiter) look(ctx context.Context) (again time.Duration, problem *apierror.Problem) {
	lookCtx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	job, err := w.in.cfg.Jobs.Get(lookCtx, w.job.ID)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return 0, answerLost()
	case err != nil && w.failingSince.IsZero():
		w.failingSince = time.Now()
		return time.Second, nil
	case err != nil && time.Since(w.failingSince) < storePatience:
		return time.Second, nil
	case err != nil:
		w.in.abandon(w.job, work.AnswerHead{})
		return 0, w.in.storeDown(err)
	case job.Result != nil && (w.box.Stirred() || !w.finished):
		w.finished = true
		return replyGrace, nil
	case job.Result != nil && w.spoke && job.Result.Problem == nil:
		return 0, answerLost()
	case job.Result != nil:
		return 0, w.in.replay(ctx, w.exchange, job)
	}
	w.failingSince = time.Time{}
	w.lookEvery = min(2*w.lookEvery, longestLook)
	if left := time.Until(w.deadline); left > 0 {
		return min(w.lookEvery, left), nil
	}
	if w.in.room.hasDispatcher() { // which ends the wait, if the job is still queued
		return min(w.lookEvery, time.Since(w.deadline)+time.Second), nil
	}
	w.expire(ctx, job)
	return time.Second, nil
}

// expire ends a job that has outwaited max_wait with no dispatcher to do so, unless a worker has it.
func (w *waiter) expire(ctx context.Context, job *store.Record) {
	askCtx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	if running, _ := bus.AskRunning.Ask(askCtx, w.in.cfg.Conn.Bus, job.ID); running || w.spoke {
		return
	}
	end := store.ResultOf(apierror.Newf(apierror.QueueTimeout,
		"The job waited %s (max_wait) and no dispatcher is active. Try again, or send Prefer: respond-async to let it wait longer.",
		job.MaxWait).After(5 * time.Second))
	end.Waited = job.MaxWait
	storeCtx, cancel := w.in.storeContext(ctx, 0)
	defer cancel()
	// The result comes back as a reply, and a failure is tried again at the next look.
	_, _ = w.in.cfg.Jobs.Withdraw(storeCtx, job, end, nil, w.policy.Queue.KeepResults)
}

func answerLost() *apierror.Problem {
	return apierror.Newf(apierror.StoreUnavailable,
		"The job finished, but its answer was lost on the way here. Send it again; with an Idempotency-Key, answers are stored.").After(time.Second)
}
