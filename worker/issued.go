package worker

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/issued"
	"github.com/sluice/sluice/internal/work"
)

const (
	// recordTimeout bounds how long an answer waits for its ids to be recorded. It has been paid for, so it then goes on.
	recordTimeout = 5 * time.Second
	// lateRecordTimeout is how long the write is tried in all.
	lateRecordTimeout = time.Minute
)

// recordIssued stores where some ids of the answer came from. Call it before the caller can see them.
func (r *reply) recordIssued(refs []work.StateRef) {
	if len(refs) == 0 {
		return
	}
	a, w := r.attempt, r.attempt.worker
	origin := issued.Origin{Provider: a.target.Provider.Name, Model: a.grant.Model, Key: a.job.In(a.job.KeyGeneration).Key}
	done := make(chan struct{})
	go func() {
		defer close(done)
		ctx, cancel := context.WithTimeout(w.life, lateRecordTimeout)
		defer cancel()
		if err := w.cfg.Issued.Record(ctx, origin, refs); err != nil && w.life.Err() == nil {
			w.cfg.Log.Error("could not record an answer's ids; calls that name them will go to the first provider", "job", a.grant.Job, "error", err)
		}
	}()
	if r.storeIsSlow {
		return
	}
	select {
	case <-done:
	case <-time.After(recordTimeout):
		r.storeIsSlow = true
	}
}
