package core

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// A call of chat's size costs $0.02 on a, and $0.002 on b.
const (
	pricedModel = "models: {a: {provider: p, price: 100, max_output: 100}}\n"
	pricedChain = "models: {a: {provider: p, price: 100, max_output: 100, fallback: [b]}, b: {provider: p, price: 10, max_output: 100}}\n"
	cent        = policy.Dollar / 100
)

func TestABudgetThatFitsFiftyCalls(t *testing.T) {
	for scope, limit := range map[string]func(*policy.Policy){
		"system's": func(p *policy.Policy) { p.Budget.Daily = policy.Dollar },
		`key "k"`:  func(p *policy.Policy) { p.Keys["k"].DailyBudget = policy.Dollar },
		"user's":   func(p *policy.Policy) { p.Tiers["free"].DailyBudget = policy.Dollar },
	} {
		t.Run(scope, func(t *testing.T) {
			p := withKeys(mustPolicy(t, pricedModel), "k", "free")
			limit(p)
			s := newSim(t, p)
			s.add(200, chat("k", "u", "a"))
			s.run(99 * ms)
			want(t, "refused while the money is only held", len(s.ended), 0)
			s.run(ms)
			want(t, "calls", len(s.sent), 50)
			want(t, "hold", s.sent[0].Hold, 2*cent)
			want(t, "refused", len(s.ended), 150)
			s.ended = s.ended[149:]
			end := s.wantEnd(apierror.BudgetExceeded, scope, "2030-01-02T00:00:00Z")
			want(t, "retry after", end.Problem.RetryAfter, 12*time.Hour-100*ms)
		})
	}
}

func TestNothingIsHeldWithoutABudget(t *testing.T) {
	s := newSim(t, mustPolicy(t, pricedModel))
	s.add(1, chat("", "u", "a"))
	s.run(0)
	want(t, "hold", s.sent[0].Hold, 0)
}

func TestAsyncJobsWaitForMoney(t *testing.T) {
	s := newSim(t, mustPolicy(t, pricedModel+"budget: {daily: 0.1}"))
	s.add(20, async(chat("", "u", "a")))
	huge := async(chat("", "other", "a"))
	huge.Size.InputMax = 1000
	s.add(1, huge)
	s.run(time.Hour)
	s.wantEnd(apierror.BudgetExceeded, "more than")
	want(t, "calls today", len(s.sent), 5)
	want(t, "eta", s.Progress(s.time(), "job5").ETA, 11*time.Hour)

	s.SetPolicy(s.time(), mustPolicy(t, pricedModel+"budget: {daily: 0.14}"))
	s.run(time.Hour)
	want(t, "calls once the budget is raised", len(s.sent), 7)
	s.run(10*time.Hour + sec)
	want(t, "calls after midnight", len(s.sent), 14)
	want(t, "the first of them", s.sent[7].at, 12*time.Hour)

	s.run(12 * time.Hour)
	want(t, "ends", len(s.ended), 7)
	want(t, "their code", s.ended[6].Problem.Code, apierror.BudgetExceeded)
}

func TestTheCheapestModelGoesFirstWhenMoneyRunsLow(t *testing.T) {
	for policy, models := range map[string]string{
		"budget: {daily: 0.1, degrade_at: 0.5}": "a a a b b b",
		"budget: {daily: 0.09, degrade_at: 1}":  "a a a a b b",
	} {
		s := newSim(t, mustPolicy(t, pricedChain+policy))
		s.every(sec, 6, func(int) { s.add(1, chat("", "u", "a")) })
		s.run(time.Minute)
		want(t, policy, s.models(), models)
	}
}

func TestHeldMoneyBlocksOnlyThoseWhoDrawOnIt(t *testing.T) {
	p := withKeys(mustPolicy(t, pricedModel), "tight", "free", "loose", "free")
	p.Keys["tight"].DailyBudget = 2 * cent
	s := newSim(t, p)
	s.provider = answerIn(time.Minute)
	for i := range 100 {
		s.add(1, chat("tight", fmt.Sprint(i), "a"))
	}
	s.add(10, chat("loose", "other", "a"))
	s.run(0)
	want(t, "calls", len(s.sent), 11)
}

func TestSmallHoldsPassALargeOneButDoNotStarveIt(t *testing.T) {
	s := newSim(t, mustPolicy(t, pricedModel+"budget: {daily: 1}"))
	s.provider = func(sent) attempt.Outcome {
		return attempt.Outcome{Verdict: attempt.Answered, Took: sec, Usage: work.Usage{Output: 1}}
	}
	s.every(100*ms, 300, func(i int) { s.add(1, chat("", fmt.Sprint("customer", i), "a")) })
	s.run(2 * sec)
	large := chat("", "large", "a")
	large.Size.InputMax = 9000
	s.add(1, large)
	s.run(9 * sec)
	want(t, "others' longest wait at first", waitPercentile(s.sent, 100), 0)
	s.run(3 * sec)
	want(t, "large calls", s.count(from("large")), 1)
	s.run(time.Minute)
	want(t, "answered", s.count(answered), 301)
}

func TestABudgetRefusesAModelWithoutAPrice(t *testing.T) {
	p := withKeys(mustPolicy(t, "models: {a: {provider: p}}"), "created", "free")
	p.Keys["created"].DailyBudget = policy.Dollar
	s := newSim(t, p)
	s.add(1, chat("created", "u", "a"))
	counting := chat("created", "u", "a")
	counting.Size = work.Size{}
	free := s.add(1, counting)
	s.run(0)
	s.wantEnd(apierror.ModelNotAllowed, "price")
	want(t, "the call that is not billed", s.sent[0].Job, free)
}

func TestASpentBudgetIsReportedOnceForManyJobs(t *testing.T) {
	s := newSim(t, mustPolicy(t, pricedModel+"budget: {daily: 0.03}"))
	s.add(1, chat("", "u", "a"))
	s.run(time.Second)
	for i := range 3 {
		job := async(chat("", "u", "a"))
		job.ID = fmt.Sprint("late", i)
		s.Add(s.time(), job, uint64(10+i), 0)
	}
	shortfalls := s.Dispatch(s.time()).Shortfalls
	want(t, "shortfalls", len(shortfalls), 1)
	want(t, "scope", shortfalls[0].Scope, budget.System)
}
