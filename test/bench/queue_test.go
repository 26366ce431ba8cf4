package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/bench"
	"github.com/sluice/sluice/pkg/simulator"
	"github.com/sluice/sluice/test/proc"
)

const megabyte = 1 << 20

// backlog queues async jobs as fast as they are admitted.
func backlog(jobs, users int) bench.Plan {
	return bench.Plan{Connections: 64, Calls: jobs, Users: users, PromptBytes: 1024, Async: true}
}

// BenchmarkShop ramps from 50 to 1,800 async jobs a second over three minutes, drained at 100 a second.
// The rest would take half an hour at that pace, so the limit is then lifted to see whether any was lost.
func BenchmarkShop(b *testing.B) {
	provider := startRecordingProvider(b, simulator.Config{})
	g := startGateway(b, policyFor(provider.url, "rpm: 6000", ""))
	run := start(b, bench.Plan{URL: g.APIURL, Rate: 50, RampTo: 1800, Duration: scaled(3 * time.Minute), Users: 5000, PromptBytes: 1024, Async: true})
	report := whole(b, run.Wait())
	paced := provider.take()
	b.ReportMetric(float64(report.Succeeded), "accepted")
	b.ReportMetric(float64(report.Calls-report.Succeeded), "refused")
	b.ReportMetric(report.Latency.P50, "p50-ms")
	b.ReportMetric(report.Latency.P99, "p99-ms")
	b.ReportMetric(report.Latency.Max, "max-ms")
	b.ReportMetric(rpm(6000).percentUsed(paced[len(paced)/10:]), "%used") // once more comes in than may go out

	g.setPolicy(b, policyFor(provider.url, "", ""))
	defer g.profile(b, "")()
	succeeded := func() int { return int(g.metric(b, `sluice_jobs_total{status="succeeded"}`)) }
	finished := reach(succeeded, report.Succeeded)
	arrivals, reached := slices.Concat(paced, provider.take()), map[int]bool{}
	for _, a := range arrivals {
		reached[a.call] = true
	}
	lost := report.Succeeded - min(finished, len(reached))
	b.ReportMetric(float64(lost), "lost")
	b.ReportMetric(float64(len(arrivals)-len(reached)), "repeated")
	if lost > 0 {
		b.Errorf("of %d jobs, %d reached the provider and %d succeeded", report.Succeeded, len(reached), finished)
	}
}

// BenchmarkBacklog queues the jobs of 100,000 users, kills the process, starts it again and drains some.
// Costs are the process's CPU time, NATS included, with the queue near its full depth.
func BenchmarkBacklog(b *testing.B) {
	var shallow costs
	b.Run("100k", func(b *testing.B) { shallow = measureBacklog(b, scaled(100_000)) })
	b.Run("1M", func(b *testing.B) {
		if deep := measureBacklog(b, scaled(1_000_000)); shallow != (costs{}) {
			b.ReportMetric(deep.admit/shallow.admit, "admit/100k")
			b.ReportMetric(deep.dispatch/shallow.dispatch, "dispatch/100k")
		}
	})
}

// costs are microseconds of CPU for each job.
type costs struct{ admit, dispatch float64 }

func measureBacklog(b *testing.B, jobs int) (c costs) {
	const largeQueue = "queue: {max_jobs: 2000000, max_wait_async: 30d}"
	sample := jobs / 4 // a share, so that the garbage collector's longer cycles in a larger heap are caught
	provider := startRecordingProvider(b, simulator.Config{})
	g := startGateway(b, policyFor(provider.url, "rpm: 600", largeQueue)) // a trickle, to show when it drains again

	run := start(b, to(g.APIURL, backlog(jobs, scaled(100_000))))
	ended := func() int { p := run.Progress(); return p.Succeeded + p.Failed }
	await(b, "jobs admitted", ended, jobs-sample)
	c.admit = g.costOfEach(b, "admit", ended, jobs)
	b.ReportMetric(whole(b, run.Wait()).PerSecond, "admitted/s")
	b.ReportMetric(c.admit, "admit-cpu-µs")
	b.ReportMetric(g.peakResident()/megabyte, "peak-MB")
	b.ReportMetric(g.diskBytes(b)/megabyte, "store-MB")

	g.Kill()
	began, before := time.Now(), provider.received()
	g.Restart()
	await(b, "calls after the restart", provider.received, before+2) // one may have been on its way
	b.ReportMetric(time.Since(began).Seconds(), "restart-s")

	g.setPolicy(b, policyFor(provider.url, "", largeQueue))
	await(b, "calls without a limit", provider.received, provider.received()+scaled(2000))
	c.dispatch = g.costOfEach(b, "dispatch", provider.received, provider.received()+min(sample, scaled(100_000)))
	b.ReportMetric(c.dispatch, "dispatch-cpu-µs")
	b.ReportMetric(g.peakResident()/megabyte, "peak-after-restart-MB")
	return c
}

