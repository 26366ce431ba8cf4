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

const oneModel = `models: {a: {provider: p}}`

// blamed returns a failure as a worker reports it: with the provider's error, unless that is the account's.
func blamed(blame attempt.Blame) attempt.Outcome {
	o := fail(attempt.Faulted, 500, "oops")
	o.Failure.Blame, o.Failure.Body = blame, []byte(`{"error":{"message":"oops"}}`)
	switch blame {
	case attempt.Server:
		o.Failure.Status = 503
	case attempt.Account:
		o = fail(attempt.ModelUnusable, 401, "bad key")
		o.Failure.Blame = blame
	case attempt.Unproven:
	}
	return o
}

// poisonSize marks the requests that always fail.
const poisonSize = 13

func poison(job work.Job) work.Job {
	job.Size.Input = poisonSize
	return job
}

func isPoison(call sent) bool { return call.job.Size.Input == poisonSize }

func (s *sim) failPoison(failure attempt.Outcome, answersTake time.Duration) {
	s.provider = func(call sent) attempt.Outcome {
		if isPoison(call) {
			return failure
		}
		return answerIn(answersTake)(call)
	}
}

func (s *sim) downUntil(end time.Duration, failure attempt.Outcome, answersTake time.Duration) {
	s.provider = func(call sent) attempt.Outcome {
		if call.Model == "a" && call.at < end {
			return failure
		}
		return answerIn(answersTake)(call)
	}
}

func TestRequestsThatAlwaysFailDelayNoBystander(t *testing.T) {
	silent := fail(attempt.ModelUnusable, 0, "no first token")
	silent.Took = 20 * sec
	failures := map[string]attempt.Outcome{
		"500": blamed(attempt.Unproven), "503": blamed(attempt.Server), "401": blamed(attempt.Account), "silence": silent,
	}
	senders := map[string]struct {
		ids          int
		bystanderKey string
	}{"one user, same key": {1, "bad"}, "one user, other key": {1, "good"}, "many ids, other key": {200, "good"}}
	for failureName, failure := range failures {
		for senderName, sender := range senders {
			for _, isAsync := range []bool{false, true} {
				for _, answersTake := range []time.Duration{100 * ms, 40 * sec} {
					t.Run(fmt.Sprintf("%s, %s, async %v, answers in %v", failureName, senderName, isAsync, answersTake), func(t *testing.T) {
						s := newSim(t, mustPolicy(t, twoModels))
						s.failPoison(failure, answersTake)
						s.every(1003*ms, 60, func(i int) {
							job := poison(chat("bad", fmt.Sprint("id", i%sender.ids), "a"))
							job.Async = isAsync
							s.add(1, job)
						})
						s.run(10 * sec) // the breaker has only the failures to go by
						s.every(3*sec, 30, func(i int) { s.add(1, chat(sender.bystanderKey, fmt.Sprint("customer", i%5), "a")) })
						s.run(2 * time.Minute)
						calls := s.where(isCustomer)
						want(t, "bystanders' calls", len(calls), 30)
						want(t, "of them to the first model", s.count(func(call sent) bool { return isCustomer(call) && call.Model == "a" }), 30)
						wantBetween(t, "their longest wait", waitPercentile(calls, 100), 0, 20*ms)
					})
				}
			}
		}
	}
}

func TestAJobCountsAgainstAModelOnce(t *testing.T) {
	s := newSim(t, mustPolicy(t, oneModel))
	s.failPoison(blamed(attempt.Unproven), sec)
	s.add(4, async(poison(chat("", "u", "a"))))
	s.run(10 * time.Minute)
	want(t, "breaker changes", len(s.breakers), 0)
	s.add(1, poison(chat("", "u", "a")))
	s.run(sec)
	want(t, "breaker changes after a fifth job", len(s.breakers), 1)
}

func TestTheSenderGetsTheProvidersOwnErrorUnlessTheModelIsShownAtFault(t *testing.T) {
	tests := map[string]struct {
		blame            attempt.Blame
		jobs             int
		async, bystander bool
		own              bool
	}{
		"a bare 500":                             {blame: attempt.Unproven, jobs: 1, own: true},
		"bare 500s that open the breaker":        {blame: attempt.Unproven, jobs: 8, own: true},
		"bare 500s for async jobs, among others": {blame: attempt.Unproven, jobs: 8, async: true, bystander: true, own: true},
		"a 503":                                  {blame: attempt.Server, jobs: 1},
		"a 503 among answers":                    {blame: attempt.Server, jobs: 1, bystander: true, own: true},
		"a 401 among answers":                    {blame: attempt.Account, jobs: 1, bystander: true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, mustPolicy(t, oneModel))
			s.failPoison(blamed(test.blame), 100*ms)
			job := poison(chat("bad", "u", "a"))
			job.Async = test.async
			s.add(test.jobs, job)
			if test.bystander {
				s.every(500*ms, 120, func(int) { s.add(1, chat("good", "customer", "a")) })
			}
			s.run(time.Minute)
			want(t, "ended", len(s.ended), test.jobs)
			for _, end := range s.ended {
				want(t, "has the provider's error", end.Refusal != nil, test.own)
				want(t, "has Sluice's", end.Problem != nil && end.Problem.Code == apierror.ProviderUnavailable, !test.own)
			}
		})
	}
}

