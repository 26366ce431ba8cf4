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

func (m *mean) add(sample float64) {
	m.samples = min(m.samples+1, meanSpan)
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
	output             mean // of one choice
	seconds            mean
}

func (f *forecast) learn(s work.Size, u work.Usage, took time.Duration) {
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
	}
}

// need returns the tokens to reserve for a call, and how many it is likely to use.
func (t *target) need(s work.Size) pace.Need {
	f := &t.forecast
	ratio := min(f.counted.or(1)/f.estimated.or(1), maxInputRatio)
	input, choices := float64(s.Input), float64(s.Choices)

	reserved := float64(s.Cap(t.spec))
	likely := min(f.output.or(reserved), reserved)
	if s.Output == 0 {
		reserved = f.output.or(assumedOutput)
		if t.spec.MaxOutput > 0 {
			reserved = min(reserved, float64(t.spec.MaxOutput))
		}
	}
	if s.Output == 0 || t.spec.Provider.CountsMaxTokens {
		likely = reserved
	}
	need := pace.Need{Reserved: input*max(1, ratio) + reserved*choices, Likely: input*ratio + likely*choices}
	// Asking for a billion tokens must not close the model for days.
	for _, minute := range [...]int64{t.spec.TPM, t.spec.Provider.TPM} {
		if minute > 0 {
			need.Reserved, need.Likely = min(need.Reserved, float64(minute)), min(need.Likely, float64(minute))
		}
	}
	return need
}

// demand returns what a call is likely to take.
func (t *target) demand(s work.Size) demand {
	return demand{tokens: t.need(s).Likely, seconds: t.forecast.seconds.or(assumedSeconds)}
}

// countedTokens returns the tokens that the provider has counted for a call that reserved so many.
func (t *target) countedTokens(s work.Size, reserved float64, o attempt.Outcome) float64 {
	used := o.Usage
	if used == (work.Usage{}) {
		switch o.Verdict {
		case attempt.Returned, attempt.Throttled, attempt.Stopped: // a call that was stopped after it left has an estimate
			return 0
		case attempt.Faulted, attempt.ModelUnusable, attempt.RequestUnfit, attempt.Refused:
			used.Input = s.Input // a failed call uses quota too
		default:
			return reserved
		}
	}
	if t.spec.Provider.CountsMaxTokens {
		return float64(used.Input + max(used.Output, s.Output*s.Choices))
	}
	return float64(used.Input + used.Output)
}
