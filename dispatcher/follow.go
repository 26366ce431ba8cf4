package dispatcher

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/store"
)

// followControl wakes the core whenever the policy, the keys or the pauses change.
func (d *Dispatcher) followControl(ctx context.Context) {
	for {
		changed := d.cfg.Control.Changed()
		d.wake()
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// onJobChange takes one record of the job stream: a new job, or the result of one.
func (d *Dispatcher) onJobChange(change store.Change) {
	d.apply(func(now time.Time) {
		d.jobSeq = change.Seq
		if change.Job != nil {
			d.ingresses.addJob(now, change)
			d.core.Add(now, *change.Job, change.Seq, change.Age)
			return
		}
		d.ingresses.removeJob(change.ID)
		if spent := d.core.Spent(change.ID); spent > 0 { // whoever cancelled it could not know
			d.results.add(pendingResult{job: change.ID, lateCost: spent})
		}
		d.noteLastWaitLocked(now, change.ID)
		d.core.Remove(now, change.ID)
		d.results.confirm(change.ID)
		if a := d.workers.For(change.ID); a != nil && a.ID.String() != change.FinishedBy {
			d.stopAttempt(a.Worker, a.ID)
		}
	})
}
