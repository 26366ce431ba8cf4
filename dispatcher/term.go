package dispatcher

import (
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/lease"
	"github.com/sluice/sluice/dispatcher/internal/roster"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	tickEvery = 250 * time.Millisecond
	// firstListen is long enough to hear every worker and ingress that is alive at least once.
	firstListen = 1200 * time.Millisecond
)

// term is one spell as the active dispatcher.
type term struct {
	lease *lease.Lease
	// granting is false during the roll call: until every worker has said what
	// it runs, and every ingress with waiting jobs has shown that it is alive.
	granting bool
	// holding counts the grants that wait for their holds to be stored. They free that money once ended is closed.
	holding sync.WaitGroup
	ended   chan struct{}

	coreTime time.Time // the latest that the core has been told
	wake     time.Time
	timer    *time.Timer
	timerAt  time.Time

	gauged   *policy.Policy      // the one that the gauges' labels come from
	sent     int                 // grants since the last pulse
	returned map[string]string   // the worker that gave a job's grant back, and may have its body ready
	inherits map[attempt.ID]bool // earlier terms' attempts that have been reported on
	unowned  map[attempt.ID]bool // holds that no worker owned at the last look
}

func (d *Dispatcher) campaign(ctx context.Context) {
	for {
		held := d.lease.Acquire(ctx)
		if held == nil {
			return
		}
		d.lead(ctx, held)
		held.Release()
	}
}

// lead acts as the active dispatcher until the lease lapses or ctx ends.
func (d *Dispatcher) lead(ctx context.Context, held *lease.Lease) {
	var duties sync.WaitGroup
	defer duties.Wait()
	ctx, resign := context.WithCancel(ctx)
	defer resign()
	duties.Go(func() {
		defer resign()
		held.Keep(ctx)
	})
	if d.follower.CatchUp(ctx) != nil || d.ledger.CatchUp(ctx) != nil {
		return
	}
	duties.Go(func() { d.ledger.WriteCheckpoints(ctx) })
	duties.Go(func() { d.alerts.Run(ctx) })

	d.cfg.Log.Info("this dispatcher is now the active one", "epoch", held.Epoch)
	d.apply(func(now time.Time) { d.beginTermLocked(now, held) })
	<-ctx.Done()
	d.endTerm().holding.Wait()
}

func (d *Dispatcher) endTerm() *term {
	d.mu.Lock()
	defer d.mu.Unlock()
	t := d.term
	d.term = nil
	t.timer.Stop()
	close(t.ended)
	d.clearGauges()
	d.cfg.Metrics.DispatcherActive.WithLabelValues().Set(0)
	d.cfg.Log.Info("this dispatcher is no longer the active one", "epoch", t.lease.Epoch)
	return t
}

func (d *Dispatcher) beginTermLocked(now time.Time, held *lease.Lease) {
	d.term = &term{
		lease: held, coreTime: now, timer: time.AfterFunc(time.Hour, func() { d.apply(func(time.Time) {}) }),
		ended: make(chan struct{}), returned: map[string]string{}, inherits: map[attempt.ID]bool{},
	}
	if d.ledLast { // a stall cost us the lease, and we know more than our last pulse said
		d.models = d.core.Status(now).Models
	}
	d.ledLast = true
	d.workers.Reset()
	d.core.BeginTerm(now, held.Epoch, held.Epoch == 1, d.models)
	d.cfg.Metrics.DispatcherActive.WithLabelValues().Set(1)
	d.recallBudgets(now)
	d.callRollLocked(now)
}

func (d *Dispatcher) callRollLocked(now time.Time) {
	_ = bus.RollCalls.Publish(d.cfg.Conn.Bus, d.term.lease.Epoch) // sent again at each tick
	d.endRollCallLocked(now)
}

func (d *Dispatcher) endRollCallLocked(now time.Time) {
	t := d.term
	if t.granting {
		return
	}
	// Under the first lease ever, nothing can be running.
	heardAll := t.lease.Epoch == 1 || now.Sub(d.listening) >= firstListen && d.workers.AllKnow(t.lease.Epoch)
	t.granting = heardAll && d.holders.allHeard(now.Add(-firstListen))
}

// keepTime does what is due by the clock: finding the dead, and telling the others how things stand.
func (d *Dispatcher) keepTime(ctx context.Context) {
	nc := d.cfg.Conn.NATS
	last, reconnects := time.Now(), nc.Stats().Reconnects
	for ticks, tick := 0, time.Tick(tickEvery); ; ticks++ {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		connected, reconnectsNow := nc.IsConnected(), nc.Stats().Reconnects
		d.apply(func(now time.Time) {
			if !connected || reconnectsNow != reconnects || now.Sub(last) > 4*tickEvery {
				d.listening = now
			}
			last, reconnects = now, reconnectsNow
			d.buryLocked(now)
			if d.term == nil {
				return
			}
			d.callRollLocked(now)
			_ = bus.QueueCounts.Publish(d.cfg.Conn.Bus, d.loadLocked(now, struct{}{}))
			if ticks%4 == 0 {
				d.pulseLocked(now)
			}
			if ticks%8 == 0 && d.term.granting {
				d.forfeitLocked()
			}
		})
	}
}

func (d *Dispatcher) buryLocked(now time.Time) {
	silentSince := now.Add(-roster.DeadAfter)
	if d.listening.After(silentSince) {
		silentSince = time.Time{}
	}
	lost := d.workers.Bury(silentSince)
	if len(lost) > 0 {
		d.cfg.Log.Warn("a worker has gone silent; its jobs go to another", "worker", lost[0].Worker, "jobs", len(lost))
	}
	for _, a := range lost {
		d.core.Report(now, attempt.Outcome{Attempt: a.ID, Job: a.Job, Verdict: attempt.Lost, Spoke: a.Spoke})
	}

	if d.term == nil {
		d.holders.forgetIdle(silentSince)
		return
	}
	for _, job := range d.holders.bury(silentSince) {
		d.core.Remove(now, job)
		d.endings.add(ending{job: job, end: callerGone})
	}
}
