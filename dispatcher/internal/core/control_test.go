package core

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

func TestANewPolicyAppliesToQueuedJobs(t *testing.T) {
	s := newSim(t, mustPolicy(t, `models: {a: {provider: p, rpm: 1}, b: {provider: p, rpm: 1}}`))
	s.add(11, chat("", "u", "a"))
	s.add(2, chat("", "u", "b"))
	s.run(0)
	s.SetPolicy(s.time(), mustPolicy(t, `models: {a: {provider: q, rpm: 600}}`))
	s.run(sec)
	want(t, "calls to a", s.count(to("a")), 11)
	s.wantEnd(apierror.ModelNotFound, `"b"`)
}

func TestPauses(t *testing.T) {
	s := newSim(t, mustPolicy(t, twoModels))
	s.SetPauses(s.time(), []work.Selector{{Model: "a"}, {Key: "stopped"}, {Key: "k", User: "bot"}})
	s.add(3, chat("stopped", "x", "a"))
	s.add(2, chat("k", "bot", "a"))
	s.add(1, chat("k", "customer", "a"))
	s.run(time.Minute)
	want(t, "models", s.models(), "b")
	want(t, "eta", s.Progress(s.time(), "job0").ETA, unknown)

	want(t, "cancelled", len(s.CancelQueued(s.time(), status.Cancel{Selector: work.Selector{Key: "k", User: "bot"}})), 2)
	s.SetPauses(s.time(), []work.Selector{{Model: "b"}})
	s.run(sec)
	want(t, "models", s.models(), "b a a a")
	s.ended = s.ended[1:]
	s.wantEnd(apierror.JobCancelled)
}

func TestARemovedJobKeepsItsSlotUntilReported(t *testing.T) {
	s := newSim(t, mustPolicy(t, `models: {a: {provider: p}}`))
	s.SetSlots(1)
	s.script(attempt.Outcome{Verdict: attempt.Interrupted, Took: sec})
	s.add(3, chat("", "u", "a"))
	s.run(0)
	s.Remove(s.time(), "job0")
	s.Remove(s.time(), "job1")
	s.run(time.Minute)
	want(t, "calls", len(s.sent), 2)
	want(t, "second job", s.sent[1].Job, "job2")
	want(t, "its time", s.sent[1].at, sec)
}

func TestANewLeaderStartsFromTheLastStatus(t *testing.T) {
	s := newSim(t, mustPolicy(t, `models:
  paced: {provider: p, rpm: 60, burst: 10}
  open: {provider: p}
  throttled: {provider: p, rpm: 600}
  indebted: {provider: p, tpm: 12000}`))
	s.BeginTerm(s.time(), 2, false, []status.Model{
		{Name: "open", Breaker: status.Open, OpenFor: 7 * sec},
		{Name: "throttled", Breaker: status.Closed, ThrottledFor: 3 * sec, RPM: 60},
		{Name: "indebted", TokenDebt: 4 * sec},
		{Name: "gone"},
	})
	starts := map[string]time.Duration{"paced": sec, "open": 7 * sec, "throttled": 3 * sec, "indebted": 5 * sec}
	for model := range starts {
		s.add(2, chat("", "u", model))
	}
	s.run(time.Minute)
	for model, start := range starts {
		want(t, model, s.where(to(model))[0].at, start)
	}
	want(t, "the second paced call", s.where(to("paced"))[1].at, 2*sec)
	want(t, "the second throttled call", s.where(to("throttled"))[1].at, 4*sec)
	want(t, "epoch", s.sent[0].Attempt.Epoch, 2)
}

func TestAdoptedCallsAreNotRepeated(t *testing.T) {
	s := newSim(t, mustPolicy(t, `models: {a: {provider: p, concurrency: 2}}`))
	s.provider = answerIn(time.Minute)
	s.add(3, chat("", "u", "a"))
	s.run(sec)
	running := attempt.Running{Attempt: s.sent[1].Attempt, Job: "job1"}
	s.BeginTerm(s.time(), 2, false, nil)
	want(t, "adopted", s.Adopt(s.time(), running), true)
	want(t, "adopted again", s.Adopt(s.time(), running), true)
	want(t, "another attempt", s.Adopt(s.time(), attempt.Running{Attempt: attempt.ID{N: 9}, Job: "job1"}), false)
	want(t, "an unknown job", s.Adopt(s.time(), attempt.Running{Job: "nobody"}), false)
	s.run(time.Hour)
	want(t, "calls", len(s.sent), 4)
	want(t, "the call that no worker had", s.sent[2].Job, "job0")
	want(t, "the last call", s.sent[3].at, time.Minute)
}