func TestAsyncJobsOutlastAnOutageOfBare500s(t *testing.T) {
	s := newSim(t, mustPolicy(t, oneModel))
	s.provider = answerIn(40 * sec)
	s.add(50, chat("k", "earlier", "a")) // their answers come during the outage, and prove nothing
	s.run(38 * sec)
	s.downUntil(10*time.Minute, blamed(attempt.Unproven), sec)
	s.every(sec, 30, func(i int) { s.add(1, async(chat("k", fmt.Sprint(i%4), "a"))) })
	s.run(15 * time.Minute)
	want(t, "answered", s.count(answered), 80)
}

func TestADeadModelGetsFewCalls(t *testing.T) {
	const quickRetries = "\nretry: {base: 10ms, max: 20ms}"
	callers := map[string]struct{ keys, users, maxCalls int }{
		"one user": {1, 1, 10}, "100 users": {1, 100, 15}, "two keys": {2, 100, 15}, "100 keys": {100, 100, 15},
	}
	for name, caller := range callers {
		for _, models := range []string{oneModel, twoModels, oneModel + quickRetries, twoModels + quickRetries} {
			for _, blame := range []attempt.Blame{attempt.Unproven, attempt.Server, attempt.Account} {
				for _, took := range []time.Duration{ms, 100 * ms} {
					s := newSim(t, mustPolicy(t, models))
					failure := blamed(blame)
					failure.Took = took
					s.downUntil(never, failure, 100*ms)
					s.every(30*ms, 100, func(i int) {
						s.add(1, chat(fmt.Sprint("key", i%caller.keys), fmt.Sprint("user", i%caller.users), "a"))
					})
					s.run(4 * sec)
					wantBetween(t, fmt.Sprintf("%s, %q failures in %v", name, blame, took), s.count(to("a")), 5, caller.maxCalls)
				}
			}
		}
	}
}

func TestAnOutageLastsLittleLongerForCallersWithNowhereElseToGo(t *testing.T) {
	for _, outage := range []time.Duration{8 * sec, time.Minute, 20 * time.Minute} {
		for _, answersTake := range []time.Duration{100 * ms, 40 * sec} {
			s := newSim(t, mustPolicy(t, oneModel))
			s.downUntil(outage, blamed(attempt.Server), answersTake)
			s.every(100*ms, 30, func(i int) { s.add(1, chat("k", fmt.Sprint(i), "a")) })
			s.run(time.Hour)
			good := s.where(answered)
			want(t, "answered", len(good), 30)
			probeGap := min(max(2*sec, outage/4), time.Minute)
			wantBetween(t, "the first good call", good[0].at, outage, outage+probeGap+100*ms)
			wantBetween(t, "the last, after it", good[29].at-good[0].at, 0, min(2*answersTake, 10*sec))
			wantBetween(t, "calls during the outage", len(s.sent)-30, 5, 20+int(outage/(20*sec)))
		}
	}
}

func TestProbesComeFromCallersWhoHaveNotBeenFailing(t *testing.T) {
	s := newSim(t, mustPolicy(t, oneModel))
	s.failPoison(blamed(attempt.Unproven), 100*ms)
	for i := range 5 {
		s.add(10, async(poison(chat(fmt.Sprint("key", i), "bad", "a"))))
	}
	s.run(sec)
	want(t, "open for everyone", len(s.Status(s.time()).Models[0].Outage.OnlyFor), 0)
	s.sent = nil
	s.add(1, chat("key0", "customer", "a"))
	s.run(2 * sec)
	want(t, "the first probe's user", s.sent[0].Owner.User, "customer")
}

func TestAQuickFailureDoesNotOutvoteASlowSuccess(t *testing.T) {
	s := newSim(t, mustPolicy(t, oneModel+"\nbreaker: {cooldown: 1s}"))
	s.failPoison(blamed(attempt.Unproven), 10*sec)
	s.BeginTerm(s.time(), 2, false, []status.Model{{Name: "a", Breaker: status.HalfOpen}})
	s.add(2, chat("good", "customer", "a"))
	s.every(100*ms, 100, func(i int) { s.add(1, poison(chat("bad", fmt.Sprint(i), "a"))) })
	s.run(10*sec + ms)
	want(t, "the breaker", s.breakers[len(s.breakers)-1].State, status.Closed)
}

