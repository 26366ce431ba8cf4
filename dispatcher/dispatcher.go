// Package dispatcher decides which job leaves next, for which model, and when.
//
// Every dispatcher follows the job stream and the spend stream; the one that
// holds the lease grants. The decisions are made in internal/core, a state
// machine with no I/O. This package feeds it events and carries out its steps.
package dispatcher

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/dispatcher/internal/alert"
	"github.com/sluice/sluice/dispatcher/internal/core"
	"github.com/sluice/sluice/dispatcher/internal/lease"
	"github.com/sluice/sluice/dispatcher/internal/roster"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/pkg/policy"
)

// Config is what a Dispatcher works with.
type Config struct {
	ID      string
	Conn    *broker.Conn
	Jobs    *store.Jobs
	Spend   *spend.Writer
	Control *control.Control
	Metrics *metrics.Metrics
	Log     *slog.Logger
}

// Dispatcher is the dispatcher role of one process.
type Dispatcher struct {
	cfg      Config
	lease    *lease.Bucket
	follower *store.Follower
	ledger   *spend.Follower
	alerts   *alert.Alerter
	endings  *endings
	subs     bus.Subscriptions

	mu      sync.Mutex
	core    *core.Core
	state   *control.State // the last that the core was given
	workers *roster.Roster
	holders holders
	tiers   tiers
	term    *term // nil on a standby
	seq     uint64
	// models is the last that another active dispatcher said of them.
	models []status.Model
	// ledLast says that no other dispatcher has been heard since this one was active.
	ledLast bool
	// listening is since when this process has heard the others without a break. Silence before it proves nothing.
	listening time.Time
}

// New opens what the dispatcher stores, and starts to listen to the other processes.
func New(ctx context.Context, cfg Config) (*Dispatcher, error) {
	d := &Dispatcher{cfg: cfg, workers: roster.New(), holders: newHolders(), listening: time.Now()}
	var err error
	if d.lease, err = lease.Open(ctx, cfg.Conn, cfg.ID); err != nil {
		return nil, err
	}
	if d.alerts, err = alert.Open(ctx, cfg.Conn, d.policy, cfg.Log); err != nil {
		return nil, err
	}
	d.follower = cfg.Jobs.Follow(d.onRecord)
	d.ledger = cfg.Spend.Follow(d.policy().Budget, d.onMoney)
	d.endings = newEndings(cfg.Jobs, d.policy, cfg.Log)
	d.core = core.New(d.policy(), d.ledger, rand.Uint64())
	cfg.Metrics.DispatcherActive.WithLabelValues().Set(0)

	b := cfg.Conn.Bus
	d.subs.Add(bus.Heartbeats.Subscribe(b, d.onBeat))
	d.subs.Add(bus.Outcomes.Subscribe(b, d.onOutcome))
	d.subs.Add(bus.ProcessStatuses.Subscribe(b, d.onPresence))
	d.subs.Add(bus.DispatcherStatuses.Subscribe(b, d.onPulse))
	d.subs.Add(bus.AskQueueCounts.Serve(b, whileActive(d, d.loadLocked)))
	d.subs.Add(bus.AskJobProgress.Serve(b, whileActive(d, d.core.Progress)))
	d.subs.Add(bus.AskBalances.Serve(b, whileActive(d, d.ledger.Balances)))
	d.subs.Add(bus.AskCancel.Serve(b, whileActive(d, d.core.CancelQueued)))
	if d.subs.Err != nil {
		d.subs.Close()
		return nil, d.subs.Err
	}
	return d, nil
}

// Run stands by, and leads whenever it gets the lease, until ctx ends.
func (d *Dispatcher) Run(ctx context.Context) error {
	defer d.subs.Close()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return d.ledger.Run(ctx) })
	for _, loop := range []func(context.Context){d.follower.Run, d.endings.run, d.followControl, d.keepTime, d.campaign} {
		group.Go(func() error {
			loop(ctx)
			return nil
		})
	}
	return group.Wait()
}

func (d *Dispatcher) policy() *policy.Policy { return d.cfg.Control.State().Policy }

// apply makes one event happen, and sends whatever may leave because of it.
func (d *Dispatcher) apply(event func(now time.Time)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	d.catchUpLocked(now)
	// Looked at here, so that no job can overtake a pause or a key that this process has confirmed.
	if state := d.cfg.Control.State(); state != d.state {
		d.state = state
		d.core.SetPolicy(now, state.Policy)
		d.core.SetPauses(now, state.Pauses)
	}
	event(now)
	d.stepLocked(now)
}

// whileActive answers a question from the dispatcher that holds the lease, and from no other.
func whileActive[Q, A any](d *Dispatcher, answer func(time.Time, Q) A) func(Q) (A, bool) {
	return func(question Q) (a A, active bool) {
		d.apply(func(now time.Time) {
			if active = d.term != nil; active {
				a = answer(now, question)
			}
		})
		return a, active
	}
}

func (d *Dispatcher) followControl(ctx context.Context) {
	for {
		changed := d.cfg.Control.Changed()
		d.ledger.SetBudget(d.policy().Budget)
		d.apply(func(time.Time) {})
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

func (d *Dispatcher) onRecord(change store.Change) {
	d.apply(func(now time.Time) {
		d.seq = change.Seq
		if change.Job != nil {
			d.holders.add(now, change)
			d.core.Add(now, *change.Job, change.Seq, change.Age)
			return
		}
		d.holders.remove(change.ID)
		d.core.Remove(now, change.ID)
		if a := d.workers.For(change.ID); a != nil && a.ID.String() != change.FinishedBy {
			d.stop(a.Worker, a.ID)
		}
	})
}

func (d *Dispatcher) onPresence(p status.Process) {
	d.apply(func(now time.Time) {
		d.holders.hear(now, p)
		if p.Gone {
			d.workers.Leave(p.ID)
		}
	})
}

func (d *Dispatcher) onPulse(p status.Dispatcher) {
	d.apply(func(time.Time) {
		if d.term == nil && p.Process != d.cfg.ID {
			d.models, d.ledLast = p.Models, false
			d.workers.Reset() // what our last term granted is now another's to account for
		}
	})
}