func TestStatusAndProgress(t *testing.T) {
	s := newSim(t, mustPolicy(t, `models: {a: {provider: p, rpm: 60}, idle: {provider: q}}`))
	s.provider = answerIn(1500 * ms)
	last := s.add(20, chat("k", "heavy", "a"))
	s.run(2 * sec)
	light := s.add(1, chat("k", "light", "a"))

	want(t, "running", s.Progress(s.time(), "job2"), status.JobProgress{Status: work.Running})
	want(t, "finished", s.Progress(s.time(), "job0"), status.JobProgress{})
	want(t, "newcomer", s.Progress(s.time(), light), status.JobProgress{Status: work.Queued, Position: 1, ETA: sec})
	want(t, "last", s.Progress(s.time(), last), status.JobProgress{Status: work.Queued, Position: 18, ETA: 18 * sec})

	report := s.Status(s.time())
	want(t, "load", fmt.Sprint(report.Load), fmt.Sprint(status.QueueCounts{
		Jobs: 20, Keys: map[string]status.KeyCounts{"k": {Jobs: 20, Users: 2}},
		Heaviest: []status.OwnerCount{{Owner: work.Owner{Key: "k", User: "heavy"}, Jobs: 19}, {Owner: work.Owner{Key: "k", User: "light"}, Jobs: 1}},
	}))
	want(t, "counts", [2]int{report.Queued, report.Running}, [2]int{18, 2})
	want(t, "oldest wait", report.OldestWait, 2*sec)
	want(t, "drain time", report.DrainTime, 19*sec)
	want(t, "a", report.Models[0], status.Model{
		Name: "a", Provider: "p", Queued: 18, Running: 2, Breaker: status.Closed, RPM: 60,
		Successes: 1, MeanLatency: 1500 * ms, P95Latency: 1500 * ms,
	})
	want(t, "idle", report.Models[1], status.Model{Name: "idle", Provider: "q", Breaker: status.Closed})
	s.SetSlots(0)
	want(t, "drain time without workers", s.Status(s.time()).DrainTime, unknown)
}

func TestNamesUnderTheWildcardAreBoundedAndFailApart(t *testing.T) {
	s := newSim(t, mustPolicy(t, "models: {\"*\": {provider: p, rpm: 6000}}\nbreaker: {failures: 1}"))
	s.script(fail(attempt.ModelUnusable, 404, "no such model"))
	for i := range 300 {
		s.add(1, chat("", "u", fmt.Sprint("name", i)))
	}
	want(t, "targets", len(s.Status(s.time()).Models), maxWildcardModels+1)
	s.run(3 * sec)
	want(t, "answered", s.count(func(call sent) bool { return answered(call) && call.Model == call.job.Model }), 299)
	s.run(time.Hour)
	want(t, "targets later", len(s.Status(s.time()).Models), 1)
}

func TestNothingPilesUpInAStandby(t *testing.T) {
	s := newSim(t, mustPolicy(t, `models: {"*": {provider: p, rpm: 1, tpm: 1000}}`))
	for i := range 2000 {
		job := chat(fmt.Sprint("key", i), fmt.Sprint("user", i), fmt.Sprint("name", i))
		job.Size.Input = int64(i)
		s.at += sec
		s.Remove(s.time(), s.add(1, job))
	}
	s.at += time.Hour
	s.wantEmpty()
}

// wantEmpty checks that no trace of a job is left.
func (s *sim) wantEmpty() {
	s.t.Helper()
	s.advance(s.time())
	left := []int{
		s.jobs.Len(), s.running.Len(), s.timers.Len(), s.counts.users.Len(), s.counts.keys.Len(), s.counts.cohorts.Len(),
		s.counts.waiting, s.workerSlots.running, s.wildcardModels, len(s.activeQueues), len(s.holdWaits),
	}
	for _, r := range s.queues {
		left = append(left, len(r.targets))
	}
	want(s.t, "left over", fmt.Sprint(left), "[0 0 0 0 0 0 0 0 0 0 0]")
}