func TestAWrongKeyIsToldAtOnceAndMendedAtOnce(t *testing.T) {
	s := newSim(t, mustPolicy(t, oneModel))
	s.downUntil(5*time.Minute, blamed(attempt.Account), 100*ms)
	s.add(3, async(chat("k", "u", "a")))
	s.every(sec, 300, func(int) { s.add(1, chat("k", "u", "a")) })
	s.run(5 * time.Minute)
	want(t, "told", len(s.ended), 300)
	for _, end := range s.ended {
		if end.Waited > 20*ms || end.Problem.Code != apierror.ProviderUnavailable {
			t.Fatalf("at %v a caller waited %v for %v", end.at, end.Waited, end.Problem)
		}
	}
	want(t, "alerts", fmt.Sprint(s.accountAlerts), fmt.Sprint([]AccountFault{{Model: "a", Reason: "bad key"}}))

	s.SetPolicy(s.time(), withKeys(mustPolicy(t, oneModel), "k", "standard"))
	s.add(1, chat("k", "u", "a"))
	s.run(sec)
	want(t, "told after the policy was mended", len(s.ended), 300)
	s.run(time.Minute)
	want(t, "answered, with the async jobs", s.count(answered), 4)
}

func TestANewDispatcherKeepsABreakerAsNarrowAsItWas(t *testing.T) {
	s := newSim(t, mustPolicy(t, twoModels))
	s.failPoison(blamed(attempt.Server), 100*ms)
	s.add(5, poison(chat("k", "bad", "a")))
	s.run(sec / 4)
	s.BeginTerm(s.time(), 2, false, s.Status(s.time()).Models)
	s.sent = nil
	s.add(1, chat("k", "bad", "a"))
	s.add(1, chat("k", "customer", "a"))
	s.run(sec / 10)
	want(t, "the bystander's model", s.where(isCustomer)[0].Model, "a")
	want(t, "calls to it", s.count(to("a")), 1)
}

func TestRequestsThatAlwaysDraw429PauseOthersOnlyAtFirst(t *testing.T) {
	for _, ids := range []int{1, 1000} {
		s := newSim(t, mustPolicy(t, `models: {a: {provider: p, rpm: 6000}}`))
		refusal := fail(attempt.Throttled, 429, "no")
		refusal.Limit = &attempt.Limit{RetryAfter: 5 * sec}
		s.failPoison(refusal, 100*ms)
		s.every(sec, 300, func(i int) { s.add(1, async(poison(chat("bad", fmt.Sprint("id", i%ids), "a")))) })
		s.every(sec, 300, func(int) { s.add(1, chat("good", "customer", "a")) })
		s.run(5*time.Minute + 10*sec)
		later := s.where(func(call sent) bool { return isCustomer(call) && call.at > time.Minute })
		wantBetween(t, fmt.Sprint(ids, " ids: later calls"), len(later), 235, 240)
		wantBetween(t, "their longest wait", waitPercentile(later, 100), 0, 200*ms)
	}
}

func TestCallsWaitForAModelThatIsLoading(t *testing.T) {
	s := newSim(t, mustPolicy(t, oneModel))
	loading := fail(attempt.Throttled, 503, "Loading model")
	loading.Limit = &attempt.Limit{RetryAfter: sec, NotReady: true}
	s.downUntil(10*sec, loading, 100*ms)
	s.every(sec, 5, func(i int) { s.add(1, chat("", fmt.Sprint(i), "a")) })
	s.run(12 * sec)
	want(t, "answered", s.count(answered), 5)
}

