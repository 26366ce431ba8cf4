package ingress

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
)

// pollEvery is how often a wait for a stored result looks for itself, in case the notice was lost.
const pollEvery = 2 * time.Second

// await waits for a job's finished record, for as long as patience allows each
// time it is asked. When that is no time at all, it returns the job as it stands.
func (in *Ingress) await(ctx context.Context, job *store.Record, patience func() time.Duration) (*store.Record, *apierror.Problem) {
	if job.Result != nil {
		return job, nil
	}
	notice := make(chan struct{}, 1)
	sub, err := bus.Finishes(job.ID).Subscribe(in.cfg.Conn.Bus, func(struct{}) {
		select {
		case notice <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return nil, in.storeDown(err)
	}
	defer func() { _ = sub.Unsubscribe() }() // fails only if the connection has closed
	for {
		job, problem := in.fetch(ctx, job.ID)
		if problem != nil || job.Result != nil {
			return job, problem
		}
		wait := patience()
		if wait <= 0 {
			return job, nil
		}
		select {
		case <-notice:
		case <-time.After(min(wait, pollEvery)):
		case <-ctx.Done():
			return nil, gone(ctx)
		}
	}
}

// join answers the repeat of an idempotent request with the first one's result.
func (in *Ingress) join(ctx context.Context, x *exchange, job *store.Record, maxWait time.Duration) *apierror.Problem {
	began, written := time.Now(), time.Now()
	job, problem := in.await(ctx, job, func() time.Duration {
		keepalive := x.policy.Queue.Keepalive
		if job.Stream && time.Since(written) >= keepalive {
			written = time.Now()
			_ = x.fill() // a caller who has gone ends ctx
		}
		if time.Since(began) >= maxWait && in.place(ctx, job.ID).Status == work.Queued {
			return 0
		}
		return keepalive
	})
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
