package dispatcher

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/sluice/sluice/dispatcher/internal/lease"
	"github.com/sluice/sluice/dispatcher/internal/liveness"
	"github.com/sluice/sluice/dispatcher/internal/webhook"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/pkg/policy"
)

// maxLoadedBy bounds term.loadedBy, where a job that is cancelled meanwhile would leave its entry for ever.
const maxLoadedBy = 10_000

// term is one unbroken period as the active dispatcher.
type term struct {
	lease *lease.Lease
	// granting is false until the roll call is over. See checkRollCallLocked.
	granting bool
	// storingHolds counts the grants that wait for their holds to be stored. They free that money once ended is closed.
	storingHolds sync.WaitGroup
	holdDelay    storeDelay
	ended        chan struct{}

	coreTime time.Time // the latest time that the core has been told
	wakeAt   time.Time // when the core next has something to do; zero for never
	timer    *time.Timer
	timerAt  time.Time // what timer is set for

	gaugePolicy *policy.Policy           // the one that the gauges' labels come from
	sent        int                      // grants since the last status, less those given back
	refusing    map[budgetLabels]float64 // as the gauges show it
	unpaid      int                      // calls that budgets have refused since the last status
	// loadedBy has, by job, the worker that may have its body, from a prefetch or a grant that it gave back. That worker gets the next grant.
	loadedBy *simplelru.LRU[string, string]
	// endedInherited has the attempts of earlier terms whose outcomes have come, lest a late heartbeat revive one.
	endedInherited map[attempt.ID]bool
	unownedHolds   map[attempt.ID]unownedHold // those that had no running attempt at the last sweep
}

// campaign competes for the lease, again and again, until ctx ends.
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
	// Deciding on a partial view could run a finished job again, or spend the same money twice.
	if err := d.jobs.CatchUp(ctx); err != nil {
		return
	}
	if err := d.spend.CatchUp(ctx); err != nil {
		return
	}
	if hasPool(d.policy()) {
		d.homes.CatchUp(ctx)
	}
	duties.Go(func() { d.spend.WriteCheckpoints(ctx) })
	duties.Go(func() { d.alerts.Run(ctx) })
	duties.Go(func() {
		webhook.Send(ctx, webhook.Config{Jobs: d.cfg.Jobs, Control: d.cfg.Control, Now: d.cfg.Conn.Clock.Now, Metrics: d.cfg.Metrics, Log: d.cfg.Log})
	})
	duties.Go(func() { d.cfg.Requests.Keep(ctx) })
	duties.Go(func() { d.traceSteps(ctx) })
	duties.Go(func() { d.cfg.Inventory.Keep(ctx, d.inventoryFigures, d.alerts.Losses) })
	duties.Go(func() { d.cfg.Jobs.ExpireResults(ctx, func() time.Duration { return d.policy().Queue.KeepResults }) })

	d.cfg.Log.Info("this dispatcher is now the active one", "epoch", held.Epoch)
	d.apply(func(now time.Time) { d.beginTermLocked(now, held) })
	stopShortcut := bus.Outcomes.Lead(d.bus, d.onOutcome)
	d.publishReports(ctx, held.Epoch)
	stopShortcut()
	d.endTerm().storingHolds.Wait()
}

func (d *Dispatcher) beginTermLocked(now time.Time, held *lease.Lease) {
	d.term = &term{
		lease: held, coreTime: now, timer: time.AfterFunc(time.Hour, d.wake), ended: make(chan struct{}),
		loadedBy: newCache[string, string](maxLoadedBy), endedInherited: map[attempt.ID]bool{},
	}
	if d.ledLast { // only a stall cost it the lease, so its own core knows best
		d.inheritedModels = d.core.Status(now).Models
	}
	d.ledLast = true
	d.workers.Reset()
	d.core.BeginTerm(now, held.Epoch, held.Epoch == 1, d.inheritedModels)
	d.cfg.Metrics.DispatcherActive.WithLabelValues().Set(1)
	d.raiseMissedAlerts(now)
	d.checkRollCallLocked(now)
}

// checkRollCallLocked starts the granting once every worker has said what it runs, and every ingress
// with waiting callers has shown that it is alive. Any earlier, a job could run twice, or for nobody.
func (d *Dispatcher) checkRollCallLocked(now time.Time) {
	t := d.term
	if t.granting {
		return
	}
	firstEver := t.lease.Epoch == 1 // so nothing can be running
	workersAnswered := firstEver || d.monitor.HeardAll(now) && d.workers.AllKnow(t.lease.Epoch)
	t.granting = workersAnswered && d.ingresses.allHeard(now.Add(-liveness.ReportWindow))
}

func (d *Dispatcher) endTerm() *term {
	d.mu.Lock()
	defer d.mu.Unlock()
	t := d.term
	d.term = nil
	t.timer.Stop()
	close(t.ended)
	d.clearGauges()
	d.cfg.Metrics.MemberTokens.Reset()
	d.cfg.Metrics.MemberSpills.Reset()
	d.cfg.Metrics.DispatcherActive.WithLabelValues().Set(0)
	d.cfg.Log.Info("this dispatcher is no longer the active one", "epoch", t.lease.Epoch)
	return t
}
