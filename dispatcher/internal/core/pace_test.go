package core

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/work"
)

func TestCallsLeaveEvenlyAndInOrder(t *testing.T) {
	for _, rpm := range []time.Duration{60, 6000, 120_000} {
		s := newSim(t, mustPolicy(t, fmt.Sprintf(`models: {a: {provider: p, rpm: %d}}`, rpm)))
		s.add(500, chat("", "u", "a"))
		s.run(time.Hour)
		want(t, "calls", len(s.sent), 500)
		for i, call := range s.sent {
			if call.at != time.Duration(i)*time.Minute/rpm || call.Job != fmt.Sprint("job", i) || !call.Paced {
				t.Fatalf("at rpm %d, call %d is %s at %v", rpm, i, call.Job, call.at)
			}
		}
	}
}

func TestASlowModelHoldsUpNoOther(t *testing.T) {
	s := newSim(t, mustPolicy(t, `models: {slow: {provider: p, rpm: 1}, quick: {provider: p}}`))
	s.add(10, chat("", "u", "slow"))
	s.add(3000, chat("", "u", "quick"))
	s.run(0)
	want(t, "slow calls", s.count(to("slow")), 1)
	want(t, "quick calls", s.count(to("quick")), 3000)
}

func TestTokenLimitIsUsedButNotExceeded(t *testing.T) {
	const rate, span = 10_000, 10 * time.Minute
	tests := []struct {
		name            string
		asked, produced int64
		inputRatio      float64
		countsMax       bool
		varies          bool
		slack           float64 // how far any window may exceed the rate: the burst, and what estimates miss
	}{
		{name: "exact", asked: 500, produced: 500, inputRatio: 1, slack: rate + 1},
		{name: "most of max_tokens unused", asked: 32_000, produced: 500, inputRatio: 1, slack: rate + 1},
		{name: "answers of any length", asked: 8000, produced: 4000, varies: true, inputRatio: 1, slack: 3 * rate},
		{name: "max_tokens counted", asked: 4000, produced: 500, inputRatio: 1, countsMax: true, slack: rate + 1},
		{name: "no max_tokens", produced: 2000, inputRatio: 1, slack: 3 * rate},
		{name: "low estimates", asked: 500, produced: 500, inputRatio: 1.5, slack: 3 * rate},
		{name: "high estimates", asked: 500, produced: 500, inputRatio: 0.5, slack: 2 * rate},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			p := mustPolicy(t, `models: {a: {provider: p, tpm: 600000}}`)
			p.Providers["p"].CountsMaxTokens = test.countsMax
			s, random := newSim(t, p), rand.New(rand.NewPCG(3, 4))
			s.provider = func(call sent) attempt.Outcome {
				produced := test.produced
				if test.varies {
					produced = random.Int64N(produced)
				}
				return attempt.Outcome{
					Verdict: attempt.Answered, Took: time.Duration(500+random.IntN(1000)) * ms,
					Usage: work.Usage{Input: int64(float64(call.job.Size.Input) * test.inputRatio), Output: produced},
				}
			}
			for range 3000 {
				job := chat("", "u", "a")
				job.Size.Input, job.Size.Output = 1000+random.Int64N(5000), test.asked
				s.add(1, job)
			}
			s.run(span)
			counted := func(call sent) float64 {
				if test.countsMax {
					return float64(call.outcome.Usage.Input + test.asked)
				}
				return float64(call.outcome.Usage.Input + call.outcome.Usage.Output)
			}
			total := 0.0
			for _, call := range s.sent {
				total += counted(call)
			}
			wantBetween(t, "part used", total/(rate*span.Seconds()), 0.9, 1.005)
			wantBetween(t, "tokens beyond the rate", excess(s.sent, rate, counted), 0, test.slack)
		})
	}
}

func TestSmallCallsDoNotStarveALargeOne(t *testing.T) {
	for _, model := range []string{"a", "b"} {
		s := newSim(t, mustPolicy(t, `
providers: {p: {url: "http://p.test/v1", tpm: 60000}}
models: {a: {provider: p}, b: {provider: p}}`))
		s.add(1000, chat("small", "small", "a"))
		s.run(5 * sec)
		large := chat("large", "large", model)
		large.Size.Input = 50_000
		s.add(1, large)
		s.run(sec)
		want(t, "large calls to "+model, s.count(from("large")), 1)
	}
}

