package core

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

type dice struct{ *rand.Rand }

func oneOf[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

func (d dice) upTo(most time.Duration) time.Duration { return time.Duration(d.Int64N(int64(most))) + 1 }

func (d dice) limits() policy.Limits {
	return policy.Limits{
		RPM: oneOf(d, 0, 0, 120, 900.0), Burst: oneOf(d, 1, 1, 4), Concurrency: oneOf(d, 0, 0, 2, 8),
		TPM: oneOf[int64](d, 0, 0, 200_000), TokenBurst: 3000,
	}
}

func (d dice) policy(t *testing.T) *policy.Policy {
	p := withKeys(mustPolicy(t, `
models:
  a: {provider: p, price: 100, max_output: 500, fallback: [b, c], fallback_after: 2s}
  b: {provider: p, price: 30, max_output: 500, fallback: [a], fallback_after: 0s, prefill: true}
  c: {provider: q, price: 10, max_output: 500, prefill: true}
  "*": {provider: q, price: 10, max_output: 500, fallback: [a]}
breaker: {failures: 2, cooldown: 3s}
retry: {attempts: 2, base: 100ms, max: 2s}`), "k0", "free", "k1", "vip")
	for _, name := range []string{"a", "b", "c", "*"} {
		p.Models[name].Limits = d.limits()
	}
	p.Providers["p"].Limits, p.Providers["q"].Limits = d.limits(), d.limits()
	return p
}

func (d dice) job() work.Job {
	job := chat(fmt.Sprint("k", d.IntN(3)), fmt.Sprint("u", d.IntN(4)), oneOf(d, "a", "a", "b", "c", "x", "y"))
	job.Tier, job.Async, job.MaxWait = oneOf(d, "free", "pro"), d.IntN(3) == 0, d.upTo(time.Minute)
	job.Size.Input, job.Size.Output = 1+d.Int64N(2000), oneOf[int64](d, 0, 50, 500)
	job.Size.InputMax = job.Size.Input
	return job
}

func (d dice) outcome(call sent) attempt.Outcome {
	o := attempt.Outcome{Verdict: attempt.Answered, Took: d.upTo(sec)}
	if d.IntN(3) == 0 {
		o.Verdict = oneOf(d, attempt.Refused, attempt.Throttled, attempt.Faulted, attempt.Faulted, attempt.ModelUnusable, attempt.RequestUnfit,
			attempt.StreamBroke, attempt.Stopped, attempt.Interrupted, attempt.Returned, attempt.Lost)
	}
	switch o.Verdict {
	case attempt.Answered, attempt.StreamBroke:
		o.Usage = work.Usage{Input: call.job.Size.Input, Output: d.Int64N(50)}
		o.Resume = oneOf(d, nil, &attempt.Resume{Text: "so far", Tokens: 2})
	case attempt.Throttled:
		o.Limit = oneOf(d, nil, &attempt.Limit{RetryAfter: d.upTo(4 * sec)})
	}
	return o
}

// gatesOf returns the limits that a call to a model must keep, by their owners' names.
func gatesOf(p *policy.Policy, model string) map[string]policy.Limits {
	m := p.Model(model)
	return map[string]policy.Limits{"model " + m.Name: m.Limits, "provider " + m.Provider.Name: m.Provider.Limits}
}

func eachSeed(t *testing.T, seeds uint64, test func(*testing.T, dice)) {
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { test(t, dice{rand.New(rand.NewPCG(seed, 0))}) })
	}
}

func TestPromisesHoldUnderRandomEvents(t *testing.T) {
	eachSeed(t, 20, func(t *testing.T, d dice) {
		const slots = 12
		p := d.policy(t)
		p.Budget.Daily = oneOf(d, 0, 4*policy.Dollar)
		p.Keys["k0"].DailyBudget = oneOf(d, 0, policy.Dollar)
		p.Tiers["free"].DailyBudget = oneOf(d, 0, policy.Dollar/2)
		s := newSim(t, p)
		s.SetSlots(slots)
		s.budgetView.atHold = map[attempt.ID]budget.Balances{}

		running, finished, calling := map[string]int{}, map[string]int{}, map[string]attempt.Running{}
		s.provider = func(call sent) attempt.Outcome {
			if _, twice := calling[call.Job]; twice || finished[call.Job] > 0 || len(calling) >= slots {
				t.Fatalf("%s is granted while running, finished, or without a slot", call.Job)
			}
			calling[call.Job] = attempt.Running{Attempt: call.Attempt, Job: call.Job, Fallback: call.Model}
			for name, limits := range gatesOf(p, call.Model) {
				running[name]++
				if limits.Concurrency > 0 && running[name] > limits.Concurrency {
					t.Fatalf("%s runs %d calls", name, running[name])
				}
			}
			s.wantWithinBudgets(call)
			return d.outcome(call)
		}
		s.settled = func(call sent) {
			delete(calling, call.Job)
			for name := range gatesOf(p, call.Model) {
				running[name]--
			}
			if v := call.outcome.Verdict; finished[call.Job] == 0 && (v == attempt.Answered || v == attempt.Refused || v == attempt.Stopped) {
				finished[call.Job]++
			}
		}
		s.every(100*ms, 300, func(i int) {
			switch id := fmt.Sprint("job", d.IntN(len(s.specs)+1)); d.IntN(40) {
			case 0, 1:
				if s.Has(id) {
					s.Remove(s.time(), id)
					finished[id]++
				}
			case 2:
				s.SetPauses(s.time(), []work.Selector{oneOf(d, work.Selector{Model: "a"}, work.Selector{Key: "k0"}, work.Selector{Key: "k1", User: "u0"})})
			case 3:
				s.SetPauses(s.time(), nil)
			case 4:
				s.SetPolicy(s.time(), p)
			case 5:
				s.CancelQueued(s.time(), status.Cancel{Selector: work.Selector{Key: "k2", User: "u1"}})
			case 6:
				s.handOver(uint64(i+2), calling)
			case 7, 8, 9:
				want(t, "placed", s.Progress(s.time(), id).Status != "", s.Has(id))
			default:
				s.add(1+d.IntN(2), d.job())
			}
		})
		s.run(time.Hour)

		for _, end := range s.ended {
			finished[end.Job]++
		}
		for id := range s.specs {
			want(t, "results of "+id, finished[id], 1)
		}
		s.wantPaced()
		s.SetPauses(s.time(), nil)
		s.at += time.Hour
		s.wantEmpty()
	})
}

