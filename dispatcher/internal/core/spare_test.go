package core

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

func TestBackgroundWorkTakesNothingThatOrdinaryJobsWant(t *testing.T) {
	const providers = "providers: {q: {url: 'http://q.test/v1'}, p: {url: 'http://p.test/v1', "
	for name, text := range map[string]string{
		"a model's rpm":          "models: {m: {provider: p, rpm: 600}, b: {provider: q, fallback: [m]}}",
		"a provider's rpm":       providers + "rpm: 600}}\nmodels: {m: {provider: p}, b: {provider: p}}",
		"turns between turns":    providers + "rpm: 600}}\nmodels: {m: {provider: p, rpm: 400}, b: {provider: p}}",
		"a provider's tpm":       providers + "tpm: 12000}}\nmodels: {m: {provider: p}, b: {provider: p}}",
		"a provider's slots":     providers + "concurrency: 4}}\nmodels: {m: {provider: p}, b: {provider: p}}",
		"a pool's members":       "models: {m: {pool: [{provider: p, rpm: 300}, {provider: q, concurrency: 2}]}, b: {provider: q, fallback: [m]}}",
		"a pool's shared limits": "models: {m: {provider: [p, q], tpm: 60000}, b: {provider: q, fallback: [m]}}",
	} {
		t.Run(name, func(t *testing.T) {
			calls := func(lines int) int {
				s := newSim(t, mustPolicy(t, text))
				if len(s.policy.Model("b").Fallback) > 0 {
					s.SetPauses(s.time(), []work.Selector{{Model: "b"}})
				}
				small := background(chat("night", "night", "b"))
				small.Size.Input, small.Size.Output = 5, 5
				s.add(lines, small)
				s.run(5 * sec)
				if lines > 0 && len(s.sent) == 0 {
					t.Error("the background jobs did not start")
				}
				s.add(5000, async(chat("shop", "ann", "m")))
				s.run(time.Minute)
				return s.count(from("ann"))
			}
			alone := calls(0)
			wantBetween(t, "ordinary calls", calls(20_000), alone-3, alone+3)
		})
	}
}

func TestBackgroundWorkLeavesHeadroom(t *testing.T) {
	for slots, lent := range map[int]int{1: 1, 2: 1, 8: 7, 20: 18, 100: 90} {
		s := newSim(t, mustPolicy(t, "models: {m: {provider: p}}"))
		s.SetSlots(slots)
		s.provider = answerIn(time.Hour)
		s.add(200, background(chat("k", "u", "m")))
		s.run(time.Minute)
		want(t, "the workers' slots that are lent", len(s.sent), lent)
		s.add(200, chat("k", "u", "m"))
		s.run(0)
		want(t, "slots in use once its own user calls", len(s.sent), slots)
	}

	s := newSim(t, mustPolicy(t, "models: {m: {provider: p, rpm: 60, burst: 20}}"))
	s.add(200, background(chat("night", "night", "m")))
	s.run(time.Minute)
	s.add(50, chat("shop", "ann", "m"))
	s.run(0)
	wantBetween(t, "the burst that is left", s.count(from("ann")), 17, 20)
}

func TestBackgroundWorkSpreadsOverAPoolsBestRank(t *testing.T) {
	s := newSim(t, mustPolicy(t, "models: {m: {pool: [{provider: p, rpm: 600}, {provider: q, tpm: 120000}]}}"))
	s.add(5000, background(chat("k", "u", "m")))
	s.run(time.Minute)
	wantBetween(t, "calls", len(s.sent), 1180, 1210)

	s = newSim(t, mustPolicy(t, "models: {m: {pool: [{provider: p, rpm: 600}, {provider: q, rank: 2}]}}"))
	s.add(100, background(chat("k", "u", "m")))
	s.run(time.Minute)
	want(t, "calls to the first rank", s.count(func(call sent) bool { return call.Spec.Provider.Name == "p" }), 100)
}

func TestBackgroundJobsTakeFairTurnsThatCostNoOrdinaryShare(t *testing.T) {
	s := newSim(t, withKeys(mustPolicy(t, "providers: {p: {url: 'http://p.test/v1', rpm: 600}}\nmodels: {m: {provider: p}, n: {provider: p}}"),
		"big", "pro", "small", "standard"))
	s.add(5000, background(chat("small", "small", "m")))
	s.add(5000, background(chat("small", "small", "n")))
	s.add(5000, background(chat("big", "big", "m")))
	s.run(40 * sec)
	wantBetween(t, "turns at a weight of 3", s.count(from("big")), 295, 305)

	s.sent = nil
	s.add(500, async(chat("big", "big", "m")))
	s.add(500, async(chat("other", "other", "n")))
	s.run(8 * sec)
	wantBetween(t, "its ordinary turns afterwards", s.count(from("big")), 58, 62)
}

