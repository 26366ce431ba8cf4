package core

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/work"
)

const benchUsers = 100_000

func benchJob(i int) work.Job {
	job := async(chat("", fmt.Sprint("user", i%benchUsers), "a"))
	job.ID = fmt.Sprintf("job_%026d", i)
	return job
}

func heapBytes() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkSpike queues a spike from 100,000 users and drains it. Dispatching includes the job's Report.
func BenchmarkSpike(b *testing.B) {
	for _, jobs := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(jobs), func(b *testing.B) {
			for b.Loop() {
				c := newSim(b, mustPolicy(b, `models: {a: {provider: p, rpm: 6000}}`)).Core
				empty, now := heapBytes(), noon
				specs := make([]work.Job, jobs)
				for i := range specs {
					specs[i] = benchJob(i)
				}
				start := time.Now()
				for i, spec := range specs {
					now = now.Add(500 * time.Microsecond)
					c.Add(now, spec, uint64(i), 0)
				}
				b.ReportMetric(float64(time.Since(start))/float64(jobs), "ns/add")
				b.ReportMetric((heapBytes()-empty)/float64(jobs), "B/job")

				start = time.Now()
				c.Status(now)
				b.ReportMetric(float64(time.Since(start)), "ns/status")

				start = time.Now()
				for ; c.jobs.Len() > 0; now = now.Add(10 * ms) {
					for _, g := range c.Dispatch(now).Grants {
						c.Report(now, attempt.Outcome{Attempt: g.Attempt, Job: g.Job, Verdict: attempt.Answered, Took: ms})
					}
				}
				b.ReportMetric(float64(time.Since(start))/float64(jobs), "ns/dispatch")
				b.ReportMetric(heapBytes()-empty, "B-left")
				runtime.KeepAlive(c)
			}
		})
	}
}

// BenchmarkBackground drains the background jobs of 1,000 users, of which every second one has a deadline of its own.
func BenchmarkBackground(b *testing.B) {
	for _, jobs := range []int{50_000, 500_000} {
		b.Run(fmt.Sprint(jobs), func(b *testing.B) {
			for b.Loop() {
				c, now := newSim(b, mustPolicy(b, `models: {a: {provider: p, rpm: 6000}}`)).Core, noon
				for i := range jobs {
					job := background(benchJob(i))
					job.User, job.FinishWithin = fmt.Sprint("user", i%1000), time.Duration(i%2*i)*10*ms
					c.Add(now, job, uint64(i), 0)
				}
				for ; c.jobs.Len() > 0; now = now.Add(10 * ms) {
					for _, g := range c.Dispatch(now).Grants {
						c.Report(now, attempt.Outcome{Attempt: g.Attempt, Job: g.Job, Verdict: attempt.Answered, Took: ms})
					}
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*jobs), "ns/job")
		})
	}
}

// BenchmarkPassThrough is a job's whole life when nothing is queued.
func BenchmarkPassThrough(b *testing.B) {
	c, job := newSim(b, mustPolicy(b, `models: {a: {provider: p}}`)).Core, benchJob(0)
	for b.Loop() {
		c.Add(noon, job, 1, 0)
		g := c.Dispatch(noon).Grants[0]
		c.Report(noon, attempt.Outcome{Attempt: g.Attempt, Job: g.Job, Verdict: attempt.Answered, Took: ms})
	}
}

// BenchmarkNothingDue is a Dispatch that finds jobs waiting and no room.
func BenchmarkNothingDue(b *testing.B) {
	s := newSim(b, mustPolicy(b, `models: {a: {provider: p, rpm: 1}}`))
	s.add(1000, async(chat("", "u", "a")))
	for b.Loop() {
		s.Dispatch(noon)
	}
}
