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

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/pkg/policy"
	"github.com/sluice/sluice/worker/internal/provider"
)

const (
	beatEvery = 400 * time.Millisecond
	// epochMemory is how long a silent lease outranks older ones. Only a store that lost data makes epochs go back.
	epochMemory = 10 * time.Second
)

var (
	errUnwanted = errors.New("the attempt is no longer wanted")
	errShutdown = errors.New("the worker is shutting down")
)

// Config is what a Worker works with.
type Config struct {
	ID      string
	Slots   int
	Conn    *broker.Conn
	Jobs    *store.Jobs
	Spend   *spend.Writer
	Control *control.Control
	Metrics *metrics.Metrics
	Log     *slog.Logger
}

// Worker is the worker role of one process.
type Worker struct {
	cfg      Config
	provider *provider.Client
	bodies   *bodies
	born     time.Time // zero on the clock that grants are timed by
	subs     bus.Subscriptions

	// life ends when the drain runs out of time.
	life    context.Context
	end     context.CancelCauseFunc
	calls   sync.WaitGroup
	beating sync.WaitGroup

	mu         sync.Mutex
	running    map[attempt.ID]*call
	epoch      uint64
	epochHeard time.Time
	draining   bool
}

// Start offers the worker's slots to the dispatcher.
func Start(cfg Config) (*Worker, error) {
	w := &Worker{
		cfg: cfg, provider: provider.NewClient(cfg.Slots), bodies: newBodies(cfg.Jobs),
		born: time.Now(), running: map[attempt.ID]*call{},
	}
	w.life, w.end = context.WithCancelCause(context.Background())
	b := cfg.Conn.Bus
	w.subs.Add(bus.Grants(cfg.ID).Subscribe(b, w.take))
	w.subs.Add(bus.Stops(cfg.ID).Subscribe(b, w.stop))
	w.subs.Add(bus.Withdrawals.Subscribe(b, w.withdraw))
	w.subs.Add(bus.RollCalls.Subscribe(b, w.answerRollCall))
	w.subs.Add(bus.AskRunning.Serve(b, w.isRunning))
	w.subs.Add(bus.AskModels.Serve(b, w.listModels))
	if w.subs.Err != nil {
		w.subs.Close()
		return nil, w.subs.Err
	}
	w.beating.Go(func() {
		for w.beat(); broker.Sleep(w.life, beatEvery); {
			w.beat()
		}
	})
	return w, nil
}

// Drain takes no more grants and lets running calls finish until ctx ends. Those that it then cuts go to another worker.
func (w *Worker) Drain(ctx context.Context) {
	w.mu.Lock()
	w.draining = true
	w.mu.Unlock()
	w.beat()

	defer context.AfterFunc(ctx, func() { w.end(errShutdown) })()
	w.calls.Wait()
	// Grants that crossed the beat above are given back at once, rather than found missing later.
	broker.Sleep(w.life, 100*time.Millisecond)
	w.end(errShutdown)
	w.beating.Wait()
	w.subs.Close()
	w.provider.Close()
}

func (w *Worker) clock() time.Duration { return time.Since(w.born) }

func (w *Worker) policy() *policy.Policy { return w.cfg.Control.State().Policy }

func (w *Worker) take(grant attempt.Grant) {
	c := &call{Worker: w, grant: grant}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.draining || grant.Attempt.Epoch < w.epoch {
		c.report(c.giveBack())
		return
	}
	w.epoch, w.epochHeard = grant.Attempt.Epoch, time.Now()
	var ctx context.Context
	ctx, c.cancel = context.WithCancelCause(w.life)
	w.running[grant.Attempt] = c
	w.calls.Go(func() {
		defer c.cancel(nil)
		c.report(c.run(ctx))
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.running, grant.Attempt)
	})
}

// mayStillSend is the last check before a call leaves. Grants that piled up
// during a stall would otherwise reach the provider together.
func (w *Worker) mayStillSend(grant attempt.Grant) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return grant.Attempt.Epoch >= w.epoch && w.clock() <= grant.SendBy
}

func (w *Worker) stop(id attempt.ID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if c, ok := w.running[id]; ok {
		c.cancel(errUnwanted)
	}
}

func (w *Worker) withdraw(job string) {
	if c := w.callFor(job); c != nil {
		c.cancel(errUnwanted)
	}
}

func (w *Worker) isRunning(job string) (running, answer bool) {
	running = w.callFor(job) != nil
	return running, running
}

func (w *Worker) callFor(job string) *call {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.running {
		if c.grant.Job == job {
			return c
		}
	}
	return nil
}

func (w *Worker) answerRollCall(epoch uint64) {
	w.mu.Lock()
	isNew := epoch > w.epoch || epoch < w.epoch && time.Since(w.epochHeard) > epochMemory
	if isNew || epoch == w.epoch {
		w.epoch, w.epochHeard = epoch, time.Now()
	}
	w.mu.Unlock()
	if isNew {
		w.beat()
	}
}

func (w *Worker) beat() {
	w.mu.Lock()
	beat := attempt.Heartbeat{Worker: w.cfg.ID, Clock: w.clock(), Epoch: w.epoch, Slots: w.cfg.Slots}
	if w.draining {
		beat.Slots = 0
	}
	for _, c := range w.running {
		beat.Running = append(beat.Running, c.describe())
	}
	w.mu.Unlock()
	_ = bus.Heartbeats.Publish(w.cfg.Conn.Bus, beat) // the next one says it all again
}

func (w *Worker) listModels(struct{}) ([]string, bool) {
	wildcard, ok := w.policy().Models[policy.Wildcard]
	if !ok {
		return nil, true
	}
	ctx, cancel := context.WithTimeout(w.life, 2*time.Second)
	defer cancel()
	names, err := w.provider.Models(ctx, wildcard.Provider)
	if err != nil {
		w.cfg.Log.Warn("could not list the provider's models", "provider", wildcard.Provider.Name, "error", err)
	}
	return names, true
}
