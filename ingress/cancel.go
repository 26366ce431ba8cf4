package ingress

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/wire"
)

const (
	// cancelPatience is how long a cancellation waits for the store to come back.
	cancelPatience    = 10 * time.Minute
	mostCancellations = 200_000
)

var (
	hungUp      = wire.Problemf(wire.JobCancelled, "The job was cancelled because its caller hung up.")
	notAccepted = wire.Problemf(wire.JobCancelled, "The job was cancelled because its caller was told that it could not be stored.")
	deleted     = wire.Problemf(wire.JobCancelled, "The job was cancelled by its owner.")
)

// abandon cancels a job whose caller is out of reach, unless a repeat may still come for its result.
func (in *Ingress) abandon(job *store.Record) {
	if !job.Kept() {
		in.cancelLater(job.ID, hungUp)
	}
}

func (in *Ingress) cancelLater(id string, why *wire.Problem) {
	in.cancellations.start(mostCancellations, func() {
		ctx, cancel := context.WithTimeout(in.life, cancelPatience)
		defer cancel()
		if job, err := in.cfg.Jobs.Get(ctx, id); err == nil {
			_ = in.cancel(ctx, job, why) // failing that, max_wait ends it
		}
	})
}

func (in *Ingress) cancel(ctx context.Context, job *store.Record, why *wire.Problem) error {
	if job.End != nil {
		return nil
	}
	end := store.Ending(why)
	end.Waited = in.cfg.Conn.Clock.Now().Sub(job.Created)
	_, err := in.cfg.Jobs.Withdraw(ctx, job, end, nil, in.cfg.Control.State().Policy.Queue.KeepResults)
	return err
}
