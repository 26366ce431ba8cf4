package bench

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/bench"
	"github.com/sluice/sluice/test/proc"
)

// twoKeys has a key for a backlog, and another key that calls a model of its own meanwhile.
const twoKeys = `
  other: {provider: simulated}
tiers: {ample: {burst: 1000000, rate: 100000}}
keys:
  - {name: batch, key: batch-secret, tier: ample, names_users: true}
  - {name: shop, key: shop-secret, tier: ample}
queue: {max_bytes: 20GB, max_jobs: 2000000}
`

// A pile is a backlog of equal jobs.
type pile struct{ promptBytes, jobs, users int }

// An arrivalOrder is how the jobs of a pile's users come in.
type arrivalOrder string

const (
	inTurns       arrivalOrder = "InTurns"       // the order in which they will leave
	userAfterUser arrivalOrder = "UserAfterUser" // so each turn reads from another part of the store
)

func (p pile) queue(b *testing.B, g *gateway, order arrivalOrder) {
	plan := bench.Plan{URL: g.APIURL, Key: "batch-secret", Connections: 16, Calls: p.jobs, Users: p.users, PromptBytes: p.promptBytes, Async: true}
	if order == inTurns {
		send(b, plan)
		return
	}
	plan.Calls, plan.Users = p.jobs/p.users, 1
	for user := range p.users {
		plan.UserPrefix = fmt.Sprint("user-", user)
		send(b, plan)
	}
}

// BenchmarkBodies drains backlogs of small and of large jobs at a pace, while another key makes calls.
// It does so at two depths, a tenth and the whole, and drains as many jobs from each.
func BenchmarkBodies(b *testing.B) {
	for _, size := range []struct {
		name string
		pile pile
		rpm  int
	}{
		{"1KB", pile{1 << 10, 50_000, 200}, 48_000},
		{"50KB", pile{50 << 10, 20_000, 200}, 18_000},
		{"400KB", pile{400 << 10, 3000, 100}, 3000},
		{"2MB", pile{2 << 20, 600, 20}, 600},
	} {
		for _, order := range []arrivalOrder{inTurns, userAfterUser} {
			b.Run(size.name+"/"+string(order), func(b *testing.B) {
				deep, shallow := size.pile, size.pile
				deep.jobs = max(scaled(deep.jobs), 10*deep.users)
				shallow.jobs = deep.jobs / 10
				first := drain(b, shallow, order, size.rpm, shallow.jobs)
				second := drain(b, deep, order, size.rpm, shallow.jobs)
				b.ReportMetric(min(first.percentUsed, second.percentUsed), "%used")
				b.ReportMetric(max(first.otherAdded, second.otherAdded), "other-p95-added-ms")
				b.ReportMetric(second.cpu, "cpu-µs/job")
				b.ReportMetric(second.cpu/first.cpu, "cpu/tenth")
				b.ReportMetric(second.read/float64(deep.promptBytes), "read/size")
			})
		}
	}
}

// drained is what it took to drain part of a pile. CPU time and bytes read are for each job.
type drained struct{ percentUsed, otherAdded, cpu, read float64 }

func drain(b *testing.B, p pile, order arrivalOrder, perMinute, jobs int) drained {
	provider := startCountingProvider(b)
	g := startGateway(b, policyFor(provider.url, fmt.Sprint("rpm: ", perMinute), twoKeys))
	defer g.Kill()
	resume := g.pause(b)
	p.queue(b, g, order)

	cpu, read := g.metric(b, cpuSeconds), g.bytesRead()
	defer g.profile(b, fmt.Sprint(p.jobs))()
	resume()
	lasts := time.Duration(jobs) * time.Minute / time.Duration(perMinute)
	other := bench.Plan{Key: "shop-secret", Model: "other", Rate: 20, Duration: lasts, PromptBytes: 1024}
	through, direct := start(b, to(g.APIURL, other)), start(b, to(provider.url, other))
	await(b, "jobs sent", provider.count, jobs)
	cpu, read = g.metric(b, cpuSeconds)-cpu, g.bytesRead()-read
	arrivals := provider.arrivals()
	return drained{
		percentUsed: rpm(perMinute).percentUsed(arrivals[:jobs]),
		otherAdded:  whole(b, through.Wait()).Latency.P95 - whole(b, direct.Wait()).Latency.P95,
		cpu:         cpu * 1e6 / float64(len(arrivals)),
		read:        read / float64(len(arrivals)),
	}
}

// BenchmarkRelease lets 600 jobs of 400 KB go at once, with no pace, while another key makes calls.
func BenchmarkRelease(b *testing.B) {
	p := pile{400 << 10, scaled(600), 1}
	provider := startCountingProvider(b)
	g := startGateway(b, policyFor(provider.url, "", twoKeys))
	resume := g.pause(b)
	p.queue(b, g, inTurns)

	began, cpu := time.Now(), g.metric(b, cpuSeconds)
	resume()
	other := start(b, bench.Plan{URL: g.APIURL, Key: "shop-secret", Model: "other", Rate: 50, Duration: time.Second, PromptBytes: 1024})
	await(b, "jobs sent", provider.count, p.jobs)
	b.ReportMetric(time.Since(began).Seconds(), "s")
	b.ReportMetric((g.metric(b, cpuSeconds)-cpu)*1e6/float64(p.jobs), "cpu-µs/job")
	b.ReportMetric(whole(b, other.Wait()).Latency.P95, "other-p95-ms")
}

// BenchmarkSmallMachine runs 300 streams of 400 KB beside 20,000 queued jobs of 50 KB, kills the process, and
// runs them again while the backlog drains. GOMEMLIMIT is what Sluice takes for itself in a container of 512 MB.
func BenchmarkSmallMachine(b *testing.B) {
	p := pile{50 << 10, scaled(20_000), 200}
	batch := startCountingProvider(b)
	slow := proc.Simulate(b, "--tokens", "50", "--token-interval", "80ms").URL
	policy := fmt.Sprintf("providers: {simulated: {url: %q}, slow: {url: %q}}\nmodels:\n  simulated: {provider: simulated}\n  slow: {provider: slow}", batch.url, slow)
	g := startWith(b, policy+twoKeys, proc.Env{"GOMEMLIMIT": "409MiB"})
	streams := bench.Plan{URL: g.APIURL, Key: "shop-secret", Model: "slow", Connections: scaled(300), Calls: scaled(300), PromptBytes: 400 << 10, Stream: true}
	resume := g.pause(b)
	p.queue(b, g, userAfterUser)
	send(b, streams)
	b.ReportMetric(g.peakResident()/megabyte, "peak-MB")

	g.Kill()
	g.Restart()
	g.awaitWorkers(b, 1)
	defer g.profile(b, "")()
	var running sync.WaitGroup
	running.Go(func() { send(b, streams) })
	resume()
	jobs := p.jobs / p.users * p.users
	await(b, "jobs succeeded", func() int { return int(g.metric(b, `sluice_jobs_total{status="succeeded"}`)) }, jobs+streams.Calls)
	running.Wait()
	b.ReportMetric(g.peakResident()/megabyte, "peak-after-restart-MB")
}
