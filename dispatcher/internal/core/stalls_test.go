package core

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

func TestPausedJobsAreNoPartOfTheWait(t *testing.T) {
	for _, pauses := range [][]work.Selector{
		{{Key: "shop", User: "bot"}},
		{{Key: "shop"}},
		{{Key: "shop"}, {Key: "shop", User: "bot"}},
		{{Model: "n"}},
		{{Model: "n"}, {Key: "shop"}},
		{{Provider: "q"}},
	} {
		s := newSim(t, mustPolicy(t, "models: {m: {provider: p, rpm: 60, burst: 1}, n: {provider: q, rpm: 60, burst: 1}}"))
		s.SetPauses(s.time(), pauses)
		s.add(47, async(chat("shop", "bot", "n")))
		s.run(sec)
		got := s.Status(s.time())
		want(t, fmt.Sprint(pauses, ": paused, moving and wait"), fmt.Sprint(got.Paused, got.Moving.Jobs, got.DrainTime), "47 0 0s")

		s.add(11, async(chat("app", "ann", "m")))
		s.run(ms)
		got = s.Status(s.time())
		wantBetween(t, "wait beside the paused", got.DrainTime, 9*sec, 11*sec)
		want(t, "moving", fmt.Sprint(got.Moving.Keys["app"].Jobs, got.Moving.Heaviest[0].Jobs, got.Moving.Heaviest[1].Jobs), "10 0 10")
	}
}

func TestBackgroundWorkIsNeitherInLineNorStalled(t *testing.T) {
	for _, deadline := range []time.Duration{8 * time.Hour, time.Minute} { // the second makes it urgent
		s := newSim(t, mustPolicy(t, "models: {m: {provider: p, rpm: 60, burst: 1}}"))
		s.add(11, async(chat("shop", "ann", "m")))
		s.run(ms)
		s.add(500, dueIn(deadline, chat("shop", "ann", "m")))
		s.run(1500 * ms)
		got := s.Status(s.time())
		want(t, "moving in all, of the key and of the user", fmt.Sprint(got.Moving.Jobs, got.Moving.Keys["shop"].Jobs, got.Moving.Heaviest[0].Jobs), "9 9 9")
		wantBetween(t, "wait", got.DrainTime, 8*sec, 10*sec)

		for _, pause := range []work.Selector{{Key: "shop", User: "ann"}, {Key: "shop"}, {Model: "m"}} {
			s.SetPauses(s.time(), []work.Selector{pause})
			got = s.Status(s.time())
			want(t, fmt.Sprint(pause, ": paused and background"), fmt.Sprint(got.Paused, got.BackgroundQueued), "9 500")
		}
	}
}

// aDollarHeld is a model whose calls each hold a dollar, with dollarJob.
const aDollarHeld = "models: {m: {provider: p, max_output: 10, price: {input: 0, output: 100000}}}\n"

func dollarJob() work.Job {
	job := chat("shop", "ann", "m")
	job.Size.Output, job.Tier = 10, "standard"
	return job
}

func TestAStallNamesItsCause(t *testing.T) {
	for cause, happen := range map[status.StallCause]func(*sim){
		status.NoWorker:    func(s *sim) { s.SetSlots(0) },
		status.ModelPaused: func(s *sim) { s.SetPauses(s.time(), []work.Selector{{Model: "m"}}) },
		status.ModelDown: func(s *sim) {
			s.provider = func(sent) attempt.Outcome { return fail(attempt.Faulted, 500, "down") }
		},
		status.ModelThrottled: func(s *sim) {
			s.provider = func(sent) attempt.Outcome {
				outcome := fail(attempt.Throttled, 429, "slow down")
				outcome.Limit = &attempt.Limit{RetryAfter: time.Minute}
				return outcome
			}
		},
		status.ModelSilent: func(s *sim) {
			s.SetPolicy(s.time(), mustPolicy(t, "models: {m: {provider: p, concurrency: 1}}"))
			s.provider = answerIn(time.Hour)
		},
		status.BudgetHeld: func(s *sim) {
			s.SetPolicy(s.time(), mustPolicy(t, aDollarHeld+"budget: {daily: 2}"))
			s.provider = func(sent) attempt.Outcome { return attempt.Outcome{Verdict: attempt.Answered, Took: 15 * sec} }
		},
	} {
		s := newSim(t, mustPolicy(t, "models: {m: {provider: p}}"))
		happen(s)
		s.every(sec/2, 70, func(int) { s.add(1, async(dollarJob())) })
		s.run(40 * sec)
		got := s.Status(s.time())
		if len(got.Stalls) != 1 || got.Stalls[0].Cause != cause || got.Stalls[0].Jobs < 50 || got.Moving.Jobs != 0 {
			t.Errorf("%s: the stalls are %+v, and %d jobs are moving", cause, got.Stalls, got.Moving.Jobs)
		}
	}
}

