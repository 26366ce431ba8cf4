package bench

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/bench"
	"github.com/sluice/sluice/test/proc"
)

// teamPolicy has what a team of agents runs with: a key and budgets. None of its limits is reached.
const teamPolicy = `
tiers: {ample: {burst: 100000, rate: 10000}}
keys:
  - {name: team, key: team-secret, tier: ample, names_users: true, daily_budget: 100000}
budget: {daily: 1000000}
`

// BenchmarkAgentTraffic sends 200 KB prompts whose answers are streams of 500 events, and counts the calls for each
// second of a contender's CPU time. Events come one at a time, as a model sends them, and a call lasts about two seconds.
func BenchmarkAgentTraffic(b *testing.B) {
	provider := proc.Simulate(b, "--tokens", "500", "--token-interval", "4ms").URL
	g := startGateway(b, policyFor(provider, "tpm: 2000000000", teamPolicy))
	proxy := startProxy(b, provider)
	contenders := []contender{{sluice, g.APIURL}, {baseline, proxy}}
	metricsAt := map[string]string{sluice: g.AdminURL, baseline: proxy}
	plan := bench.Plan{Key: "team-secret", Connections: 48, Users: 48, PromptBytes: 200 << 10, Stream: true, Duration: scaled(4 * time.Second)}
	warm(b, contenders, plan)

	rates := interleave(contenders, 3, func(c contender) float64 {
		before := metric(b, metricsAt[c.name], cpuSeconds)
		calls := send(b, to(c.url, plan)).Calls
		return float64(calls) / (metric(b, metricsAt[c.name], cpuSeconds) - before)
	})
	rates.report(b, "calls/cpu-s")
	b.ReportMetric(rates.ratio(sluice, baseline), "sluice/proxy")
	b.ReportMetric(g.peakResident()/megabyte, "peak-MB")
	g.profileUnder(b, plan)
}