// A providerLimit is a provider's own rate limit. It reports whether it takes a call.
type providerLimit func(at time.Duration) bool

func bucket(rate, burst float64) providerLimit {
	level, last := burst, time.Duration(0)
	return func(at time.Duration) bool {
		level, last = min(burst, level+rate*(at-last).Seconds()), at
		if level < 1 {
			return false
		}
		level--
		return true
	}
}

func fixedWindow(limit int) providerLimit {
	counts := map[time.Duration]int{}
	return func(at time.Duration) bool {
		window := (at + 300*ms) / sec
		counts[window]++
		return counts[window] <= limit
	}
}

func slidingWindow(limit int) providerLimit {
	var taken []time.Duration
	return func(at time.Duration) bool {
		if len(taken) >= limit && at-taken[len(taken)-limit] < sec {
			return false
		}
		taken = append(taken, at)
		return true
	}
}

func (s *sim) limitProvider(takes providerLimit, statedRPM float64) {
	s.provider = func(call sent) attempt.Outcome {
		if takes(call.at) {
			return answerIn(100 * ms)(call)
		}
		refusal := fail(attempt.Throttled, 429, "slow down")
		refusal.Limit = &attempt.Limit{RetryAfter: sec, RPM: statedRPM}
		return refusal
	}
}

func TestPaceFindsALimitThatIsHalfTheConfiguredOne(t *testing.T) {
	limits := map[string]func(rate int) providerLimit{
		"bucket":         func(rate int) providerLimit { return bucket(float64(rate), float64(rate)) },
		"small bucket":   func(rate int) providerLimit { return bucket(float64(rate), 2) },
		"fixed window":   fixedWindow,
		"sliding window": slidingWindow,
	}
	for name, newLimiter := range limits {
		for _, rate := range []int{10, 50} {
			for _, stated := range []int{0, 60 * rate, 120 * rate} {
				t.Run(fmt.Sprintf("%s of %d, stating %d", name, rate, stated), func(t *testing.T) {
					s := newSim(t, mustPolicy(t, fmt.Sprintf(`models: {a: {provider: p, rpm: %d}}`, 120*rate)))
					s.limitProvider(newLimiter(rate), float64(stated))
					s.add(100*rate, chat("", "u", "a"))
					for _, end := range []time.Duration{30 * sec, 90 * sec} {
						s.run(end - s.at)
						calls := s.count(func(call sent) bool { return call.at >= 10*sec })
						taken := s.count(func(call sent) bool { return call.at >= 10*sec && answered(call) })
						wantBetween(t, "refused", 1-float64(taken)/float64(calls), 0, 0.0199)
						wantBetween(t, "used", float64(taken)/float64(rate)/(end-10*sec).Seconds(), 0.85, 1.06)
					}
					want(t, "failed jobs", len(s.ended), 0)
				})
			}
		}
	}
}

func TestPaceSettlesAtATokenLimitThatIsCountedInWindows(t *testing.T) {
	const tpm, settled, span = 600_000, 5 * time.Minute, 15 * time.Minute
	for _, pause := range []time.Duration{sec, time.Minute} {
		s, random := newSim(t, mustPolicy(t, `models: {a: {provider: p, tpm: 600000}}`)), rand.New(rand.NewPCG(3, 4))
		var window []sent
		var inWindow, used int64
		refusals := 0
		s.provider = func(call sent) attempt.Outcome {
			for ; len(window) > 0 && window[0].at <= call.at-time.Minute; window = window[1:] {
				inWindow -= window[0].job.Size.Input
			}
			if call.at < settled {
				used, refusals = 0, 0
			}
			if inWindow+call.job.Size.Input > tpm {
				refusals++
				refusal := fail(attempt.Throttled, 429, "tokens")
				refusal.Limit = &attempt.Limit{RetryAfter: pause}
				return refusal
			}
			window, inWindow, used = append(window, call), inWindow+call.job.Size.Input, used+call.job.Size.Input
			return attempt.Outcome{Verdict: attempt.Answered, Took: sec, Usage: work.Usage{Input: call.job.Size.Input}}
		}
		for range 4000 {
			job := chat("", "u", "a")
			job.Size.Input, job.Size.Output = 1000+random.Int64N(5000), 1
			s.add(1, job)
		}
		s.run(settled + span)
		wantBetween(t, "refusals", refusals, 0, int(span.Minutes()))
		wantBetween(t, "part used", float64(used)/(tpm*span.Minutes()), 0.95, 1.01)
	}
}