func TestSilence(t *testing.T) {
	givenUpAfter := func(took time.Duration) func(sent) attempt.Outcome {
		return func(sent) attempt.Outcome { return attempt.Outcome{Verdict: attempt.Stopped, Took: took} }
	}
	for name, c := range map[string]struct {
		provider          func(sent) attempt.Outcome
		calls             int
		streaming, silent bool
	}{
		"never answers":              {provider: answerIn(time.Hour), calls: 140, silent: true},
		"its callers give up first":  {provider: givenUpAfter(2 * sec), calls: 140, silent: true},
		"slow, but answering":        {provider: answerIn(40 * sec), calls: 140},
		"one long call":              {provider: answerIn(time.Hour), calls: 1},
		"a few hang-ups, then quiet": {provider: givenUpAfter(2 * sec), calls: 5},
		"long streams":               {provider: answerIn(time.Hour), calls: 10, streaming: true},
	} {
		s := newSim(t, mustPolicy(t, "models: {m: {provider: p}}"))
		s.provider = c.provider
		s.every(sec/2, c.calls, func(int) { s.add(1, chat("shop", "ann", "m")) })
		s.run(10 * sec)
		if c.streaming {
			for _, call := range s.sent {
				s.Streaming(s.time(), call.Attempt)
			}
		}
		s.run(60 * sec)
		want(t, name+": silent", s.Status(s.time()).Models[0].SilentFor > 0, c.silent)

		s.provider = answerIn(ms)
		s.add(1, chat("shop", "ann", "m"))
		s.run(sec)
		want(t, name+": silent after an answer", s.Status(s.time()).Models[0].SilentFor, 0)
	}
}

// aDollarSpent has that much spent in every scope and period.
type aDollarSpent struct{ Budgets }

func (aDollarSpent) Balances(time.Time, work.Owner) budget.Balances {
	spent := budget.Balance{Spent: policy.Dollar}
	all := budget.ByScope{System: spent, Team: spent, Key: spent, User: spent}
	return budget.NewBalances(all, all)
}

func TestAShortageLastsWhileItsBudgetCannotPay(t *testing.T) {
	const key = "keys: [{name: shop, key: the-secret-of-the-shop, names_users: true, %s}]"
	shop, ann := work.Owner{Key: "shop"}, work.Owner{Key: "shop", User: "ann"}
	for _, period := range []budget.Period{budget.Daily, budget.Monthly} {
		limit := string(period) + "_budget: 1.5"
		for id, text := range map[budget.ID]string{
			{Scope: budget.System}:            "budget: {" + string(period) + ": 1.5}",
			{Scope: budget.Team, Team: "web"}: "teams: {web: {" + limit + "}}\n" + fmt.Sprintf(key, "team: web"),
			{Scope: budget.Key, Owner: shop}:  fmt.Sprintf(key, limit),
			{Scope: budget.User, Owner: ann}:  "tiers: {standard: {" + limit + "}}",
		} {
			id.Period = period
			s := newSim(t, mustPolicy(t, aDollarHeld+text))
			s.Core.budgetView = aDollarSpent{}
			s.add(3, dollarJob())
			s.add(2, async(dollarJob()))
			s.run(sec)
			shortage := status.Shortage{
				Budget: id, Limit: 3 * policy.Dollar / 2, Spent: policy.Dollar, Hold: policy.Dollar, Refused: 3, LastRefusal: sec, Parked: 2,
			}
			want(t, "shortages", fmt.Sprint(s.Status(s.time()).Shortages), fmt.Sprint([]status.Shortage{shortage}))

			s.SetPolicy(s.time(), mustPolicy(t, aDollarHeld))
			want(t, "shortages with no budget", len(s.Status(s.time()).Shortages), 0)
		}
	}
}
