package dispatcher_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/dispatcher"
	"github.com/sluice/sluice/internal/batch"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/broker/brokertest"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/bus/bustest"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/inventory"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// The provider is never called: the test's worker only says that it calls it.
const testPolicy = `
providers: {sim: {url: "http://127.0.0.1:1/v1"}}
models:
  free: {provider: sim, price: {input: 0, output: 0}}
  paid: {provider: sim, max_output: 100, price: {input: 1, output: 2}}
budget: {daily: 10}
`

// fixture is a real dispatcher and store. The test plays the workers and the ingresses, over NATS.
type fixture struct {
	server   *broker.Server
	conn     *broker.Conn // the test's own
	jobs     *store.Jobs
	statuses bustest.Feed[status.Dispatcher]
	// spendConn is the connection that the dispatcher writes spend on.
	spendConn *broker.Conn
}

var quiet = slog.New(slog.DiscardHandler)

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{server: brokertest.Start(t)}
	f.conn, f.spendConn = brokertest.Connect(t, f.server), brokertest.Connect(t, f.server)
	f.statuses = bustest.Listen(t, f.conn.Bus, bus.DispatcherStatuses.Subscribe)
	var err error
	f.jobs, err = store.Open(t.Context(), f.conn, metrics.New(), quiet)
	check(t, err)
	return f
}

// startDispatcher returns once the dispatcher is the active one.
func (f *fixture) startDispatcher(t *testing.T) {
	t.Helper()
	p, err := policy.Parse([]byte(testPolicy), policy.Options{})
	check(t, err)
	cfg := dispatcher.Config{ID: "dispatcher", Conn: brokertest.Connect(t, f.server), Metrics: metrics.New(), Log: quiet}
	cfg.Jobs, err = store.Open(t.Context(), cfg.Conn, cfg.Metrics, quiet)
	check(t, err)
	cfg.Spend, err = spend.Open(t.Context(), f.spendConn, quiet)
	check(t, err)
	t.Cleanup(func() { _ = cfg.Spend.Close(t.Context()) }) // nothing reads what is left
	cfg.Control, err = control.Open(t.Context(), cfg.Conn, p, quiet)
	check(t, err)
	background(t, func(ctx context.Context) { _ = cfg.Control.Run(ctx) }) // it ends with the test
	batches, err := batch.Open(t.Context(), cfg.Conn, quiet)
	check(t, err)
	cfg.Inventory, err = inventory.Open(t.Context(), cfg.Conn, cfg.Jobs, batches, cfg.Spend, quiet)
	check(t, err)
	d, err := dispatcher.New(t.Context(), cfg)
	check(t, err)
	background(t, func(ctx context.Context) {
		if err := d.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	f.statuses.Next(t)
}

// submit stores a job whose caller waits on an ingress, or on none.
func (f *fixture) submit(t *testing.T, model, ingress string) (id string) {
	t.Helper()
	job := &store.Record{ReplyTo: ingress, Job: work.Job{
		Owner: work.Owner{User: "ann"}, ID: store.NewID(), Tier: "open", Endpoint: api.Chat, Model: model, Holder: ingress,
		MaxWait: time.Hour, Size: work.Size{Input: 10, InputMax: 10, Output: 10, Choices: 1},
	}}
	_, err := f.jobs.Put(t.Context(), job, []byte("{}"))
	check(t, err)
	return job.ID
}

func (f *fixture) jobStatus(t *testing.T, job string) work.Status {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), bustest.WaitTimeout)
	defer cancel()
	progress, err := bus.AskJobProgress.Ask(ctx, f.conn.Bus, job)
	check(t, err)
	return progress.Status
}

// fakeWorker sends the heartbeats that a test tells it to, and makes no calls.
type fakeWorker struct {
	grants bustest.Feed[attempt.Grant]
	stops  bustest.Feed[attempt.ID]
	die    func()

	mu   sync.Mutex
	next attempt.Heartbeat
}

func (f *fixture) startWorker(t *testing.T, id string, running ...attempt.Running) *fakeWorker {
	t.Helper()
	ctx, die := context.WithCancel(t.Context())
	w := &fakeWorker{
		grants: bustest.Listen(t, f.conn.Bus, bus.Grants(id).Subscribe), stops: bustest.Listen(t, f.conn.Bus, bus.Stops(id).Subscribe),
		die: die, next: attempt.Heartbeat{Worker: id, Epoch: 1, Slots: 4, Running: running},
	}
	started := time.Now()
	background(t, func(context.Context) {
		bus.Heartbeats.PublishEvery(ctx, f.conn.Bus, 100*time.Millisecond, func() attempt.Heartbeat {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.next.Clock = time.Since(started)
			return w.next
		})
	})
	return w
}

func (w *fakeWorker) learnEpoch(epoch uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.next.Epoch = epoch
}

// accept waits for a grant, and lists it as running from then on.
func (w *fakeWorker) accept(t *testing.T) attempt.Grant {
	t.Helper()
	grant := w.grants.Next(t)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.next.Running = append(w.next.Running, attempt.Running{Attempt: grant.Attempt, Job: grant.Job})
	return grant
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// background runs a loop until the test ends.
func background(t *testing.T, loop func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { loop(t.Context()) })
	t.Cleanup(running.Wait)
}
