package api_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/broker/brokertest"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
)

const (
	withFallback = "models: {m: {provider: sim, concurrency: 2, fallback: [backup], fallback_after: 1h}, backup: {provider: sim}}\n"
	quickRetries = "retry: {base: 10ms, max: 20ms}\n"
)

func TestBreakerStopsCallsToADeadModel(t *testing.T) {
	t.Parallel()
	g := start(t, withFallback+quickRetries+"breaker: {cooldown: 1h}", simulator.Config{Faults: []simulator.Fault{{Kind: simulator.Unavailable, Model: "m"}}})
	for _, a := range atOnce(100, func(int) answer { return g.post(chat("m", "hi")) }) {
		equal(t, "model", a.want(http.StatusOK).header.Get("Sluice-Model"), "backup")
	}
	if calls := g.provider.Stats().Models["m"].Received; calls < 5 || calls > 10 {
		t.Errorf("%d calls to the dead model, want 5 to 10", calls)
	}
}

func TestTrafficReturnsToARecoveredModel(t *testing.T) {
	t.Parallel()
	g := start(t, withFallback+quickRetries+"breaker: {failures: 2, cooldown: 300ms}",
		simulator.Config{Faults: []simulator.Fault{{Kind: simulator.Unavailable, Model: "m"}}})
	answeredBy := func() string { return g.post(chat("m", "hi")).want(http.StatusOK).header.Get("Sluice-Model") }
	equal(t, "while it is down", answeredBy(), "backup")
	g.provider.SetFaults()
	eventually(t, "the model is probed", func() bool { return answeredBy() == "m" })
	for range 5 {
		equal(t, "afterwards", answeredBy(), "m")
	}
}

func TestRetriesAndTheirEnd(t *testing.T) {
	t.Parallel()
	g := start(t, withFallback+quickRetries+"breaker: {failures: 100}", simulator.Config{Faults: []simulator.Fault{{Kind: simulator.ServerError, Times: 2}}})
	a := g.post(chat("m", "hi")).want(http.StatusOK)
	equal(t, "model and attempts", a.header.Get("Sluice-Model")+" "+a.header.Get("Sluice-Attempts"), "m 3")

	g.provider.SetFaults(simulator.Fault{Kind: simulator.ServerError, Model: "m"}, simulator.Fault{Kind: simulator.Unavailable})
	a = g.post(chat("m", "hi", streamed)).wantError(apierror.ProviderUnavailable, "m: ", "500", "backup: ", "503")
	equal(t, "attempts", a.header.Get("Sluice-Attempts"), "6")
	equal(t, "X-Should-Retry", a.header.Get("X-Should-Retry"), "false")
}

func TestProviders429PausesTheModel(t *testing.T) {
	t.Parallel()
	const pause = time.Second
	g := start(t, oneAtATime+"retry: {attempts: 1}\nbreaker: {failures: 1, cooldown: 1h}",
		simulator.Config{Faults: []simulator.Fault{{Kind: simulator.RateLimited, Delay: pause, Times: 1}}})
	g.join("worker")
	equal(t, "answered", countStatus(atOnce(3, func(int) answer { return g.post(chat("m", "hi")) }), http.StatusOK), 3)
	if calls := g.received(); calls[1].Time.Sub(calls[0].Time) < pause {
		t.Errorf("the next call came %s after a 429 that asked for %s", calls[1].Time.Sub(calls[0].Time), pause)
	}
}

func TestLongWaitGoesToTheFallback(t *testing.T) {
	t.Parallel()
	g := start(t, "models: {m: {provider: sim, concurrency: 1, fallback: [backup], fallback_after: 100ms}, backup: {provider: sim}}", simulator.Config{})
	g.block(g.caller)
	patient := g.submit(chat("m", "async"))
	equal(t, "model", g.post(chat("m", "hi")).want(http.StatusOK).header.Get("Sluice-Model"), "backup")
	g.release()
	equal(t, "an async job's model", g.await(patient, work.Succeeded).json("model").Str, "m")
}

func TestAsyncJobOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel+quickRetries+"breaker: {failures: 2, cooldown: 100ms}", simulator.Config{Faults: []simulator.Fault{{Kind: simulator.Unavailable}}})
	id := g.submit(chat("m", "hi"))
	g.awaitCalls(6) // twice the attempts that a job has
	g.provider.SetFaults()
	g.await(id, work.Succeeded)
}

func TestWithoutNATSCallersGet503(t *testing.T) {
	t.Parallel()
	server := brokertest.Start(t)
	_, providerURL := nodetest.Provider(t, simulator.Config{})
	n := nodetest.Start(t, nodetest.Policy(t, nodetest.OpenPolicy, providerURL), nodetest.On(server.URL()), nodetest.Roles("ingress"))
	server.Stop()
	admin := newCaller(t, n.AdminURL)
	eventually(t, "it is not ready", func() bool { return admin.get("/readyz").status == http.StatusServiceUnavailable })
	newCaller(t, n.APIURL).post(chat("m", "hi")).wantError(apierror.StoreUnavailable, "NATS").wantHeaders("Retry-After")
	admin.get("/healthz").want(http.StatusOK)
}
