package ingress

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// cancelTimeout is how long a cancellation waits for the store to come back.
	cancelTimeout    = 10 * time.Minute
	maxCancellations = 200_000
)

var (
	hungUp      = apierror.Newf(apierror.JobCancelled, "The job was cancelled because its caller hung up.")
	notAccepted = apierror.Newf(apierror.JobCancelled, "The job was cancelled because its caller was told that it could not be stored.")
	deleted     = apierror.Newf(apierror.JobCancelled, "The job was cancelled by its owner.")
)

// abandon cancels a job whose caller is out of reach, unless its result is kept for a later request.
// The head is that of the reply so far, and goes into the result.
func (in *Ingress) abandon(job *store.Record, head work.AnswerHead) {
	if !job.Kept() {
		result := store.ResultOf(hungUp)
		result.Model, result.Attempts, result.Waited = head.Model, head.Attempts, head.Waited
		in.cancelLater(job.ID, result)
	}
}

// cancelLater cancels a job in the background, since the store may be down and the caller cannot wait.
func (in *Ingress) cancelLater(id string, result store.Result) {
	in.cancellations.start(maxCancellations, func() {
		ctx, cancel := context.WithTimeout(in.alive, cancelTimeout)
		defer cancel()
		if job, err := in.cfg.Jobs.Get(ctx, id); err == nil {
			_ = in.cancel(ctx, job, result) // failing that, max_wait ends it
		}
	})
}

// cancel gives a job its result, unless it has one.
func (in *Ingress) cancel(ctx context.Context, job *store.Record, result store.Result) error {
	if job.Result != nil {
		return nil
	}
	if result.Attempts == 0 {
		result.Waited = in.cfg.Conn.Clock.Now().Sub(job.Created)
	}
	_, err := in.cfg.Jobs.Withdraw(ctx, job, result, nil, in.cfg.Control.State().Policy.Queue.KeepResults)
	return err
}

// mayHaveCost reports whether a job is running at a model that has a price.
func (in *Ingress) mayHaveCost(ctx context.Context, p *policy.Policy, job *store.Record) bool {
	priced := slices.ContainsFunc(job.Route().Targets(p, job.Model), func(t *policy.Target) bool { return t.Price.Cost(1, 0, 1) > 0 })
	return priced && in.progress(ctx, job.ID).Status == work.Running
}

// awaitCost gives the worker of a job that was just cancelled a moment to add its cost, and returns the latest record.
func (in *Ingress) awaitCost(ctx context.Context, job *store.Record) *store.Record {
	const costTimeout, gap = time.Second, 20 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, costTimeout)
	defer cancel()
	for job.Result != nil && job.Result.JobStatus == work.Cancelled && job.Result.Cost == 0 && broker.Sleep(ctx, gap) {
		if latest, err := in.cfg.Jobs.Get(ctx, job.ID); err == nil && !latest.Deleted() {
			job = latest
		}
	}
	return job
}
