package ingress

import (
	"log/slog"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/broker/brokertest"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// The tier's bucket refills too slowly for a test to see it.
	shopPolicy = `
providers: {p: {url: 'http://127.0.0.1:1'}}
models: {m: {provider: p}}
tiers: {pair: {burst: 2, rate: 0.001}}
keys: [{name: shop, key: shop-secret, tier: pair, names_users: true}]
`
	hello = `{"model":"m","messages":[{"role":"user","content":"hello"}]}`
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withoutTransport opens an ingress that serves neither HTTP nor NATS, and returns it with the shop's user ann.
func withoutTransport(t *testing.T, policyText string) (*Ingress, Caller) {
	t.Helper()
	p, err := policy.Parse([]byte(policyText), policy.Options{})
	check(t, err)
	cfg := Config{ID: "in", Conn: brokertest.Connect(t, brokertest.Start(t)), Metrics: metrics.New(), Log: slog.New(slog.DiscardHandler)}
	cfg.Jobs, err = store.Open(t.Context(), cfg.Conn, cfg.Metrics, cfg.Log)
	check(t, err)
	cfg.Batches, err = batch.Open(t.Context(), cfg.Conn, cfg.Log)
	check(t, err)
	cfg.Control, err = control.Open(t.Context(), cfg.Conn, p, cfg.Log)
	check(t, err)
	in, err := open(t.Context(), cfg)
	check(t, err)
	t.Cleanup(in.close)
	return in, Caller{Policy: p, Key: p.Keys["shop"], User: "ann"}
}

func asyncHello() Request { return Request{Endpoint: api.Chat, Body: []byte(hello), Async: true} }

// admit wants the request refused with a code, or admitted if the code is empty.
func admit(t *testing.T, in *Ingress, caller Caller, request Request, want apierror.Code) Admission {
	t.Helper()
	admission, problem := in.Admit(t.Context(), caller, request)
	var got apierror.Code
	if problem != nil {
		got = problem.Code
	}
	if got != want || (admission.Job == nil) != (problem != nil) {
		t.Fatalf("got job %+v and problem %+v, want code %q", admission.Job, problem, want)
	}
	return admission
}

func TestAdmitStoresAJobWithNoTransport(t *testing.T) {
	in, ann := withoutTransport(t, shopPolicy)
	request := asyncHello()
	request.MaxWait = new(time.Minute)
	job, err := in.cfg.Jobs.Get(t.Context(), admit(t, in, ann, request, "").Job.ID)
	check(t, err)
	if job.Owner != (work.Owner{Key: "shop", User: "ann"}) || job.Tier != "pair" || job.Model != "m" || !job.Async || job.MaxWait != time.Minute {
		t.Errorf("stored %+v", job.Job)
	}
	body, err := in.cfg.Jobs.Body(t.Context(), job)
	check(t, err)
	if string(body) != hello {
		t.Errorf("stored the body %s", body)
	}
}

func TestOnlyANewJobTakesAnAdmissionToken(t *testing.T) {
	in, ann := withoutTransport(t, shopPolicy)
	wantRemaining := func(admission Admission, want int) {
		t.Helper()
		if limit := admission.RateLimit; limit == nil || limit.Scope != budget.User || limit.Burst != 2 || limit.Remaining != want {
			t.Fatalf("the rate limit is %+v, want %d of the user's 2 left", limit, want)
		}
	}
	admit(t, in, ann, Request{Endpoint: api.Chat, Body: []byte("{")}, apierror.InvalidRequest)

	repeatable := asyncHello()
	repeatable.IdempotencyKey = "order-1"
	first := admit(t, in, ann, repeatable, "")
	wantRemaining(first, 1)
	if repeat := admit(t, in, ann, repeatable, ""); first.Replayed || !repeat.Replayed || repeat.Job.ID != first.Job.ID {
		t.Errorf("the first request got %+v, and its repeat %+v", first, repeat)
	}
	repeatable.Body = []byte(hello + " ")
	admit(t, in, ann, repeatable, apierror.IdempotencyConflict)

	wantRemaining(admit(t, in, ann, asyncHello(), ""), 0)
	wantRemaining(admit(t, in, ann, asyncHello(), apierror.RateLimitExceeded), 0)
	if traffic := in.Traffic(); traffic.Offered != 6 || traffic.Refused != 3 {
		t.Errorf("counted %d requests and %d refusals, want 6 and 3", traffic.Offered, traffic.Refused)
	}
}

func TestAdmitKeepsWithinTheQueuesCapacity(t *testing.T) {
	in, ann := withoutTransport(t, shopPolicy+"queue: {max_jobs: 1}")
	admit(t, in, ann, asyncHello(), "")
	admit(t, in, ann, asyncHello(), apierror.QueueFull)
}

func TestReleaseClosesTheReplyBuffer(t *testing.T) {
	in, ann := withoutTransport(t, shopPolicy)
	admission := admit(t, in, ann, Request{Endpoint: api.Chat, Body: []byte(hello)}, "")
	if in.router.Open(admission.Job.ID, nil) != nil {
		t.Fatal("a waiting caller's job has no buffer")
	}
	in.Release(admission)
	if in.router.Open(admission.Job.ID, nil) == nil {
		t.Error("the buffer is still there")
	}
}
