package core

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/pkg/policy"
)

// troubled gives one user's calls an outcome, and answers the rest.
func (s *sim) troubled(user string, outcome attempt.Outcome) {
	s.provider = func(call sent) attempt.Outcome {
		if call.Owner.User == user {
			return outcome
		}
		return answerIn(100 * ms)(call)
	}
}

func TestAHugeAskDoesNotCloseAModel(t *testing.T) {
	for verdict, longest := range map[attempt.Verdict]time.Duration{attempt.Stopped: sec, attempt.Lost: 4 * time.Minute} {
		s := newSim(t, mustPolicy(t, `models: {a: {provider: p, tpm: 800000}}`))
		s.troubled("greedy", attempt.Outcome{Verdict: verdict, Took: ms})
		huge := chat("", "greedy", "a")
		huge.Size.Output = 2_000_000_000
		s.add(1, huge)
		s.after(10*ms, func() { s.add(1, chat("", "customer", "a")) })
		s.run(longest)
		want(t, string(verdict)+": others answered", s.count(answered), 1)
	}
}

func TestAJobThatAlwaysGets429StepsAside(t *testing.T) {
	s := newSim(t, mustPolicy(t, `models: {a: {provider: p, rpm: 600}}`))
	refusal := fail(attempt.Throttled, 429, "no")
	refusal.Limit = &attempt.Limit{RetryAfter: 10 * sec}
	s.troubled("poison", refusal)
	s.add(1, async(chat("", "poison", "a")))
	s.run(time.Minute)
	s.every(sec, 600, func(int) { s.add(1, chat("", "customer", "a")) })
	s.run(11 * time.Minute)
	want(t, "answered", s.count(answered), 600)
	wantBetween(t, "others' p95 wait", waitPercentile(s.where(isCustomer), 95), 0, sec)
	want(t, "jobs ended", len(s.ended), 0)
}

func TestAJobThatAlwaysFailsDoesNotKeepTheBreakerOpen(t *testing.T) {
	s := newSim(t, mustPolicy(t, `models: {a: {provider: p}}`))
	s.troubled("poison", fail(attempt.Faulted, 500, "oops"))
	s.add(1, async(chat("", "poison", "a")))
	s.every(30*sec, 120, func(int) { s.add(1, chat("", "customer", "a")) })
	s.run(time.Hour)
	want(t, "answered", s.count(answered), 120)
	want(t, "breaker changes", len(s.breakers), 0)
}

func TestBlamelessBreaksOpenNoBreaker(t *testing.T) {
	s := newSim(t, mustPolicy(t, `models: {a: {provider: p}}`))
	filtered := fail(attempt.StreamBroke, 400, "content filter")
	filtered.Blameless = true
	s.troubled("u", filtered)
	s.add(10, chat("", "u", "a"))
	s.run(sec)
	want(t, "ended", len(s.ended), 10)
	want(t, "breaker changes", len(s.breakers), 0)
}

func TestOthersSeeNoneOfAProvidersWords(t *testing.T) {
	s := newSim(t, mustPolicy(t, `models: {a: {provider: p}}`))
	quoting := fail(attempt.Faulted, 500, "500: could not read 'my secret'")
	quoting.Failure.Summary = "500"
	s.troubled("u", quoting)
	s.add(5, chat("", "u", "a"))
	s.run(sec)
	want(t, "in the status", s.Status(s.time()).Models[0].LastError, "500")
	want(t, "in the alert", s.breakers[0].Reason, "500")
}

func TestAFailuresRetryAfterIsKept(t *testing.T) {
	s := newSim(t, mustPolicy(t, `models: {a: {provider: p}}`))
	down := fail(attempt.Faulted, 503, "down")
	down.Limit = &attempt.Limit{RetryAfter: 20 * sec}
	s.script(down)
	s.add(1, chat("", "u", "a"))
	s.run(time.Minute)
	want(t, "second call", s.sent[1].at, 20*sec+down.Took)
}

func TestAStatedTokenLimitLowersThePace(t *testing.T) {
	s := newSim(t, mustPolicy(t, `models: {a: {provider: p, rpm: 6000}}`))
	s.add(1, chat("", "u", "a")) // of 200 tokens
	s.run(sec)
	refusal := fail(attempt.Throttled, 429, "tokens")
	refusal.Limit = &attempt.Limit{RetryAfter: sec, RPM: 6000, TPM: 200_000, Tokens: true}
	s.script(refusal)
	s.add(1, chat("", "u", "a"))
	s.run(sec)
	wantBetween(t, "rpm", s.Status(s.time()).Models[0].RPM, 950, 1000)
}

func TestARevokedKeysJobsAreNotSent(t *testing.T) {
	keyed := func() *policy.Policy {
		p := withKeys(mustPolicy(t, pricedModel), "leaked", "free")
		p.Keys["leaked"].DailyBudget = 10 * cent
		return p
	}
	s := newSim(t, keyed())
	s.add(20, async(chat("leaked", "u", "a")))
	s.run(time.Minute)
	s.SetPolicy(s.time(), mustPolicy(t, pricedModel))
	s.run(13 * time.Hour) // past the reset
	want(t, "calls", len(s.sent), 5)
	want(t, "ended", len(s.ended), 0)
	s.SetPolicy(s.time(), keyed())
	s.run(time.Minute)
	want(t, "calls once the key is back", len(s.sent), 10)
}

func TestAHugeHoldBarsNobody(t *testing.T) {
	s := newSim(t, mustPolicy(t, pricedModel+"budget: {daily: 100}"))
	s.provider = answerIn(time.Minute)
	s.every(sec, 30, func(int) { s.add(1, chat("", "customer", "a")) })
	huge := chat("", "greedy", "a")
	huge.Size.Output = 999_800 // all but a cent
	s.after(ms, func() { s.add(1, huge) })
	s.run(31 * sec)
	want(t, "others' calls", s.count(isCustomer), 30)
}
