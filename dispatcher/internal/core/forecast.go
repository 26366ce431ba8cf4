package core

import (
	"time"

	"github.com/sluice/sluice/dispatcher/internal/pace"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/work"
)

const (
	// What a target assumes until its first answer.
	assumedOutput  = 1024
	assumedSeconds = 1

	// meanSpan is about how many recent attempts a forecast rests on.
	meanSpan = 32
	// maxInputRatio bounds how far odd answers, such as those to calls that name stored input, can inflate estimates.
	maxInputRatio = 4
)

// mean is a moving average.
type mean struct{ value, samples float64 }

func (m *mean) add(sample float64) { m.addOver(meanSpan, sample) }

// addOver adds a sample to a mean of about so many.
func (m *mean) addOver(span, sample float64) {
	m.samples = min(m.samples+1, span)
	m.value += (sample - m.value) / m.samples
}

func (m *mean) or(assumed float64) float64 {
	if m.samples == 0 {
		return assumed
	}
	return m.value
}

// forecast is what a target has learnt of its calls.
type forecast struct {
	estimated, counted mean // input tokens, by Sluice and by the provider
	limited            mean // the input tokens that count against the provider's limits
	cache              cacheForecast
	output             mean // of one choice
	seconds            mean
}

// learn takes an answered attempt into the target's forecast.
func (t *target) learn(now moment, user cacheUser, s work.Size, u work.Usage, took time.Duration) {
	f := &t.forecast
	if s == (work.Size{}) {
		return
	}
	f.seconds.add(took.Seconds())
	if u == (work.Usage{}) {
		return
	}
	if s.Choices > 0 {
		f.output.add(float64(u.Output) / float64(s.Choices))
	}
	if s.Input > 0 && !u.Estimated {
		f.estimated.add(float64(s.Input))
		f.counted.add(float64(u.Input))
		f.limited.add(float64(t.limitedInput(u)))
	}
	if t.skipsCachedInput() {
		f.cache.learn(now, user, u)
	}
}

// skipsCachedInput is false for a model that has left the policy, whose attempts may still be adopted.
func (t *target) skipsCachedInput() bool {
	return t.spec != nil && !t.spec.Provider.CountsCachedInput()
}

// limitedInput returns the input tokens that the provider counts against its limits.
func (t *target) limitedInput(u work.Usage) int64 {
	if t.skipsCachedInput() {
		return max(0, u.Input-u.Cached)
	}
	return u.Input
}

// countedCap returns the cap that a provider counts in full, used or not; 0 if it does not, or is sent none.
func (t *target) countedCap(s work.Size) int64 {
	switch {
	case !t.spec.Provider.CountsMaxTokens:
		return 0
	case s.Uncapped:
		return s.DefaultCap(t.spec)
	default:
		return s.Cap(t.spec)
	}
}

// need returns the tokens to reserve for a job's call, and how many it is likely to use.
func (t *target) need(now moment, j *job) tokenNeed {
	return t.needOf(j.sizeAt(t), t.freshShare(now, cacheUserOf(j)))
}

// freshShare returns how much of a user's input is likely to count against the provider's limits.
func (t *target) freshShare(now moment, u cacheUser) float64 {
	if !t.skipsCachedInput() {
		return 1
	}
	return t.forecast.cache.freshShare(now, u)
}

func (t *target) needOf(s work.Size, freshShare float64) tokenNeed {
	f := &t.forecast
	ratio := min(f.counted.or(1)/f.estimated.or(1), maxInputRatio)
	input, choices := float64(s.Input), float64(s.Choices)

	reserved := float64(s.Cap(t.spec))
	likely := min(f.output.or(reserved), reserved)
	if counted := float64(t.countedCap(s)); counted > 0 {
		reserved, likely = counted, counted
	} else if s.Output == 0 {
		reserved = f.output.or(assumedOutput)
		if t.spec.MaxOutput > 0 {
			reserved = min(reserved, float64(t.spec.MaxOutput))
		}
		likely = reserved
	}
	need := tokenNeed{
		input:  pace.Need{Reserved: input * max(minFreshShare, freshShare) * max(1, ratio), Likely: input * freshShare * ratio},
		output: pace.Need{Reserved: reserved * choices, Likely: likely * choices},
	}
	need.total = pace.Need{Reserved: need.input.Reserved + need.output.Reserved, Likely: need.input.Likely + need.output.Likely}
	need.boundBy(&t.spec.Limits)
	need.boundBy(&t.spec.Shared)
	need.boundBy(&t.spec.Provider.Limits)
	return need
}

// demand returns what a job's call is likely to take.
func (t *target) demand(now moment, j *job) demand {
	return demand{tokens: t.need(now, j).likely(), seconds: t.forecast.seconds.or(assumedSeconds)}
}

// usualDemand returns what anybody's call of a size is likely to take.
func (t *target) usualDemand(s work.Size) demand {
	f := &t.forecast
	return demand{tokens: t.needOf(s, f.limited.or(1)/max(1, f.counted.or(1))).likely(), seconds: f.seconds.or(assumedSeconds)}
}

// countedTokens returns the tokens that the provider has counted for a call that reserved so many.
func (t *target) countedTokens(s work.Size, reserved tokenCounts, o attempt.Outcome) tokenCounts {
	input := float64(t.limitedInput(o.Usage))
	if o.Usage == (work.Usage{}) {
		switch o.Verdict {
		case attempt.Returned, attempt.Throttled, attempt.Stopped: // a call that was stopped after it left has an estimate
			return tokenCounts{}
		case attempt.Faulted, attempt.ModelUnusable, attempt.RequestUnfit, attempt.Refused:
			input = float64(s.Input) // a failed call uses quota too
		default:
			return reserved
		}
	}
	if t.skipsCachedInput() && o.Usage.Cached == 0 && (o.Usage.Estimated || o.Usage.Input == 0) {
		input = min(input, reserved.input) // nothing says that the cache missed
	}
	output := float64(max(o.Usage.Output, t.countedCap(s)*s.Choices))
	return tokenCounts{input + output, input, output}
}
