package ingress

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
)

// pollEvery is how often a watched job's record is due to be read, in case the notice that it finished was lost.
const pollEvery = 2 * time.Second

// finishWatches passes each notice that a job has finished to those who wait for that job, or on a list that it has joined.
type finishWatches struct {
	mu     sync.Mutex
	byName map[string][]*finishWatch // by a job's id, or by a list's name
}

// A finishWatch is for a caller who has no reply buffer. Start it before reading the record, or a notice may fall between the two.
type finishWatch struct {
	notice  chan struct{}
	recheck recheckTimer
}

func (f *finishWatches) notify(job string, finish bus.Finish) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, name := range []string{job, finish.OwnerList, finish.KeyList} {
		for _, watch := range f.byName[name] {
			select {
			case watch.notice <- struct{}{}:
			default:
			}
		}
	}
}

// next waits until it is time to read the store again. It reports false if timeUp, giveUp or the end of ctx comes first.
func (w *finishWatch) next(ctx context.Context, timeUp <-chan time.Time, giveUp <-chan struct{}) (due bool, _ *apierror.Problem) {
	for !due {
		select {
		case <-w.notice:
			due = true
		case <-w.recheck.C:
			due = !w.recheck.waitsForTurn(maxRecheckDelay)
		case <-timeUp:
			return false, nil
		case <-giveUp:
			return false, nil
		case <-ctx.Done():
			return false, whyEnded(ctx)
		}
	}
	w.recheck.dueIn(pollEvery)
	return true, nil
}

func (in *Ingress) watchFinish(name string) (watch *finishWatch, stop func()) {
	watch = &finishWatch{notice: make(chan struct{}, 1), recheck: in.rechecks.newTimer(pollEvery)}
	f := &in.finishes
	f.mu.Lock()
	defer f.mu.Unlock()
	f.byName[name] = append(f.byName[name], watch)
	return watch, func() {
		watch.recheck.Stop()
		f.mu.Lock()
		defer f.mu.Unlock()
		f.byName[name] = slices.DeleteFunc(f.byName[name], func(other *finishWatch) bool { return other == watch })
		if len(f.byName[name]) == 0 {
			delete(f.byName, name)
		}
	}
}

// await waits for a job's finished record. After timeout, or once giveUp is closed, it returns the job as it last saw it.
func (in *Ingress) await(ctx context.Context, watch *finishWatch, job *store.Record, timeout time.Duration, giveUp <-chan struct{}) (*store.Record, *apierror.Problem) {
	var problem *apierror.Problem
	for timeUp := time.After(timeout); problem == nil && job.Result == nil; {
		due, ended := watch.next(ctx, timeUp, giveUp)
		if ended != nil {
			return nil, ended
		}
		if !due {
			return job, nil
		}
		job, problem = in.fetch(ctx, job.ID)
	}
	return job, problem
}

// join answers the repeat of an idempotent request with the first one's result.
func (in *Ingress) join(ctx context.Context, x *exchange, job *store.Record, maxWait time.Duration) *apierror.Problem {
	watch, stop := in.watchFinish(job.ID)
	defer stop()
	var problem *apierror.Problem
	if job.Result == nil {
		job, problem = in.fetch(ctx, job.ID)
	}
	for deadline := time.Now().Add(maxWait); problem == nil && job.Result == nil; {
		wait, left := x.caller.Policy.Queue.Keepalive, time.Until(deadline)
		if left > 0 {
			wait = min(wait, left)
		} else if in.progress(ctx, job.ID).Status == work.Queued {
			job, problem = in.fetch(ctx, job.ID) // the dispatcher knows no finished job either
			break
		}
		job, problem = in.await(ctx, watch, job, wait, nil)
		if problem == nil && job.Result == nil && job.Stream && wait == x.caller.Policy.Queue.Keepalive {
			_ = x.keepAlive() // a caller who has gone ends ctx
		}
	}
	switch {
	case problem != nil:
		return problem
	case job.Result == nil:
		return apierror.Newf(apierror.QueueTimeout,
			"The job of this Idempotency-Key is still queued after %s (max_wait). Repeat the request later, or GET /v1/jobs/%s.",
			maxWait, job.ID).After(5 * time.Second)
	}
	if job.Result.Problem != nil {
		x.forbidRetry() // a retry with this key would get the same
	}
	return in.replay(ctx, x, job)
}