func TestAWaitingCallGoesBeforeItsUsersAsyncJobs(t *testing.T) {
	for _, model := range []string{"m", "n"} {
		s := newSim(t, mustPolicy(t, "providers: {p: {url: 'http://p.test/v1', rpm: 60}}\nmodels: {m: {provider: p}, n: {provider: p}}"))
		s.add(1000, async(chat("k", "u", "m")))
		s.run(1500 * ms)
		call := chat("k", "u", model)
		call.MaxWait = 5 * sec
		id := s.add(1, call)
		want(t, "its position", s.Progress(s.time(), id).Position, 1)
		s.run(sec)
		want(t, "refusals", len(s.ended), 0)
		want(t, "the next to leave", s.sent[2].Job, id)
	}
}

func TestBackgroundWorkMakesNobodyLookLate(t *testing.T) {
	s := newSim(t, mustPolicy(t, "models: {m: {provider: p, rpm: 60, fallback: [n], fallback_after: 2s}, n: {provider: q}}"))
	waiting := chat("k", "u", "m")
	waiting.Background = true
	s.add(100, waiting)
	s.add(1000, background(chat("k", "u", "m")))
	s.run(time.Minute)
	report := s.Status(s.time())
	want(t, "oldest wait and drain time", [2]time.Duration{report.OldestWait, report.DrainTime}, [2]time.Duration{})
	want(t, "background jobs", [2]int{report.BackgroundQueued, report.Models[0].BackgroundQueued}, [2]int{report.Queued, report.Queued})
	want(t, "calls to the fallback", s.count(to("n")), 0)
}

func TestBackgroundWorkLeavesATenthOfASharedBudget(t *testing.T) {
	const text = "models: {m: {provider: p, max_output: 100, price: {input: 0, output: 100}}}\ntiers: {night: {priority: background}}\n" // a cent a call
	spent := func(s *sim) float64 {
		return s.budgetView.balances[budget.IDs(&policy.Policy{}, work.Owner{})[6]].Spent.USD()
	}

	s := newSim(t, mustPolicy(t, text+"budget: {daily: 1}"))
	s.add(150, background(chat("k", "u", "m")))
	s.run(time.Hour)
	want(t, "spent by background work", spent(s), 0.9)
	want(t, "parked", s.Status(s.time()).Parked[0].Jobs, 60)
	waiting := chat("k", "u", "m")
	s.add(10, waiting)
	waiting.Background = true
	s.add(1, waiting)
	s.run(time.Hour)
	want(t, "spent in all", spent(s), 1.0)
	if message := s.wantEnd(apierror.BudgetExceeded).Problem.Message; !strings.Contains(message, "kept from background work") {
		t.Errorf("the refusal does not say why: %s", message)
	}
	s.run(12 * time.Hour)
	want(t, "calls by the next day", len(s.sent), 160)

	s = newSim(t, withKeys(mustPolicy(t, text), "k", "night"))
	s.policy.Keys["k"].DailyBudget = s.policy.Model("m").Price.Cost(0, 0, 100) * 100
	s.add(150, background(chat("k", "u", "m")))
	s.run(time.Hour)
	want(t, "spent of a budget that is only for background work", spent(s), 1.0)
}

func TestBackgroundWorkEndsOnceUnderRandomEvents(t *testing.T) {
	eachSeed(t, 20, func(t *testing.T, d dice) {
		p := d.policy(t)
		p.Budget.Daily = oneOf(d, 0, 4*policy.Dollar)
		s := newSim(t, p)
		s.SetSlots(12)
		s.provider = d.outcome
		s.every(100*ms, 300, func(int) {
			switch id := fmt.Sprint("job", d.IntN(len(s.specs)+1)); d.IntN(20) {
			case 0:
				s.Remove(s.time(), id)
			case 1:
				s.SetPauses(s.time(), oneOf(d, nil, []work.Selector{{Model: "a"}}, []work.Selector{{Key: "k0"}}))
			case 2:
				s.SetPolicy(s.time(), oneOf(d, p, withKeys(mustPolicy(t, "models: {c: {provider: q}}"), "k0", "free")))
			case 3, 4, 5:
				s.Progress(s.time(), id)
				s.Status(s.time())
			default:
				job := d.job()
				if d.IntN(3) > 0 {
					job.Background, job.FinishWithin = true, oneOf(d, 0, d.upTo(time.Minute))
				}
				if job.Background && d.IntN(2) == 0 {
					job.Batch, job.Remaining = oneOf(d, "x", "y"), d.IntN(3)*d.IntN(100)
				}
				s.add(1+d.IntN(2), job)
			}
		})
		s.run(time.Hour)
		report, left := s.Status(s.time()), &s.background
		want(t, "jobs", report.Load.Jobs+report.Load.Background+report.Load.Async+report.BackgroundQueued, 0)
		want(t, "what is remembered", left.backlogs.Len()+left.workloads.Len()+left.deadlines.Len()+left.reviews.Len()+left.unsent.Len(), 0)
		want(t, "slots that are lent", s.workerSlots.lending.lent+s.workerSlots.ordinary.backgroundRunning, 0)
	})
}
