// Package worker makes the provider calls. It takes a grant, makes one attempt,
// streams the answer to the job's reply subject, and reports the outcome.
//
// A worker decides nothing about pace or order and never retries, so adding
// workers adds capacity and never adds rate.
package worker

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/issued"
	"github.com/sluice/sluice/internal/memory"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/requestlog"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/tracing"
	"github.com/sluice/sluice/pkg/policy"
	"github.com/sluice/sluice/worker/internal/provider"
)

// lateGrantTimeout is how long a drained worker stays to give back grants that were already on their way.
// Otherwise the dispatcher would find them missing only seconds later.
const lateGrantTimeout = 100 * time.Millisecond

var (
	errUnwanted = errors.New("the attempt is no longer wanted")
	errShutdown = errors.New("the worker is shutting down")
)

// Config is what a Worker works with.
type Config struct {
	ID       string
	Slots    int
	Conn     *broker.Conn
	Jobs     *store.Jobs
	Spend    *spend.Writer
	Issued   *issued.Records
	Requests *requestlog.Log
	Tracer   *tracing.Tracer
	Control  *control.Control
	Metrics  *metrics.Metrics
	Log      *slog.Logger
}

// Worker is the worker role of one process.
type Worker struct {
	mismatch policyMismatch

	cfg          Config
	provider     *provider.Client
	bodies       *bodyLoader
	answerMemory *memory.Pool
	started      time.Time // zero on the clock that grants are timed by
	subs         bus.Subscriptions
	lag          lag
	runners      runners

	// life ends when the drain runs out of time.
	life       context.Context
	end        context.CancelCauseFunc
	attempts   sync.WaitGroup
	heartbeats sync.WaitGroup

	mu         sync.Mutex
	running    map[attempt.ID]*runningAttempt
	epoch      uint64 // of the latest dispatcher that it has heard
	epochHeard time.Time
	draining   bool

	largeCaps rate.Sometimes
}

// Start listens for grants, and tells the dispatcher that the worker has free slots.
func Start(cfg Config) (*Worker, error) {
	w := &Worker{
		largeCaps: rate.Sometimes{Interval: time.Minute},
		cfg:       cfg, provider: provider.NewClient(cfg.Slots),
		bodies: newBodyLoader(cfg.Jobs, memory.LoadedBodies.Bytes()), answerMemory: memory.NewPool(memory.Answers.Bytes()),
		started: time.Now(), running: map[attempt.ID]*runningAttempt{}, runners: make(runners),
	}
	w.life, w.end = context.WithCancelCause(context.Background())
	b := cfg.Conn.Bus
	w.subs.Add(bus.Grants(cfg.ID).Subscribe(b, w.onGrant))
	w.subs.Add(bus.Prefetches(cfg.ID).Subscribe(b, w.onPrefetch))
	w.subs.Add(bus.Heartbeats.Subscribe(b, w.watchForOthers()))
	w.subs.Add(bus.Stops(cfg.ID).Subscribe(b, w.onStop))
	w.subs.Add(bus.Withdrawals.Subscribe(b, w.onWithdrawal))
	w.subs.Add(bus.RollCalls.Subscribe(b, w.onRollCall))
	w.subs.Add(bus.AskRunning.Serve(b, w.isRunning))
	w.subs.Add(bus.AskListing.Serve(b, w.listModels))
	w.subs.Add(bus.AskModels.Serve(b, w.listModelNames))
	if w.subs.Err != nil {
		w.subs.Close()
		return nil, w.subs.Err
	}
	w.heartbeats.Go(func() { bus.Heartbeats.PublishEvery(w.life, b, heartbeatInterval, w.heartbeat) })
	return w, nil
}

// Drain takes no more grants and lets running calls finish until ctx ends. Those that it then cuts go to another worker.
func (w *Worker) Drain(ctx context.Context) {
	w.mu.Lock()
	w.draining = true
	w.mu.Unlock()
	w.sendHeartbeat()

	defer context.AfterFunc(ctx, func() { w.end(errShutdown) })()
	w.attempts.Wait()
	broker.Sleep(w.life, lateGrantTimeout)
	w.end(errShutdown)
	w.heartbeats.Wait()
	w.subs.Close()
	w.provider.Close()
}

func (w *Worker) clock() time.Duration { return time.Since(w.started) }

func (w *Worker) policy() *policy.Policy { return w.cfg.Control.State().Policy }
