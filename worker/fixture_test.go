package worker_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/worker"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/broker/brokertest"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/bus/bustest"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
	"github.com/sluice/sluice/pkg/simulator"
)

const testPolicy = `
providers: {sim: {url: %q}}
models: {chat: {provider: sim, price: {input: 1, output: 2}}}
`

var owner = work.Owner{User: "ann"}

// fixture is a real worker, store and provider. The test plays the dispatcher and the ingress, over NATS.
type fixture struct {
	worker *worker.Worker
	bus    *bus.Bus
	jobs   *store.Jobs
	spend  *spend.Writer
	policy *policy.Policy

	provider *simulator.Simulator
	calls    bustest.Feed[context.Context] // each ends when the worker hangs up
	answer   func()                        // lets the provider answer, which it does not until then

	heartbeats bustest.Feed[attempt.Heartbeat]
	outcomes   bustest.Feed[attempt.Outcome]
	replies    bustest.Feed[bus.Reply]
	granted    uint64
}

func start(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{calls: make(bustest.Feed[context.Context], 16)}
	f.startProvider(t)
	server, log := brokertest.Start(t), slog.New(slog.DiscardHandler)
	script, conn, m := brokertest.Connect(t, server), brokertest.Connect(t, server), metrics.New()
	f.bus = script.Bus
	f.heartbeats = bustest.Listen(t, f.bus, bus.Heartbeats.Subscribe)
	f.outcomes = bustest.Listen(t, f.bus, bus.Outcomes.Subscribe)
	f.replies = bustest.Replies(t, f.bus, "ingress")

	var err error
	f.jobs, err = store.Open(t.Context(), script, m, log)
	check(t, err)
	jobs, err := store.Open(t.Context(), conn, m, log)
	check(t, err)
	f.spend, err = spend.Open(t.Context(), conn, log)
	check(t, err)
	ctl, err := control.Open(t.Context(), conn, f.policy, log)
	check(t, err)
	background(t, func(ctx context.Context) { _ = ctl.Run(ctx) }) // it ends with the test
	f.worker, err = worker.Start(worker.Config{ID: "w", Slots: 4, Conn: conn, Jobs: jobs, Spend: f.spend, Control: ctl, Metrics: m, Log: log})
	check(t, err)
	t.Cleanup(func() {
		f.worker.Drain(t.Context())
		_ = f.spend.Close(t.Context()) // nothing reads what is left
	})
	f.heartbeats.Next(t) // it follows the worker's subscriptions
	return f
}

func (f *fixture) startProvider(t *testing.T) {
	answering := make(chan struct{})
	f.answer = func() { close(answering) }
	f.provider = simulator.New(simulator.Config{InputTokens: 100, Tokens: 10, OnCall: func(ctx context.Context, _ simulator.Call) {
		f.calls <- ctx
		select {
		case <-answering:
		case <-ctx.Done():
		}
	}})
	server := httptest.NewServer(f.provider)
	t.Cleanup(server.Close)
	var err error
	f.policy, err = policy.Parse(fmt.Appendf(nil, testPolicy, server.URL+"/v1"), policy.Options{})
	check(t, err)
}

// newGrant stores a job, and returns a grant for it that is good for an hour.
func (f *fixture) newGrant(t *testing.T, epoch uint64) attempt.Grant {
	t.Helper()
	job := &store.Record{ReplyTo: "ingress", Job: work.Job{
		Owner: owner, ID: store.NewID(), Endpoint: api.Chat, Model: "chat", Async: true, Size: work.Size{Input: 1, InputMax: 100, Choices: 1},
	}}
	_, err := f.jobs.Put(t.Context(), job, []byte(`{"model":"chat","messages":[{"role":"user","content":"hi"}]}`))
	check(t, err)
	f.granted++
	return attempt.Grant{Attempt: attempt.ID{Epoch: epoch, N: f.granted}, Job: job.ID, Model: "chat", Number: 1, SendBy: time.Hour}
}

func (f *fixture) send(t *testing.T, grant attempt.Grant) {
	t.Helper()
	check(t, bus.Grants("w").Send(f.bus, grant))
}

// startCall returns once the provider has the call of a new grant.
func (f *fixture) startCall(t *testing.T) (grant attempt.Grant, call context.Context) {
	t.Helper()
	grant = f.newGrant(t, 1)
	f.send(t, grant)
	return grant, f.calls.Next(t)
}

func (f *fixture) wantOutcome(t *testing.T, grant attempt.Grant, verdict attempt.Verdict) {
	t.Helper()
	outcome := f.outcomes.Next(t)
	if outcome.Attempt != grant.Attempt || outcome.Job != grant.Job || outcome.Verdict != verdict {
		t.Fatalf("got %+v, want attempt %s to be %s", outcome, grant.Attempt, verdict)
	}
}

// result returns nil for a job that is still queued.
func (f *fixture) result(t *testing.T, job string) *store.Result {
	t.Helper()
	record, err := f.jobs.Get(t.Context(), job)
	check(t, err)
	return record.Result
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
