package api_test

import (
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/node"
	"github.com/sluice/sluice/pkg/simulator"
)

func TestPolicyChangeReachesQueuedJobs(t *testing.T) {
	t.Parallel()
	g := start(t, "models: {m: {provider: sim, concurrency: 1}, old: {provider: sim, concurrency: 1}}", simulator.Config{})
	g.block(g.caller)
	g.submit(chat("old", hold))
	g.awaitCalls(2)
	kept, orphan := g.submit(chat("m", "hi")), g.submit(chat("old", "hi"))
	g.awaitJobs(4)

	g.first.Control.SetPolicy(g.policy("models: {m: {provider: sim, concurrency: 2, upstream: newer}}"))
	g.await(kept, work.Succeeded)
	equal(t, "model at the provider", g.received()[2].Model, "newer")
	eventually(t, "status to say why the removed model's job waits", func() bool {
		return g.admin().do(http.MethodGet, "/admin/v1/status", "").json("parked.0.cause").Str == "model_missing"
	})

	g.first.Control.SetPolicy(g.policy("models: {m: {provider: sim}, old: {provider: sim}}"))
	g.await(orphan, work.Succeeded)
}

func TestRaisedBudgetReleasesQueuedJobs(t *testing.T) {
	t.Parallel()
	models := "models: {m: " + aDollarACall + "}}\n"
	g := start(t, models+"budget: {daily: 1}", tenTokens)
	g.post(chat("m", "hi")).want(http.StatusOK)
	id := g.submit(chat("m", "hi"))
	g.awaitSpent("1")
	equal(t, "status", g.job(id).json("status").Str, "queued")
	g.first.Control.SetPolicy(g.policy(models + "budget: {daily: 2}"))
	g.await(id, work.Succeeded)
}

func TestPauseAndResume(t *testing.T) {
	t.Parallel()
	for _, target := range []string{`"model":"m"`, `"key":"shop"`, `"key":"shop","user":"bot"`} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			g := start(t, `
models: {m: {provider: sim, concurrency: 1}, other: {provider: sim}}
keys: [{name: shop, key: shop-secret, names_users: true}, {name: app, key: app-secret}]`, simulator.Config{})
			app, bot := g.key("app-secret"), g.key("shop-secret").user("bot")
			operate := func(verb, more string) answer {
				return g.admin().do(http.MethodPost, "/admin/v1/"+verb, "{"+target+more+"}").want(http.StatusOK)
			}
			g.block(app)
			unwanted := later(func() answer { return bot.post(chat("m", "unwanted")) })
			g.awaitJobs(2)
			equal(t, "cancelled", operate("pause", `,"cancel":true`).json("cancelled").Int(), 1)
			unwanted().wantError(apierror.JobCancelled)

			id := bot.submit(chat("m", "paused"))
			g.awaitJobs(2)
			g.release()
			g.awaitJobs(1)
			app.post(chat("other", "bystander")).want(http.StatusOK)
			operate("resume", "")
			bot.await(id, work.Succeeded)
			g.wantPrompts(hold, "bystander", "paused")
		})
	}
}

func TestCreatedKeyReachesEveryIngress(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel+"keys: [{name: app, key: app-secret}]", simulator.Config{})
	elsewhere := g.join("ingress")
	secret := g.admin().do(http.MethodPost, "/admin/v1/keys", `{"name":"new","tier":"pro"}`).want(http.StatusCreated).json("key").Str
	eventually(t, "the key works", func() bool { return elsewhere.key(secret).post(chat("m", "hi")).status == http.StatusOK })
	equal(t, "tier", elsewhere.key(secret).get("/v1/quota").json("tier").Str, "pro")

	g.admin().do(http.MethodDelete, "/admin/v1/keys/new", "").want(http.StatusOK)
	eventually(t, "the key is refused", func() bool { return elsewhere.key(secret).get("/v1/quota").status == http.StatusUnauthorized })
	elsewhere.key("app-secret").post(chat("m", "hi")).want(http.StatusOK)
}

