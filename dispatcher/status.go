package dispatcher

import (
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/status"
)

const (
	rollCallInterval    = 250 * time.Millisecond
	queueCountsInterval = 250 * time.Millisecond
	statusInterval      = time.Second
)

// publishReports tells the other processes how things stand, until ctx ends. The term must outlast it.
func (d *Dispatcher) publishReports(ctx context.Context, epoch uint64) {
	var reports sync.WaitGroup
	reports.Go(func() { bus.RollCalls.PublishEvery(ctx, d.bus, rollCallInterval, func() uint64 { return epoch }) })
	reports.Go(func() {
		bus.QueueCounts.PublishEvery(ctx, d.bus, queueCountsInterval, withLock(d, d.queueCountsLocked))
	})
	reports.Go(func() {
		bus.DispatcherStatuses.PublishEvery(ctx, d.bus, statusInterval, withLock(d, d.takeStatusLocked))
	})
	reports.Wait()
}

// withLock turns a method that needs the dispatcher's lock into a function that takes it.
func withLock[T any](d *Dispatcher, locked func(now time.Time) T) func() T {
	return func() (value T) {
		d.apply(func(now time.Time) { value = locked(now) })
		return value
	}
}

func (d *Dispatcher) queueCountsLocked(time.Time) status.QueueCounts {
	counts := d.core.QueueCounts()
	counts.Seq = d.jobSeq
	return counts
}

func (d *Dispatcher) inventoryFigures() (status.QueueCounts, status.Spend) {
	return withLock(d, d.queueCountsLocked)(), d.spend.Spend(time.Now())
}

// takeStatusLocked returns the status, shows it in the gauges, and starts the count of grants anew.
func (d *Dispatcher) takeStatusLocked(now time.Time) status.Dispatcher {
	current := d.core.Status(now)
	current.Process, current.Load.Seq, current.Spend = d.cfg.ID, d.jobSeq, d.spend.Spend(now)
	// If more grants came back than were sent, the difference is taken off the next status.
	current.Sent, d.term.sent = max(0, d.term.sent), min(0, d.term.sent)
	current.Unpaid, d.term.unpaid = d.term.unpaid, 0
	d.setGaugesLocked(current)
	return current
}

// onDispatcherStatus keeps a standby ready to take over from the active dispatcher.
func (d *Dispatcher) onDispatcherStatus(active status.Dispatcher) {
	d.apply(func(time.Time) {
		if d.term == nil && active.Process != d.cfg.ID {
			d.inheritedModels, d.ledLast = active.Models, false
			d.workers.Reset() // the other accounts for whatever this one granted
		}
	})
}
