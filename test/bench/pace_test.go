package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/bench"
	"github.com/sluice/sluice/pkg/simulator"
	"github.com/sluice/sluice/test/proc"
)

const providerLatency = 200 * time.Millisecond

// BenchmarkLimit drains a backlog at a limit, against a provider that has the same limit.
func BenchmarkLimit(b *testing.B) {
	for _, c := range []struct {
		rpm           int
		lasts, window time.Duration
	}{
		{60, 30 * time.Second, 10 * time.Second},
		{6000, 15 * time.Second, time.Second},
		{120_000, 10 * time.Second, time.Second},
	} {
		b.Run(fmt.Sprint("rpm=", c.rpm), func(b *testing.B) {
			// The provider's bucket allows for a call that the network delays, and no more at 60 a minute.
			provider := startRecordingProvider(b, simulator.Config{RPM: c.rpm, Burst: c.rpm/240 + 2})
			g := startGateway(b, policyFor(provider.url, fmt.Sprint("rpm: ", c.rpm), ""))
			limit := rpm(c.rpm)
			arrivals := drainBacklog(b, g, provider, int(limit.allows(scaled(c.lasts)))+2, 0)
			b.ReportMetric(limit.percentUsed(arrivals), "%used")
			b.ReportMetric(limit.worstWindow(arrivals, c.window), fmt.Sprint("%worst-", c.window))
			b.ReportMetric(limit.bucketNeeded(arrivals), "bucket-needed")
			b.ReportMetric(float64(provider.Stats().Throttled), "provider-429s")
		})
	}
}

// BenchmarkTokenLimit drains calls that ask for up to 200 tokens, and use 50, at 10,000 tokens a second.
func BenchmarkTokenLimit(b *testing.B) {
	const perMinute, tokenBurst = 600_000, 10_000
	provider := startRecordingProvider(b, simulator.Config{TPM: perMinute, TokenBurst: tokenBurst * 5 / 4, Tokens: 50, Latency: providerLatency})
	g := startGateway(b, policyFor(provider.url, fmt.Sprint("tpm: ", perMinute), ""))
	limit := tpm(perMinute)
	arrivals := drainBacklog(b, g, provider, max(200, scaled(500)), 200)
	b.ReportMetric(limit.percentUsed(arrivals[len(arrivals)/4:]), "%used") // after the opening burst
	b.ReportMetric(limit.bucketNeeded(arrivals)/tokenBurst, "bucket-needed/token_burst")
	b.ReportMetric(float64(provider.Stats().Throttled), "provider-429s")
}

// drainBacklog queues jobs while the model is paused, so that admitting them takes nothing from the pace.
func drainBacklog(b *testing.B, g *gateway, provider *recordingProvider, jobs, maxTokens int) []arrival {
	resume := g.pause(b)
	plan := backlog(jobs, 5000)
	plan.MaxTokens = maxTokens
	send(b, to(g.APIURL, plan))
	provider.take()
	before := provider.answered()
	resume()
	defer g.profile(b, "")()
	await(b, "jobs answered", provider.answered, before+jobs)
	return provider.take()
}

// BenchmarkSpike sends 1,800 calls in one second to two ingresses, at 6,000 a minute.
func BenchmarkSpike(b *testing.B) {
	for _, workers := range []int{1, 3, 8} {
		b.Run(fmt.Sprint("workers=", workers), func(b *testing.B) {
			provider := startRecordingProvider(b, simulator.Config{RPM: 6000, Latency: providerLatency})
			hub := startWith(b, policyFor(provider.url, "rpm: 6000", ""), proc.Env{"SLUICE_ROLES": "dispatcher"})
			ingresses := []*gateway{hub.join(b, "ingress"), hub.join(b, "ingress")}
			for range workers {
				hub.join(b, "worker")
			}
			hub.awaitWorkers(b, workers)

			var runs []*bench.Run
			for _, in := range ingresses {
				runs = append(runs, start(b, bench.Plan{URL: in.APIURL, Rate: 900, Calls: scaled(900), Users: 900, PromptBytes: 1024}))
			}
			answered := 0
			for _, run := range runs {
				answered += whole(b, run.Wait()).Succeeded
			}
			arrivals := provider.take()
			b.ReportMetric(float64(answered), "answered")
			b.ReportMetric(float64(provider.Stats().Throttled), "provider-429s")
			b.ReportMetric(rpm(6000).percentUsed(arrivals), "%used")
			b.ReportMetric(rpm(6000).worstWindow(arrivals, time.Second), "%worst-1s")
		})
	}
}

// BenchmarkBystanders queues a flood of 1,000 at 6,000 a minute, and times 100 other users who each call once while it drains.
func BenchmarkBystanders(b *testing.B) {
	const (
		customerKey, guestKey = "bench-key-of-the-customers", "bench-key-of-the-guests"
		keys                  = "keys:\n" +
			"- {name: customers, key: " + customerKey + ", tier: open, names_users: true}\n" +
			"- {name: guests, key: " + guestKey + ", tier: open, names_users: true}"
	)
	for _, c := range []struct {
		name, key string
		ids       int
	}{{"OneUser", customerKey, 1}, {"ManyIDs", guestKey, 1000}} {
		b.Run(c.name, func(b *testing.B) {
			provider := startRecordingProvider(b, simulator.Config{RPM: 6000, Latency: providerLatency})
			g := startGateway(b, policyFor(provider.url, "rpm: 6000", keys))
			bystanders := bench.Plan{Key: customerKey, Rate: 20, Calls: scaled(100), Users: 100, PromptBytes: 1024}
			own := send(b, to(provider.url, bystanders)).Latency.P95

			flood := start(b, bench.Plan{URL: g.APIURL, Key: c.key, Rate: 5000, Calls: scaled(1000), Users: c.ids, UserPrefix: "bot", PromptBytes: 1024})
			await(b, "jobs admitted", func() int { return int(g.metric(b, "sluice_admissions_total")) }, scaled(1000))
			beside := send(b, to(g.APIURL, bystanders))
			flooded := whole(b, flood.Wait())
			b.ReportMetric(beside.Latency.P95, "bystander-p95-ms")
			b.ReportMetric(own, "provider-p95-ms")
			b.ReportMetric(beside.Latency.P95-own, "added-ms")
			b.ReportMetric(flooded.Latency.P95, "flood-p95-ms")
			b.ReportMetric(float64(beside.Succeeded+flooded.Succeeded), "answered")
			b.ReportMetric(float64(provider.Stats().Throttled), "provider-429s")
		})
	}
}
