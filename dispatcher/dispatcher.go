// Package dispatcher decides which job leaves next, for which model, and when.
//
// Every dispatcher follows the job stream and the spend stream, but only the one that holds
// the lease grants attempts. The others stand by.
//
// The decisions are made in internal/core, a state machine with no I/O. This package is the shell
// around it: it feeds the core events, and carries out what the core decides. Start with step.go.
package dispatcher

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/errgroup"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/dispatcher/internal/alert"
	"github.com/sluice/sluice/dispatcher/internal/core"
	"github.com/sluice/sluice/dispatcher/internal/homes"
	"github.com/sluice/sluice/dispatcher/internal/lease"
	"github.com/sluice/sluice/dispatcher/internal/liveness"
	"github.com/sluice/sluice/dispatcher/internal/roster"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/inventory"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/requestlog"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/tracing"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// Config is what a Dispatcher works with.
type Config struct {
	ID        string
	Conn      *broker.Conn
	Jobs      *store.Jobs
	Spend     *spend.Writer
	Inventory *inventory.Inventory
	Requests  *requestlog.Log
	Tracer    *tracing.Tracer
	Control   *control.Control
	Metrics   *metrics.Metrics
	Log       *slog.Logger
}

// Dispatcher is the dispatcher role of one process.
type Dispatcher struct {
	cfg     Config
	bus     *bus.Bus
	lease   *lease.Bucket
	jobs    *store.Follower
	spend   *spend.Follower
	alerts  *alert.Alerter
	homes   *homes.Store
	results *resultWriter
	subs    bus.Subscriptions
	started time.Time

	stepsToTrace chan requestlog.Entry // nil without a tracer

	// mu guards the rest. Events take it through apply, and methods named …Locked need it held.
	mu        sync.Mutex
	core      *core.Core
	control   *control.State // the last that the core was given
	monitor   *liveness.Monitor
	workers   *roster.Roster
	ingresses ingresses
	// tiers has the tier of each user who was lately granted money. An alert needs it, and a settlement does not name it.
	tiers  *simplelru.LRU[work.Owner, string]
	term   *term  // nil on a standby
	jobSeq uint64 // the last record of the job stream that the core was given
	// inheritedModels has the breakers and paces that the next term starts from.
	inheritedModels []status.Model
	// countedMembers has the totals of pools' members that the metrics already include.
	countedMembers map[memberID]status.Member
	// ledLast says that no other dispatcher has been heard since this one was active.
	ledLast bool

	lostTiers rate.Sometimes
}

// New opens what the dispatcher stores, and starts to listen to the other processes.
func New(ctx context.Context, cfg Config) (_ *Dispatcher, err error) {
	d := &Dispatcher{
		lostTiers: rate.Sometimes{Interval: time.Minute},
		cfg:       cfg, bus: cfg.Conn.Bus, monitor: liveness.NewMonitor(time.Now(), cfg.Conn.NATS.Stats().Reconnects),
		workers: roster.New(), ingresses: newIngresses(), tiers: newCache[work.Owner, string](maxTiers),
		started: time.Now(),
	}
	if cfg.Tracer != nil {
		d.stepsToTrace = make(chan requestlog.Entry, maxStepsToTrace)
	}
	d.lease, err = lease.Open(ctx, cfg.Conn, cfg.ID)
	if err != nil {
		return nil, err
	}
	d.alerts, err = alert.Open(ctx, cfg.Conn, d.policy, cfg.Log)
	if err != nil {
		return nil, err
	}
	d.jobs = cfg.Jobs.Follow(d.onJobChange)
	d.spend = cfg.Spend.Follow(d.policy(), d.onSpend)
	d.results = newResultWriter(cfg.Jobs, d.policy, cfg.Log)
	d.homes = homes.New(cfg.Conn, cfg.ID, d.learnHomes, cfg.Log)
	d.core = core.New(d.policy(), d.spend, rand.Uint64())
	cfg.Metrics.DispatcherActive.WithLabelValues().Set(0)

	d.subs.Add(bus.Heartbeats.Subscribe(d.bus, d.onHeartbeat))
	d.subs.Add(bus.Outcomes.Subscribe(d.bus, d.onOutcome))
	d.subs.Add(bus.ProcessStatuses.Subscribe(d.bus, d.onProcessStatus))
	d.subs.Add(bus.DispatcherStatuses.Subscribe(d.bus, d.onDispatcherStatus))
	d.subs.Add(bus.AskQueueCounts.Serve(d.bus, whileActive(d, func(now time.Time, _ struct{}) status.QueueCounts {
		return d.queueCountsLocked(now)
	})))
	d.subs.Add(bus.AskJobProgress.Serve(d.bus, whileActive(d, func(now time.Time, job string) status.JobProgress {
		progress := d.core.Progress(now, job)
		progress.WaitingFor = d.core.WaitingFor(now, job)
		return progress
	})))
	d.subs.Add(bus.AskUnfinished.Serve(d.bus, whileActive(d, func(_ time.Time, query status.UnfinishedQuery) status.Unfinished {
		found := d.core.Unfinished(query)
		found.Seq = d.jobSeq
		return found
	})))
	d.subs.Add(bus.AskActivity.Serve(d.bus, whileActive(d, d.core.Activity)))
	d.subs.Add(bus.AskOutlook.Serve(d.bus, whileActive(d, d.core.BatchOutlook)))
	d.subs.Add(bus.AskQueued.Serve(d.bus, whileActive(d, d.core.CountQueued)))
	d.subs.Add(bus.AskBalances.Serve(d.bus, whileActive(d, d.spend.Balances)))
	d.subs.Add(bus.AskCancel.Serve(d.bus, d.onCancel))
	d.subs.Add(bus.AskUnconfirmedCancel.Serve(d.bus, d.onUnconfirmedCancel))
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
	group.Go(func() error { return d.spend.Run(ctx) })
	for _, loop := range []func(context.Context){d.jobs.Run, d.results.run, d.followControl, d.shareHomes, d.watchProcesses, d.campaign} {
		group.Go(func() error {
			loop(ctx)
			return nil
		})
	}
	return group.Wait()
}

func (d *Dispatcher) policy() *policy.Policy { return d.cfg.Control.State().Policy }

// whileActive answers a question from the dispatcher that holds the lease, and from no other.
func whileActive[Q, A any](d *Dispatcher, answer func(time.Time, Q) A) func(Q) (A, bool) {
	return func(question Q) (a A, active bool) {
		d.apply(func(now time.Time) {
			active = d.term != nil
			if active {
				a = answer(now, question)
			}
		})
		return a, active
	}
}

func newCache[K comparable, V any](size int) *simplelru.LRU[K, V] {
	cache, _ := simplelru.NewLRU[K, V](size, nil) // fails only for a size below 1
	return cache
}
