package ingress

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
)

// pollEvery is how often await reads the record, in case the notice that the job finished was lost.
const pollEvery = 2 * time.Second

// await waits for a job's finished record, and is for callers who have no reply buffer. Before each pause it
// calls timeLeft. If that returns 0 or less, await returns the job as it stands.
func (in *Ingress) await(ctx context.Context, job *store.Record, timeLeft func() time.Duration) (*store.Record, *apierror.Problem) {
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
		return nil, in.storeUnavailable(err)
	}
	defer func() { _ = sub.Unsubscribe() }() // fails only if the connection has closed
	for {
		job, problem := in.fetch(ctx, job.ID)
		if problem != nil || job.Result != nil {
			return job, problem
		}
		wait := timeLeft()
		if wait <= 0 {
			return job, nil
		}
		select {
		case <-notice:
		case <-time.After(min(wait, pollEvery)):
		case <-ctx.Done():
			return nil, whyEnded(ctx)
		}
	}
}

// join answers the repeat of an idempotent request with the first one's result.
func (in *Ingress) join(ctx context.Context, x *exchange, job *store.Record, maxWait time.Duration) *apierror.Problem {
	began, keptAlive := time.Now(), time.Now()
	job, problem := in.await(ctx, job, func() time.Duration {
		keepalive := x.caller.Policy.Queue.Keepalive
		if job.Stream && time.Since(keptAlive) >= keepalive {
			keptAlive = time.Now()
			_ = x.keepAlive() // a caller who has gone ends ctx
		}
		if time.Since(began) >= maxWait && in.progress(ctx, job.ID).Status == work.Queued {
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
