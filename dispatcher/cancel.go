package dispatcher

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

// catchUpTimeout bounds how long a cancellation waits for the job stream. The asker then asks again.
const catchUpTimeout = 3 * time.Second

// onCancel answers an operator's cancellation, if this dispatcher is the active one.
func (d *Dispatcher) onCancel(cancel status.Cancel) (status.CancelProgress, bool) {
	// A job that was accepted a moment ago is among those to cancel, though the core may not have it yet.
	ctx, stop := context.WithTimeout(context.Background(), catchUpTimeout)
	defer stop()
	if err := d.jobs.CatchUp(ctx); err != nil {
		return status.CancelProgress{}, false
	}
	return whileActive(d, d.cancelLocked)(cancel)
}

func (d *Dispatcher) cancelLocked(now time.Time, cancel status.Cancel) status.CancelProgress {
	progress := status.CancelProgress{Epoch: d.term.lease.Epoch}
	if cancel.Epoch != progress.Epoch {
		jobs := d.core.CancelQueued(now, cancel)
		d.results.expect(jobs)
		progress.Cancelled = len(jobs)
	}
	progress.Unstored = d.results.countExpected()
	return progress
}

// onUnconfirmedCancel answers a process of the first release, which asks once and does not wait for the store.
func (d *Dispatcher) onUnconfirmedCancel(selector work.Selector) (int, bool) {
	progress, active := d.onCancel(status.Cancel{Selector: selector})
	return progress.Cancelled, active
}