// handOver begins a new term and adopts what is running, unless the call of a removed job would go uncounted.
func (s *sim) handOver(epoch uint64, running map[string]attempt.Running) {
	for id := range running {
		if !s.Has(id) {
			return
		}
	}
	s.BeginTerm(s.time(), epoch, false, s.Status(s.time()).Models)
	for _, call := range running {
		want(s.t, "adopted", s.Adopt(s.time(), call), true)
	}
}

func (s *sim) wantWithinBudgets(call sent) {
	job, a := call.job, s.budgetView.atHold[call.Attempt]
	check := func(a budget.Balance, limit policy.Money) {
		if limit > 0 && (a.Held == 0 || a.Spent+a.Held > limit) {
			s.t.Fatalf("%s takes %+v beyond %v", job.ID, a, limit)
		}
	}
	check(a.System, s.policy.Budget.Daily)
	check(a.User, s.policy.Tier(job.Tier).DailyBudget)
	if key := s.policy.Keys[job.Key]; key != nil {
		check(a.Key, key.DailyBudget)
	}
}

func (s *sim) wantPaced() {
	calls, limits := map[string][]sent{}, map[string]policy.Limits{}
	for _, call := range s.where(func(call sent) bool { return call.outcome.Verdict != attempt.Returned }) {
		for name, l := range gatesOf(s.policy, call.Model) {
			calls[name], limits[name] = append(calls[name], call), l
		}
	}
	for name, l := range limits {
		if most := excess(calls[name], l.RPM/60, one); l.RPM > 0 && most > float64(l.Burst)+1e-6 {
			s.t.Errorf("%s had a window with %v calls beyond its rate", name, most)
		}
	}
}

func TestTokensKeepTheirPaceUnderRandomLoad(t *testing.T) {
	eachSeed(t, 10, func(t *testing.T, d dice) {
		p := d.policy(t)
		p.Providers["p"].TPM = 100_000
		s := newSim(t, p)
		s.every(50*ms, 200, func(int) {
			job := d.job()
			job.Size.Output = 500
			s.add(1, job)
		})
		s.run(time.Hour)
		calls := s.where(func(call sent) bool { return call.Model == "a" || call.Model == "b" })
		tokens := func(call sent) float64 { return float64(call.job.Size.Input + 500) }
		wantBetween(t, "tokens beyond the rate", excess(calls, 100_000.0/60, tokens), 1, 3000.001)
	})
}

// The reference here knows only concurrency, so that it can tell by counting whether a job could go.
func TestNoCapacityIdlesWhileAJobCouldGo(t *testing.T) {
	eachSeed(t, 10, func(t *testing.T, d dice) {
		const slots = 6
		p := d.policy(t)
		for _, name := range []string{"a", "b", "c", "*"} {
			p.Models[name].Limits = policy.Limits{Concurrency: d.IntN(4)}
		}
		p.Providers["p"].Limits, p.Providers["q"].Limits = policy.Limits{Concurrency: d.IntN(5)}, policy.Limits{}
		s := newSim(t, p)
		s.SetSlots(slots)
		queued, running := map[string]time.Duration{}, map[string]int{}
		count := func(call sent, n int) {
			running["slots"] += n
			for name := range gatesOf(p, call.Model) {
				running[name] += n
			}
		}
		s.provider = func(call sent) attempt.Outcome {
			delete(queued, call.Job)
			count(call, 1)
			return answerIn(d.upTo(sec))(call)
		}
		s.settled = func(call sent) { count(call, -1) }
		s.quiet = func() {
			for id, since := range queued {
				job := s.specs[id]
				chain := p.Chain(job.Model, policy.Chat)
				if job.Async || s.at-since < p.Model(job.Model).FallbackAfter {
					chain = chain[:1]
				}
				for _, model := range chain {
					room := running["slots"] < slots && s.Has(id)
					for name, l := range gatesOf(p, model) {
						room = room && (l.Concurrency == 0 || running[name] < l.Concurrency)
					}
					if room {
						t.Fatalf("at %v, %s could go to %s", s.at, id, model)
					}
				}
			}
		}
		s.every(70*ms, 100, func(int) { queued[s.add(1, d.job())] = s.at })
		s.run(time.Hour)
		want(t, "jobs answered or ended", len(s.sent)+len(s.ended), 100)
	})
}
