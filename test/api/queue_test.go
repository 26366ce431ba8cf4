package api_test

import (
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
)

const oneAtATime = "models: {m: {provider: sim, concurrency: 1}}\n"

func TestJobsWaitForADispatcherAndAWorker(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{}, nodetest.Roles("ingress"))
	hasty := g.with("Sluice-Max-Wait", "200ms")
	waiting := later(func() answer { return g.post(chat("m", "wanted")) })
	id := g.submit(chat("m", "wanted"))
	equal(t, "status", g.job(id).json("status").Str, "queued")

	expired := hasty.post(chat("m", "hasty")).wantError(apierror.QueueTimeout, "no dispatcher").wantHeaders("Retry-After")
	g.await(expired.header.Get("Sluice-Job-Id"), work.Expired)

	g.join("dispatcher")
	g.awaitJobs(2)
	hasty.post(chat("m", "hasty")).wantError(apierror.QueueTimeout, "respond-async").wantHeaders("Retry-After")

	g.join("worker")
	waiting().want(http.StatusOK)
	g.await(id, work.Succeeded)
	g.wantPrompts("wanted", "wanted")
}

func TestMaxWait(t *testing.T) {
	t.Parallel()
	g := start(t, oneAtATime+"queue: {max_wait: 300ms}", simulator.Config{})
	g.block(g.caller)
	g.with("Sluice-Max-Wait", "1h").post(chat("m", "late")).wantError(apierror.QueueTimeout, "300ms")
	id := g.with("Sluice-Max-Wait", "0.3").submit(chat("m", "late"))
	equal(t, "result", g.await(id, work.Expired).json("[result.status,result.body.error.code]").Raw, `[503,"queue_timeout"]`)
	g.wantPrompts(hold)
}

func TestMaxWaitDoesNotEndARunningCall(t *testing.T) {
	t.Parallel()
	for name, dispatcherStays := range map[string]bool{"with a dispatcher": true, "once it has gone": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			slow := simulator.Fault{Kind: simulator.SlowFirstToken, Delay: 4 * time.Second}
			g := start(t, oneModel, simulator.Config{}, nodetest.Roles("ingress", "worker"))
			dispatcher := g.addNode("dispatcher")
			g.post(chat("m", "all is up")).want(http.StatusOK)
			g.provider.SetFaults(slow)
			running := later(func() answer { return g.with("Sluice-Max-Wait", "3s").post(chat("m", "hi")) })
			g.awaitCalls(2)
			if !dispatcherStays {
				dispatcher.Stop()
			}
			running().want(http.StatusOK)
		})
	}
}

func TestJobThatCannotMeetItsDeadlineIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	g := start(t, "models: {m: {provider: sim, rpm: 0.1}}\nqueue: {max_wait: 15m}", simulator.Config{})
	g.post(chat("m", "first")).want(http.StatusOK)
	g.with("Sluice-Max-Wait", "5m").post(chat("m", "hopeless")).wantError(apierror.QueueTimeout, "cannot leave", "respond-async").wantHeaders("Retry-After")
}

func TestSpikeIsAnsweredWithinThePace(t *testing.T) {
	g := start(t, "models: {m: {provider: sim, rpm: 6000}}", simulator.Config{RPM: 6000, Burst: 110}) // the longest δ, and a little
	ingresses := []caller{g.caller, g.join("ingress", "worker")}
	g.join("worker")
	answers := atOnce(300, func(i int) answer { return ingresses[i%2].post(chat("m", "hi")) })
	equal(t, "answered", countStatus(answers, http.StatusOK), 300)
	equal(t, "429s from the provider", g.provider.Stats().Throttled, 0)
	equal(t, "calls", g.provider.Stats().Received, 300)
}

func TestConcurrencyHoldsOverWorkers(t *testing.T) {
	t.Parallel()
	g := start(t, "models: {m: {provider: sim, concurrency: 3}, other: {provider: sim}}", simulator.Config{})
	g.join("worker")
	held := later(func() []answer { return atOnce(12, func(int) answer { return g.post(chat("m", hold)) }) })
	g.awaitJobs(12)
	g.awaitCalls(3)
	g.post(chat("other", "not held up")).want(http.StatusOK)
	equal(t, "calls so far", len(g.received()), 4)
	g.release()
	equal(t, "answered", countStatus(held(), http.StatusOK), 12)
	equal(t, "most at once", g.provider.Stats().Models["m"].PeakRunning, 3)
}

func TestFloodDelaysOnlyTheFlooder(t *testing.T) {
	t.Parallel()
	const flood, bystanders = 60, 5
	for name, c := range map[string]struct {
		flooder    func(i int) string
		bystanders string
	}{
		"one user of the same key":    {func(int) string { return "bot" }, "shop-secret"},
		"rotating ids of another key": {strconv.Itoa, "other-secret"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := start(t, oneAtATime+`
keys: [{name: shop, key: shop-secret, tier: vip, names_users: true}, {name: other, key: other-secret, tier: vip, names_users: true}]`, simulator.Config{})
			shop := g.key("shop-secret")
			g.block(shop)
			for i := range flood {
				shop.user(c.flooder(i)).submit(chat("m", strconv.Itoa(i)))
			}
			for i := range bystanders {
				g.key(c.bystanders).user("customer " + strconv.Itoa(i)).submit(chat("m", "bystander"))
			}
			g.awaitJobs(1 + flood + bystanders)
			g.release()
			g.awaitJobs(0)

			order := g.prompts()[1:]
			equal(t, "calls", len(order), flood+bystanders)
			if slices.Contains(order[flood/2:], "bystander") {
				t.Errorf("a bystander waited for half the flood: %q", order)
			}
		})
	}
}

func TestOneUsersJobsKeepTheirOrder(t *testing.T) {
	t.Parallel()
	g := start(t, oneAtATime, simulator.Config{})
	g.block(g.caller)
	want := []string{hold}
	for i := range 10 {
		want = append(want, strconv.Itoa(i))
		g.submit(chat("m", strconv.Itoa(i)))
	}
	g.release()
	g.awaitCalls(len(want))
	g.wantPrompts(want...)
}
