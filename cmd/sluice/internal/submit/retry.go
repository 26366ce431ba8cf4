package submit

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/pkg/client"
)

const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 3 * time.Second
	maxRetryWait = time.Minute
	// maxOutage is how long a gateway that has answered before may stay away.
	maxOutage = 10 * time.Minute
)

// retry repeats an idempotent call while the gateway says to wait, and through an outage.
func (r *run) retry(ctx context.Context, call func() (*client.Job, error)) (*client.Job, error) {
	giveUp := time.Now().Add(maxOutage)
	for backoff := firstBackoff; ; backoff = min(2*backoff, maxBackoff) {
		job, err := call()
		wait := backoff/2 + rand.N(backoff/2)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if _, unreachable := errors.AsType[unreachableError](err); unreachable {
			// A gateway that has never answered is more likely a wrong address than a restart.
			if !r.everReached.Load() || time.Now().After(giveUp) {
				return nil, err
			}
		} else {
			r.everReached.Store(true)
			refusal, refused := errors.AsType[*refusedError](err)
			if !refused || !refusal.temporary() {
				return job, err
			}
			giveUp = time.Now().Add(maxOutage)
			wait = max(wait, min(refusal.retryAfter, maxRetryWait))
		}
		r.progress.refused(time.Now(), err)
		if err := sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
}

func sleep(ctx context.Context, wait time.Duration) error {
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
