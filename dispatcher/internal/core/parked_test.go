package core

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

func TestAsyncJobsWaitOutASlipInThePolicy(t *testing.T) {
	const sound = "models: {a: {provider: p, rpm: 60, price: 100, max_output: 100}, b: {provider: p, price: 1, max_output: 1}}\nbudget: {daily: 10}"
	slips := map[status.ParkCause]struct {
		name   string
		change func(*policy.Policy)
	}{
		status.ModelMissing:     {"a", func(p *policy.Policy) { delete(p.Models, "a") }},
		status.KeyMissing:       {"k", func(p *policy.Policy) { delete(p.Keys, "k") }},
		status.TokenLimitTooLow: {"a", func(p *policy.Policy) { p.Models["a"].TPM = 9 }},
		status.CostUnbounded:    {"a", func(p *policy.Policy) { p.Models["a"].Price = nil }},
		status.BudgetTooLow:     {"the system's daily budget", func(p *policy.Policy) { p.Budget.Daily = cent }},
	}
	for cause, slip := range slips {
		for _, restarted := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, restarted %v", cause, restarted), func(t *testing.T) {
				mistaken := withKeys(mustPolicy(t, sound), "k", "free")
				slip.change(mistaken)
				s := newSim(t, withKeys(mustPolicy(t, sound), "k", "free"))
				if restarted {
					s = newSim(t, mistaken)
				}
				for i := range 20 {
					job := async(chat("k", "u", "a"))
					job.ID = fmt.Sprint("job", i)
					s.specs[job.ID] = job
					s.Add(s.time(), job, uint64(i+1), time.Minute)
				}
				s.SetPolicy(s.time(), mistaken)
				s.run(time.Hour)
				want(t, "calls", len(s.sent), 0)
				want(t, "status", fmt.Sprint(s.Status(s.time()).Parked), fmt.Sprint([]status.Parked{{Cause: cause, Name: slip.name, Jobs: 20}}))
				want(t, "eta", s.Progress(s.time(), "job3").ETA, unknown)

				s.SetPolicy(s.time(), withKeys(mustPolicy(t, sound), "k", "free"))
				s.run(time.Minute)
				want(t, "answered", s.count(answered), 20)
				want(t, "the first", s.sent[0].Job, "job0")
				want(t, "ended", len(s.ended), 0)
				s.at += time.Hour
				s.wantEmpty()
			})
		}
	}
}

func TestAParkedJobEndsAtItsMaxWaitWithTheCause(t *testing.T) {
	s := newSim(t, mustPolicy(t, oneModel))
	s.add(1, async(chat("", "u", "gone")))
	s.run(25 * time.Hour)
	want(t, "time", s.wantEnd(apierror.ModelNotFound, `"gone"`).at, 24*time.Hour)
}

func TestParkedJobsWakeWhenTheirOwnBudgetHasRoom(t *testing.T) {
	p := withKeys(mustPolicy(t, pricedModel), "first", "free", "second", "free")
	p.Keys["first"].DailyBudget, p.Keys["second"].DailyBudget = 2*cent, 2*cent
	s := newSim(t, p)
	s.add(3, async(chat("first", "one", "a")))
	s.add(3, async(chat("second", "two", "a")))
	s.run(time.Hour)
	want(t, "calls", len(s.sent), 2)

	corrected := work.Owner{Key: "second", User: "two"}
	s.budgetView.add(corrected, -2*cent, 0)
	s.MoneyChanged(s.time(), corrected)
	s.run(0)
	want(t, "calls of the corrected key", s.count(from("two")), 2)
	want(t, "calls of the other", s.count(from("one")), 1)
}

func TestACallThatFitsNeverWaitsForAnotherKeysHolds(t *testing.T) {
	s := newSim(t, mustPolicy(t, "models: {a: {provider: p, price: 10, max_output: 100}}\nbudget: {daily: 50}"))
	s.provider = func(call sent) attempt.Outcome {
		if isCustomer(call) {
			return answerIn(sec)(call)
		}
		s.after(30*sec, func() { s.add(1, call.job) })
		return attempt.Outcome{Verdict: attempt.Answered, Took: 30 * sec, Usage: work.Usage{Input: 1000}}
	}
	for i := range 60 {
		agent := chat("agents", fmt.Sprint("agent", i), "a")
		agent.Size.InputMax = 168_000
		s.add(1, agent)
	}
	s.every(500*ms, 600, func(int) { s.add(1, chat("shop", "customer", "a")) })
	s.run(5 * time.Minute)
	want(t, "small calls", s.count(isCustomer), 600)
	want(t, "their longest wait", waitPercentile(s.where(isCustomer), 100), 0)
	wantBetween(t, "the agents' longest wait", waitPercentile(s.sent, 100), sec, 90*sec)
}

func TestALargeHoldIsNotStarvedByAnotherKeysSmallOnes(t *testing.T) {
	s := newSim(t, mustPolicy(t, pricedModel+"budget: {daily: 1}"))
	s.provider = func(sent) attempt.Outcome { return attempt.Outcome{Verdict: attempt.Answered, Took: 5 * sec} }
	s.every(125*ms, 800, func(i int) { s.add(1, chat("shop", fmt.Sprint("customer", i), "a")) }) // these hold $0.80
	s.run(6 * sec)
	large := chat("agents", "large", "a")
	large.Size.InputMax = 4900
	s.add(1, large)
	s.run(time.Minute)
	wantBetween(t, "the large call's wait", s.where(from("large"))[0].Waited, reserveAfter, reserveAfter+5*sec)
}

func TestAJobThatWasRunningDuringASlipWaitsItOutToo(t *testing.T) {
	for name, slip := range map[string]string{"budget": pricedModel + "budget: {daily: 0.01}", "tpm": "models: {a: {provider: p, tpm: 9}}"} {
		s := newSim(t, mustPolicy(t, pricedModel))
		failure := blamed(attempt.Server)
		failure.Took = 20 * sec
		s.script(failure)
		s.add(1, async(chat("", "u", "a")))
		s.run(10 * sec)
		s.SetPolicy(s.time(), mustPolicy(t, slip))
		s.run(time.Hour)
		s.SetPolicy(s.time(), mustPolicy(t, pricedModel))
		s.run(time.Minute)
		want(t, "answered after a slip in "+name, s.count(answered), 1)
	}
}

func TestAModelThatComesBackStillCountsItsRunningAttempts(t *testing.T) {
	const limited = `models: {a: {provider: p, concurrency: 2}}`
	s := newSim(t, mustPolicy(t, limited))
	s.provider = answerIn(time.Minute)
	s.add(5, async(chat("", "u", "a")))
	for _, text := range []string{`models: {b: {provider: q}}`, limited} {
		s.run(3 * sec)
		s.SetPolicy(s.time(), mustPolicy(t, text))
	}
	s.run(3 * sec)
	want(t, "calls", len(s.sent), 2)
}