// costOfEach waits for a count to reach its goal, and returns the microseconds of CPU that each step of it took.
func (g *gateway) costOfEach(b *testing.B, phase string, count func() int, goal int) float64 {
	defer g.profile(b, phase)()
	cpu, from := g.metric(b, cpuSeconds), count()
	await(b, phase, count, goal)
	return (g.metric(b, cpuSeconds) - cpu) * 1e6 / float64(count()-from)
}

// BenchmarkDispatcher gives the dispatcher a process of its own, and counts all the CPU time that it takes
// to read a backlog in and drain it. The ceiling is the rate at which that would fill one core.
func BenchmarkDispatcher(b *testing.B) {
	jobs := scaled(50_000)
	provider := startRecordingProvider(b, simulator.Config{})
	hub := startWith(b, policyFor(provider.url, "", ""), proc.Env{"SLUICE_ROLES": "ingress,worker"})
	send(b, to(hub.APIURL, backlog(jobs, 5000)))

	began := time.Now()
	dispatcher := hub.join(b, "dispatcher")
	defer dispatcher.profile(b, "")()
	await(b, "jobs answered", provider.answered, jobs)
	cpu := dispatcher.metric(b, cpuSeconds)
	b.ReportMetric(float64(jobs)/time.Since(began).Seconds(), "drained/s")
	b.ReportMetric(cpu*1e6/float64(jobs), "cpu-µs/job")
	b.ReportMetric(float64(jobs)/cpu, "ceiling-jobs/s")
}

// BenchmarkRounds sends five rounds of 100,000 calls from new users, a third of whom hang up.
// A finished job's record lasts five minutes, so the rounds are paced for the last two to end after that.
// With -scale they end sooner, and the store cannot level off.
func BenchmarkRounds(b *testing.B) {
	const rate = 100_000.0 / 80
	g := startGateway(b, policyFor(proc.Simulate(b, "--latency", providerLatency.String()).URL, "", ""))
	users := func(name string, calls int, rate float64) bench.Plan {
		return bench.Plan{URL: g.APIURL, Rate: rate, Calls: calls, Users: calls, UserPrefix: name, PromptBytes: 1024}
	}
	for round := 1; round <= 5; round++ {
		b.Run(fmt.Sprint(round), func(b *testing.B) {
			cancelled := func() float64 { return g.metric(b, `sluice_jobs_total{status="cancelled"}`) }
			before := cancelled()
			impatient := users(fmt.Sprint("impatient", round), scaled(33_333), rate/3)
			impatient.Timeout = providerLatency / 2
			hangUps := start(b, impatient)
			send(b, users(fmt.Sprint("patient", round), scaled(66_667), rate*2/3))
			hangUps.Wait()
			time.Sleep(2 * time.Second) // for the last cancellations, and the connections' goroutines

			b.ReportMetric(0, "ns/op")
			b.ReportMetric(cancelled()-before, "cancelled")
			b.ReportMetric(g.liveHeap(b)/megabyte, "heap-MB")
			b.ReportMetric(g.metric(b, "process_resident_memory_bytes")/megabyte, "resident-MB")
			b.ReportMetric(g.metric(b, "go_goroutines"), "goroutines")
			b.ReportMetric(g.metric(b, "process_open_fds"), "open-files") // an idle connection to the provider has two goroutines
			b.ReportMetric(g.diskBytes(b)/megabyte, "store-MB")
			b.ReportMetric(float64(g.streams(b).messages), "stored-messages")
			g.saveHeap(b, "")
		})
	}
}