func TestFirstKeyClosesTheAPIAndLosesNoJob(t *testing.T) {
	t.Parallel()
	g := start(t, oneAtATime, simulator.Config{})
	g.block(g.caller)
	queued := later(func() answer { return g.post(chat("m", "hi")) })
	g.awaitJobs(2)
	g.admin().do(http.MethodPost, "/admin/v1/keys", `{"name":"first"}`).want(http.StatusCreated)
	eventually(t, "a key is needed", func() bool { return g.get("/v1/models").status == http.StatusUnauthorized })
	g.release()
	queued().want(http.StatusOK)
}

// logToFile keeps a node's whole log, and returns a function that reads it.
func logToFile(t *testing.T) (option func(*node.Config), read func() string) {
	file := must(os.Create(filepath.Join(t.TempDir(), "log")))
	t.Cleanup(func() { check(file.Close()) })
	log := slog.New(slog.NewJSONHandler(file, &slog.HandlerOptions{Level: slog.LevelDebug}))
	return func(cfg *node.Config) { cfg.Log = log }, func() string { return string(must(os.ReadFile(file.Name()))) }
}

func TestTraceparentSurvivesTheQueue(t *testing.T) {
	t.Parallel()
	const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	logged, readLog := logToFile(t)
	g := start(t, "models: {m: "+aDollarACall+"}}\n"+quickRetries, tenTokens, logged)
	g.provider.SetFaults(simulator.Fault{Kind: simulator.Unavailable, Times: 1})
	id := g.with("Traceparent", trace).with("Tracestate", "a=b").submit(chat("m", "hi"))
	g.await(id, work.Succeeded)
	for _, call := range g.received() {
		equal(t, "trace at the provider", call.Header.Get("Traceparent")+" "+call.Header.Get("Tracestate"), trace+" a=b")
	}
	g.with("Traceparent", "broken").post(chat("m", "hi")).want(http.StatusOK)
	equal(t, "a broken trace at the provider", g.received()[2].Header.Get("Traceparent"), "")

	g.first.Stop()
	var lines []string
	for line := range strings.Lines(readLog()) {
		if gjson.Get(line, "job").Str == id && gjson.Get(line, "level").Str != "DEBUG" && gjson.Get(line, "wait_ms").Exists() {
			lines = append(lines, gjson.Get(line, "[traceparent,attempts,cost_usd]").Raw)
		}
	}
	equal(t, "the job's log lines", strings.Join(lines, "\n"), `["`+trace+`",2,1]`)
}

func TestLogsAndMetricsKeepSecretsAndStayBounded(t *testing.T) {
	t.Parallel()
	logged, readLog := logToFile(t)
	g := start(t, `
models: {"*": {provider: sim}}
retry: {attempts: 1}
keys: [{name: shop, key: shop-secret, names_users: true}]`, simulator.Config{}, logged)
	g.provider.SetFaults(simulator.Fault{Kind: simulator.BadKey, Times: 1}, simulator.Fault{Kind: simulator.ContentFilter, Times: 1})
	for i := range 10 {
		chosen := "chosen-" + strconv.Itoa(i)
		c := g.key("shop-secret").user(chosen).with("X-User-Tier", chosen).with("Sluice-Max-Wait", "5s")
		c.post(chat(chosen, "prompt-secret", []string{streamed}[:i%2]...))
		c.post(`{"messages": prompt-secret`).wantError(apierror.InvalidRequest)
		c.key("wrong-secret").post(chat(chosen, "prompt-secret")).wantError(apierror.InvalidAPIKey)
		c.get("/" + chosen).wantError(apierror.RouteNotFound)
	}
	var metrics string
	eventually(t, "the dispatcher has set its gauges", func() bool {
		metrics = g.admin().get("/metrics").body
		return strings.Contains(metrics, `sluice_queue_depth{model="*"}`)
	})
	for _, sample := range []string{
		`sluice_admissions_total{tier="free"} 10`,
		`sluice_refusals_total{reason="invalid_request"} 10`,
		`sluice_refusals_total{reason="invalid_api_key"} 10`,
		`sluice_attempts_total{model="*",outcome="answered"} 8`,
	} {
		equal(t, sample, strings.Contains(metrics, sample), true)
	}
	equal(t, "callers' text in the metrics", strings.Contains(metrics, "chosen"), false)
	g.first.Stop()
	equal(t, "jobs in the log", strings.Count(readLog(), "job finished"), 10)
	equal(t, "a key or a prompt in the log or the metrics", strings.Contains(readLog()+metrics, "-secret"), false)
}