// Whatever the first model does, a sync job leaves for an idle fallback after at most fallback_after in the queue.
func TestAWaitingJobReachesAHealthyFallbackWithinTheBound(t *testing.T) {
	eachSeed(t, 200, func(t *testing.T, d dice) {
		fallbackAfter := oneOf(d, 0, 3*sec, 30*sec)
		p := mustPolicy(t, fmt.Sprintf("models: {a: {provider: p, fallback: [b], fallback_after: %v}, b: {provider: q}}", fallbackAfter))
		p.Models["a"].Limits = d.limits()
		var behaviours []attempt.Outcome
		for range 1 + d.IntN(3) {
			o := oneOf(d, blamed(attempt.Unproven), blamed(attempt.Server), blamed(attempt.Account), fail(attempt.RequestUnfit, 400, "too long"),
				fail(attempt.Throttled, 429, "wait"), fail(attempt.Throttled, 429, "wait"), attempt.Outcome{Verdict: attempt.Answered})
			o.Took = oneOf(d, ms, d.upTo(20*sec))
			o.Limit = oneOf(d, nil, &attempt.Limit{RetryAfter: sec}, &attempt.Limit{RetryAfter: d.upTo(2 * time.Minute), NotReady: d.IntN(2) == 0})
			behaviours = append(behaviours, o)
		}
		s := newSim(t, p)
		s.provider = func(call sent) attempt.Outcome {
			if call.Model == "b" {
				return answerIn(100 * ms)(call)
			}
			return oneOf(d, behaviours...)
		}
		jobs := oneOf(d, 1, 1, 40)
		s.every(d.upTo(2*sec), jobs, func(int) { s.add(1, chat(fmt.Sprint("k", d.IntN(3)), fmt.Sprint("u", d.IntN(4)), "a")) })
		s.run(20 * time.Minute)
		good := s.where(answered)
		want(t, "answered", len(good), jobs)
		wantBetween(t, "the longest time in the queue", waitPercentile(good, 100), 0, fallbackAfter)
	})
}

func TestAnAsyncJobLeavesAModelThatOnlyRefuses(t *testing.T) {
	for _, limit := range []*attempt.Limit{nil, {RetryAfter: sec}} {
		s := newSim(t, mustPolicy(t, "models: {a: {provider: p, fallback: [b], fallback_after: 10s}, b: {provider: q}}"))
		refusal := fail(attempt.Throttled, 429, "wait")
		refusal.Limit = limit
		s.downUntil(never, refusal, 100*ms)
		s.add(20, async(chat("", "u", "a")))
		s.run(20 * sec)
		want(t, "answered", s.count(answered), 20)
	}
}

func TestAJobThatAFallbackRefusesWaitsForItsOwnModel(t *testing.T) {
	s := newSim(t, mustPolicy(t, twoModels))
	s.provider = func(call sent) attempt.Outcome {
		switch {
		case call.Model == "b":
			return fail(attempt.RequestUnfit, 400, "unknown field")
		case call.at < 8*sec:
			return blamed(attempt.Server)
		}
		return answerIn(100 * ms)(call)
	}
	s.add(10, chat("", "u", "a"))
	s.run(12 * sec)
	want(t, "answered", s.count(answered), 10)
}

func TestAJobReturnsToAFallbackThatFailedItOnce(t *testing.T) {
	s := newSim(t, mustPolicy(t, "models: {a: {provider: p, fallback: [b], fallback_after: 3s}, b: {provider: q}}"))
	s.provider = func(call sent) attempt.Outcome {
		switch {
		case call.Model == "a":
			return fail(attempt.Throttled, 429, "wait")
		case s.count(to("b")) == 0:
			return blamed(attempt.Server)
		}
		return answerIn(100 * ms)(call)
	}
	s.add(1, chat("", "u", "a"))
	s.run(5 * sec)
	want(t, "answered", s.count(answered), 1)
}

func TestABacklogThatABreakerMovesDelaysNobody(t *testing.T) {
	s := newSim(t, mustPolicy(t, "models: {a: {provider: p, rpm: 6000}}\nbreaker: {failures: 1}"))
	s.failPoison(blamed(attempt.Server), 100*ms)
	s.add(2, chat("good", "customer", "a"))
	s.add(10*maxWork, async(poison(chat("bad", "u", "a"))))
	s.run(19 * ms)
	s.at += ms
	s.Report(s.time(), s.sent[1].outcome)
	want(t, "grants of the next step", len(s.Dispatch(s.time()).Grants), 1)
}

func TestRequestsThatDraw429DoNotHoldBackABusyKey(t *testing.T) {
	for _, ids := range []int{1, 1000} {
		s := newSim(t, mustPolicy(t, oneModel))
		refusal := fail(attempt.Throttled, 429, "no")
		refusal.Took = ms // far quicker than an answer, which must not earn its key more turns
		s.failPoison(refusal, 100*ms)
		s.every(50*ms, 1200, func(int) { s.add(1, chat("good", "customer", "a")) })
		s.run(2 * sec)
		s.every(500*ms, 100, func(i int) { s.add(1, async(poison(chat("bad", fmt.Sprint("id", i%ids), "a")))) })
		s.run(70 * sec)
		wantBetween(t, fmt.Sprint(ids, " ids: calls"), s.count(isCustomer), 1200, 1200)
		wantBetween(t, "their longest wait", waitPercentile(s.where(isCustomer), 100), 0, 15*sec)
		later := s.where(func(call sent) bool { return isCustomer(call) && call.at > 25*sec })
		wantBetween(t, "their longest wait later on", waitPercentile(later, 100), 0, 100*ms)
	}
}
