package api_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/simulator"
)

func TestBackgroundJobsGoLast(t *testing.T) {
	t.Parallel()
	g := start(t, oneAtATime+`
tiers: {night: {priority: background}}
keys: [{name: shop, key: shop-secret}, {name: reports, key: reports-secret, tier: night, names_users: true}]`, simulator.Config{})
	shop, reports := g.key("shop-secret"), g.key("reports-secret").with("Sluice-Priority", "normal").with("X-User-Tier", "vip")
	g.block(shop)
	byTier := reports.submit(chat("m", "background"))
	shop.with("Sluice-Priority", "Background").submit(chat("m", "background"))
	shop.submit(chat("m", "async"))
	waiting := later(func() answer { return shop.post(chat("m", "waiting")) })
	g.awaitJobs(5)
	equal(t, "priority", reports.job(byTier).json("priority").Str, "background")
	g.release()
	waiting().want(http.StatusOK)
	g.awaitJobs(0)
	equal(t, "order", strings.Join(g.prompts()[1:], " "), "waiting async background background")
	reports.await(byTier, work.Succeeded)
}

func TestAsyncJobsNeverHaveTheirUsersCallRefused(t *testing.T) {
	t.Parallel()
	for name, yaml := range map[string]string{
		"the expected wait": "models: {m: {provider: sim, rpm: 60}}\nqueue: {max_wait: 8s}\nkeys: [{name: k, key: secret, tier: open}]",
		"max_queued":        "models: {m: {provider: sim, rpm: 60}}\nkeys: [{name: k, key: secret, max_queued: 5}]",
		"max_jobs":          "models: {m: {provider: sim, rpm: 60}}\nqueue: {max_jobs: 10}\nkeys: [{name: k, key: secret}]",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := start(t, yaml, simulator.Config{}).key("secret")
			for range 20 { // some are refused
				c.async().post(chat("m", "async"))
			}
			c.post(chat("m", "waiting")).want(http.StatusOK)
		})
	}
}

func TestBatchesAndBackgroundWorkLeaveTheirUsersCallsTheBucket(t *testing.T) {
	t.Parallel()
	for header, value := range map[string]string{"Sluice-Batch": "night", "Sluice-Priority": "background"} {
		t.Run(header, func(t *testing.T) {
			t.Parallel()
			c := start(t, oneModel+"keys: [{name: k, key: secret, burst: 1, "+noRefill+"}]", simulator.Config{}).key("secret")
			feeder := c.async().with(header, value)
			feeder.post(chat("m", "first")).want(http.StatusAccepted)
			feeder.post(chat("m", "second")).want(http.StatusTooManyRequests)
			c.post(chat("m", "waiting")).want(http.StatusOK)
			c.post(chat("m", "waiting")).want(http.StatusTooManyRequests)
		})
	}
}

func TestABatchShowsItsExpectedFinish(t *testing.T) {
	t.Parallel()
	g := start(t, "models: {m: {provider: sim, rpm: 60}}", simulator.Config{})
	now := time.Now()
	for name, c := range map[string]struct {
		deadline time.Duration
		atRisk   bool
	}{"loose": {8 * time.Hour, false}, "tight": {10 * time.Minute, true}} {
		feeder := g.with("Sluice-Priority", "background").with("Sluice-Batch", name).with("Sluice-Remaining", "3600").
			with("Sluice-Deadline", now.Add(c.deadline).Format(time.RFC3339))
		id := feeder.submit(chat("m", hold))
		eventually(t, "a forecast", func() bool { return g.job(id).json("expected_finish").Exists() })
		job := g.job(id)
		if in := time.Unix(job.json("expected_finish").Int(), 0).Sub(now); in < 55*time.Minute || in > 3*time.Hour {
			t.Errorf("%s: an hour's work is expected to finish in %v", name, in)
		}
		if off := time.Unix(job.json("deadline").Int(), 0).Sub(now.Add(c.deadline)); off.Abs() > 5*time.Second {
			t.Errorf("%s: the deadline is off by %v", name, off)
		}
		equal(t, name+" is at risk", job.json("deadline_at_risk").Bool(), c.atRisk)
	}
	g.release()
}

func TestBadPrioritiesAndDeadlinesAreRefused(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{})
	background := g.with("Sluice-Priority", "background")
	for _, bad := range [][2]string{
		{"Sluice-Deadline", "06:00"}, {"Sluice-Deadline", "0s"}, {"Sluice-Deadline", "-1h"}, {"Sluice-Deadline", "99999h"},
		{"Sluice-Deadline", "2020-01-01T00:00:00Z"}, {"Sluice-Deadline", "0001-01-01T00:00:00Z"}, {"Sluice-Remaining", "5"},
		{"Sluice-Batch", strings.Repeat("x", 129)},
	} {
		background.with(bad[0], bad[1]).post(chat("m", "hi")).wantError(apierror.InvalidRequest, bad[0])
	}
	g.with("Sluice-Priority", "high").post(chat("m", "hi")).wantError(apierror.InvalidRequest, "Sluice-Priority")
	g.with("Sluice-Deadline", "8h").post(chat("m", "hi")).wantError(apierror.InvalidRequest, "Sluice-Priority: background")
	g.with("Sluice-Batch", "b").post(chat("m", "hi")).wantError(apierror.InvalidRequest, "respond-async")
	background.with("Sluice-Batch", "b").with("Sluice-Remaining", "-1").post(chat("m", "hi")).wantError(apierror.InvalidRequest, "Sluice-Remaining")
	background.with("Sluice-Batch", "late").with("Sluice-Deadline", "2020-01-01T00:00:00Z").post(chat("m", "hi")).want(http.StatusOK)
}