func TestPaceIsFoundWhereNoneIsConfigured(t *testing.T) {
	s := newSim(t, mustPolicy(t, `models: {a: {provider: p}}`))
	s.limitProvider(slidingWindow(50), 0)
	s.add(3000, chat("", "u", "a"))
	s.run(40 * sec)
	calls := s.count(func(call sent) bool { return call.at >= 10*sec })
	taken := s.count(func(call sent) bool { return call.at >= 10*sec && answered(call) })
	wantBetween(t, "refused", calls-taken, 0, 20)
	wantBetween(t, "answered", taken, 1275, 1500)
}

func TestOne429PausesTheModelWithoutARushOrLastingHarm(t *testing.T) {
	s := newSim(t, mustPolicy(t, `models: {a: {provider: p, rpm: 6000, burst: 20}}`))
	refusal := fail(attempt.Throttled, 429, "slow down")
	refusal.Limit = &attempt.Limit{RetryAfter: 2 * sec}
	s.script(refusal, refusal, refusal)
	s.add(2000, chat("", "u", "a"))
	s.run(3 * sec)
	later := s.sent[20:]
	want(t, "first call after the pause", later[0].Job, "job0")
	want(t, "its time", later[0].at, 2010*ms)
	wantBetween(t, "calls beyond the pace", excess(later, 100, one), 1, 1.001)
	wantBetween(t, "calls in the next second", len(later), 88, 100)
	s.run(6 * sec)
	want(t, "pace", s.Status(s.time()).Models[0].RPM, 6000)
}

func TestEndless429sBackOffAndFailNoJob(t *testing.T) {
	s := newSim(t, mustPolicy(t, `models: {a: {provider: p, rpm: 6000}}`))
	s.provider = func(sent) attempt.Outcome { return fail(attempt.Throttled, 429, "slow down") }
	s.add(100, chat("", "u", "a"))
	s.run(5 * time.Minute)
	wantBetween(t, "calls", len(s.sent), 10, 25)
	s.script()
	s.run(35 * sec)
	want(t, "answered", s.count(answered), 100)
}

func TestAReturnedGrantCostsNothing(t *testing.T) {
	s := newSim(t, mustPolicy(t, `models: {a: {provider: p, rpm: 60, tpm: 12000}}`))
	returned := attempt.Outcome{Verdict: attempt.Returned, Took: 10 * ms}
	s.script(returned, returned)
	s.add(1, chat("", "first", "a"))
	s.add(1, chat("", "second", "a"))
	s.run(2 * sec)
	third := s.sent[2]
	want(t, "job", third.Job, "job0")
	want(t, "time", third.at, 20*ms)
	want(t, "number", third.Number, 1)
	want(t, "returns", third.Returns, 2)
	want(t, "the next job's time", s.sent[3].at, 1020*ms)
}

// Returns counts a job's missed turns. Its tolerance grows with them, which would let slow connections bunch.
func TestTheFirstFourSlowConnectionsDoNotCountAsMissedTurns(t *testing.T) {
	s := newSim(t, mustPolicy(t, `models: {a: {provider: p, rpm: 60}}`))
	connecting := attempt.Outcome{Verdict: attempt.Returned, Connecting: true, Took: 10 * ms}
	s.script(connecting, connecting, connecting, connecting, connecting)
	s.add(1, chat("", "u", "a"))
	s.run(sec)
	want(t, "returns after four", s.sent[4].Returns, 0)
	want(t, "returns after five", s.sent[5].Returns, 1)
}
