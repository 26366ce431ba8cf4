package ingress

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/store"
)

const (
	// storeTimeout is long enough for JetStream to elect a new leader for a stream.
	storeTimeout = 12 * time.Second
	// reconnectTimeout is long enough for the connection to move to another NATS server.
	reconnectTimeout = 2 * time.Second
)

// storeContext bounds a wait for the store: briefly if NATS is out of reach, and with more time for a large body.
func (in *Ingress) storeContext(ctx context.Context, bytes int) (context.Context, context.CancelFunc) {
	if !in.cfg.Conn.NATS.IsConnected() {
		return context.WithTimeout(ctx, reconnectTimeout)
	}
	return context.WithTimeout(ctx, storeTimeout+time.Duration(bytes>>20)*time.Second)
}

func (in *Ingress) storeUnavailable(err error) *apierror.Problem {
	in.storeErrors.Do(func() { in.cfg.Log.Error("the store is unavailable", "error", err) })
	in.storeFailed.Store(true)
	cause := "cannot be reached"
	switch {
	case broker.IsFull(err):
		cause = "has no room left on its disk"
	case errors.Is(err, broker.ErrStoreClosed):
		cause = "cannot be written"
	}
	return apierror.Newf(apierror.StoreUnavailable, "Sluice's store (NATS JetStream) %s. Try again shortly.", cause).After(2 * time.Second)
}

// CheckStore returns an error if the store has failed a caller, and still takes no write.
func (in *Ingress) CheckStore(ctx context.Context) error {
	if !in.storeFailed.Load() {
		return nil
	}
	if err := in.cfg.Jobs.TryWrite(ctx); err != nil {
		return fmt.Errorf("JetStream stores no job: %w", err)
	}
	in.storeFailed.Store(false)
	return nil
}

// fetch reads a job's record, whoever owns it.
func (in *Ingress) fetch(ctx context.Context, id string) (*store.Record, *apierror.Problem) {
	storeCtx, cancel := in.storeContext(ctx, 0)
	defer cancel()
	job, err := in.cfg.Jobs.Get(storeCtx, id)
	return job, in.readProblem(ctx, id, err)
}

// storedAnswer reads a finished job's answer. Its memory stays reserved until the exchange ends.
func (in *Ingress) storedAnswer(ctx context.Context, x *exchange, job *store.Record) ([]byte, *apierror.Problem) {
	release, problem := in.answerMemory.of(x.identity.owner.Key).take(ctx, job.BodySize(), memoryTimeout)
	if problem != nil {
		return nil, problem
	}
	x.releases = append(x.releases, release)
	storeCtx, cancel := in.storeContext(ctx, int(job.BodySize()))
	defer cancel()
	body, err := in.cfg.Jobs.Body(storeCtx, job)
	return body, in.readProblem(ctx, job.ID, err)
}

// readProblem puts the error of a read into words for the caller.
func (in *Ingress) readProblem(ctx context.Context, id string, err error) *apierror.Problem {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, store.ErrNotFound):
		return jobNotFound(id)
	case ctx.Err() != nil:
		return whyEnded(ctx)
	default:
		return in.storeUnavailable(err)
	}
}
