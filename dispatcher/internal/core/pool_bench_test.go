package core

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/attempt"
)

// BenchmarkPoolSize is the core's time for one job, from its arrival to its result, where the pool has room.
func BenchmarkPoolSize(b *testing.B) {
	for _, kind := range []string{"new", "known"} {
		for _, members := range []int{2, 64} {
			b.Run(fmt.Sprintf("%s conversations/%d members", kind, members), func(b *testing.B) {
				c, now := newSim(b, poolOf(b, "", slices.Repeat([]string{"rpm: 600000"}, members)...)).Core, noon
				for i := 0; b.Loop(); i++ {
					job := turnOf(i, chat("", "u", "a"))
					if kind == "known" {
						job = turnOf(i%1000, job)
					}
					job.ID, now = strconv.Itoa(i), now.Add(time.Millisecond)
					c.Add(now, job, uint64(i), 0)
					grant := c.Dispatch(now).Grants[0]
					c.Report(now, attempt.Outcome{Attempt: grant.Attempt, Job: grant.Job, Verdict: attempt.Answered, Took: time.Millisecond})
					c.Remove(now, job.ID)
					c.Dispatch(now)
				}
			})
		}
	}
}

// BenchmarkPoolBacklog is the same where the pool takes 640 jobs a second, and 2,000 conversations each keep one waiting.
func BenchmarkPoolBacklog(b *testing.B) {
	for _, limit := range []struct {
		name  string
		joint int
	}{{"rpm", 640 * 60}, {"tpm", 640 * 60 * 200}, {"concurrency", 640}} {
		for _, members := range []int{2, 64} {
			b.Run(fmt.Sprintf("%s/%d members", limit.name, members), func(b *testing.B) {
				s := newSim(b, poolOf(b, "", slices.Repeat([]string{fmt.Sprint(limit.name, ": ", limit.joint/members)}, members)...))
				d := dice{rand.New(rand.NewPCG(1, 0))}
				s.provider = func(call sent) attempt.Outcome { return answerIn(sec/2 + d.upTo(sec))(call) }
				s.settled = func(call sent) { s.add(1, call.job) }
				for i := range 2000 {
					s.add(1, turnOf(i, chat("", fmt.Sprint("u", i), "a")))
				}
				s.run(4 * sec)
				before := len(s.sent)
				for b.Loop() {
					s.run(100 * ms)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(len(s.sent)-before), "ns/op")
			})
		}
	}
}
