package ingress

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
)

const (
	// cancelPatience is how long a cancellation waits for the store to come back.
	cancelPatience    = 10 * time.Minute
	mostCancellations = 200_000
)

var (
	hungUp      = apierror.Newf(apierror.JobCancelled, "The job was cancelled because its caller hung up.")
	notAccepted = apierror.Newf(apierror.JobCancelled, "The job was cancelled because its caller was told that it could not be stored.")
	deleted     = apierror.Newf(apierror.JobCancelled, "The job was cancelled by its owner.")
)

// abandon cancels a job whose caller is out of reach, unless a repeat may still come for its result.
// The head is that of the reply so far.
func (in *Ingress) abandon(job *store.Record, head work.AnswerHead) {
	if !job.Kept() {
		end := store.ResultOf(hungUp)
		end.Model, end.Attempts, end.Waited = head.Model, head.Attempts, head.Waited
		in.cancelLater(job.ID, end)
	}
}

func (in *Ingress) cancelLater(id string, end store.Result) {
	in.cancellations.start(mostCancellations, func() {
		ctx, cancel := context.WithTimeout(in.life, cancelPatience)
		defer cancel()
		if job, err := in.cfg.Jobs.Get(ctx, id); err == nil {
			_ = in.cancel(ctx, job, end) // failing that, max_wait ends it
		}
	})
}

func (in *Ingress) cancel(ctx context.Context, job *store.Record, end store.Result) error {
	if job.Result != nil {
		return nil
	}
	if end.Attempts == 0 {
		end.Waited = in.cfg.Conn.Clock.Now().Sub(job.Created)
	}
	_, err := in.cfg.Jobs.Withdraw(ctx, job, end, nil, in.cfg.Control.State().Policy.Queue.KeepResults)
	return err
}
