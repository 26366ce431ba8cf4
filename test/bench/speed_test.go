package bench

import (
	"net/http"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/bench"
	"github.com/sluice/sluice/test/proc"
)

// BenchmarkThroughput sends the usual load to an instant provider, with all roles in one process.
func BenchmarkThroughput(b *testing.B) {
	throughput(b, busy(scaled(1400*time.Millisecond)), 9)
}

// BenchmarkLargePrompts is BenchmarkThroughput with an agent's 100 KB prompts.
func BenchmarkLargePrompts(b *testing.B) {
	plan := busy(scaled(2 * time.Second))
	plan.PromptBytes = 100 << 10
	throughput(b, plan, 5)
}

func throughput(b *testing.B, plan bench.Plan, rounds int) {
	provider := proc.Simulate(b).URL
	g := startGateway(b, policyFor(provider, "", ""))
	contenders := lineUp(b, g, provider)
	warm(b, contenders, plan)

	var calls int
	before := g.metric(b, cpuSeconds)
	rates := interleave(contenders, rounds, func(c contender) float64 {
		report := send(b, to(c.url, plan))
		if c.name == sluice {
			calls += report.Calls
		}
		return report.PerSecond
	})
	rates.report(b, "calls/s")
	b.ReportMetric(rates.ratio(sluice, baseline), "sluice/proxy")
	b.ReportMetric((g.metric(b, cpuSeconds)-before)*1e6/float64(calls), "sluice-cpu-µs/call")
	g.profileUnder(b, plan)
}

// BenchmarkAddedTime is what each contender adds to the median call over one connection.
func BenchmarkAddedTime(b *testing.B) {
	const direct = "direct"
	provider := proc.Simulate(b).URL
	g := startGateway(b, policyFor(provider, "", ""))
	contenders := append(lineUp(b, g, provider), contender{direct, provider})
	plan := oneByOne()
	warm(b, contenders, plan)

	added := interleave(contenders, 11, func(c contender) float64 { return send(b, to(c.url, plan)).Latency.P50 }).above(direct)
	added.report(b, "added-ms")
	b.ReportMetric(added.ratio(sluice, baseline), "sluice/proxy")
	g.profileUnder(b, plan)
}

func oneByOne() bench.Plan {
	plan := busy(scaled(500 * time.Millisecond))
	plan.Connections = 1
	return plan
}

// BenchmarkRefusedFlood sets Sluice refusing one user whose bucket is empty against the others proxying that user.
func BenchmarkRefusedFlood(b *testing.B) {
	provider := proc.Simulate(b).URL
	g := startGateway(b, policyFor(provider, "", "tiers: {open: {burst: 1, rate: 0.001}}"))
	contenders := lineUp(b, g, provider)
	plan := busy(scaled(time.Second))
	plan.Users = 1
	for _, c := range contenders { // warms them, and empties the bucket
		start(b, to(c.url, plan)).Wait()
	}

	before := g.streams(b).writes
	rates := interleave(contenders, 3, func(c contender) float64 {
		if c.name != sluice {
			return send(b, to(c.url, plan)).PerSecond
		}
		report := start(b, to(c.url, plan)).Wait()
		if report.Count(http.StatusTooManyRequests) != report.Calls {
			b.Errorf("not every call was refused: %+v", report.Outcomes)
		}
		return float64(report.Calls) / report.Seconds
	})
	rates.report(b, "calls/s")
	b.ReportMetric(rates.ratio(sluice, baseline), "sluice/proxy")
	b.ReportMetric(float64(g.streams(b).writes-before), "nats-writes")
	g.profileUnder(b, plan)
}

// BenchmarkCostOf sets each safer way to run against the defaults.
func BenchmarkCostOf(b *testing.B) {
	b.Run("SyncAlways", func(b *testing.B) {
		costOf(b, func(provider string) *gateway {
			return startWith(b, policyFor(provider, "", ""), proc.Env{"SLUICE_SYNC": "always"})
		})
	})
	b.Run("ThreeReplicas", func(b *testing.B) {
		costOf(b, func(provider string) *gateway {
			return startWith(b, policyFor(provider, "", ""), proc.Env{"SLUICE_NATS_URL": proc.StartCluster(b).URL(), "SLUICE_REPLICAS": "3"})
		})
	})
	b.Run("ExactBuckets", func(b *testing.B) { // too small for ingress to take tokens ahead, as ordinary tiers are
		costOf(b, func(provider string) *gateway {
			return startGateway(b, policyFor(provider, "", "tiers: {open: {burst: 199, rate: 1000}}"))
		})
	})
	b.Run("Budget", func(b *testing.B) {
		costOf(b, func(provider string) *gateway {
			return startGateway(b, policyFor(provider, "", "budget: {daily: 1000000}"))
		})
	})
}

// BenchmarkRequestLog sets the defaults against a gateway whose request log is off. The difference is small, so it takes many short rounds.
func BenchmarkRequestLog(b *testing.B) {
	const on, off = "on", "off"
	provider := proc.Simulate(b).URL
	gateways := map[string]*gateway{
		on:  startGateway(b, policyFor(provider, "", "")),
		off: startGateway(b, policyFor(provider, "", "request_log: {keep: 0}")),
	}
	contenders := []contender{{on, gateways[on].APIURL}, {off, gateways[off].APIURL}}
	plan := busy(scaled(1400 * time.Millisecond))
	warm(b, contenders, plan)

	cpu, calls := map[string]float64{}, map[string]float64{}
	for name, g := range gateways {
		cpu[name] = -g.metric(b, cpuSeconds)
	}
	rates := interleave(contenders, 21, func(c contender) float64 {
		report := send(b, to(c.url, plan))
		calls[c.name] += float64(report.Calls)
		return report.PerSecond
	})
	for name, g := range gateways { // over the whole run, since a round's last entries are stored and indexed after it
		cpu[name] += g.metric(b, cpuSeconds)
	}
	rates.report(b, "calls/s")
	b.ReportMetric(rates.ratio(on, off), "on/off")
	b.ReportMetric(cpu[on]/calls[on]/(cpu[off]/calls[off]), "cpu-on/off")
}

func costOf(b *testing.B, startVariant func(providerURL string) *gateway) {
	const usual, variant = "default", "variant"
	provider := proc.Simulate(b).URL
	g := startVariant(provider)
	contenders := []contender{{usual, startGateway(b, policyFor(provider, "", "")).APIURL}, {variant, g.APIURL}}
	plan := busy(scaled(1500 * time.Millisecond))
	warm(b, contenders, plan)

	rates := interleave(contenders, 3, func(c contender) float64 { return send(b, to(c.url, plan)).PerSecond })
	rates.report(b, "calls/s")
	b.ReportMetric(rates.ratio(variant, usual), "variant/default")
	interleave(contenders, 3, func(c contender) float64 { return send(b, to(c.url, oneByOne())).Latency.P50 }).report(b, "p50-ms")
	g.profileUnder(b, plan)
}
