package provider

import (
	"time"

	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/work"
)

// guessOutput estimates, from the time that it ran, the output of a plain call whose answer never came.
func (c *Call) guessOutput() dialect.Tally {
	return dialect.Tally{EstimatedOutput: work.GuessOutput(time.Since(c.began), c.spec.Size.Choices)}
}

// silence is the time in which a stream showed nothing, and so may have been reasoning unseen.
type silence struct {
	past  time.Duration
	since time.Time // its latest content; zero before the first
}

// minSilence tells a pause from the gap between two tokens of a slow model.
const minSilence = time.Second

// interrupt notes that content has come, of a call that began at a time.
func (s *silence) interrupt(began time.Time) {
	if s.since.IsZero() {
		s.since = began
	}
	if gap := time.Since(s.since); gap >= minSilence {
		s.past += gap
	}
}

// restart begins the next silence. Time spent waiting for a slow caller, since interrupt, is none.
func (s *silence) restart() { s.since = time.Now() }

func (s *silence) total(began time.Time) time.Duration {
	if s.since.IsZero() {
		return time.Since(began)
	}
	if gap := time.Since(s.since); gap >= minSilence {
		return s.past + gap
	}
	return s.past
}

// usage fills in by estimate what the provider did not report.
// What it reported of an answer that is not complete is only a floor.
func (c *Call) usage(t dialect.Tally, complete bool) work.Usage {
	if c.spec.Endpoint.Spec().Free {
		return work.Usage{}
	}
	size, u := c.spec.Size, t.Reported
	c.billing = t.Billing
	if c.stream != nil && !complete {
		t.EstimatedOutput += work.GuessOutput(c.silence.total(c.began), size.Choices)
	}
	if size.Choices == 0 { // the endpoint generates nothing
		u.Output = 0
	} else if !complete || (u.Output == 0 && (t.EstimatedOutput > 0 || u.Input == 0)) {
		estimate := max(1, t.EstimatedOutput)
		if maxOutput := size.MaxOutput(c.spec.Target); maxOutput > 0 {
			estimate = min(estimate, maxOutput)
		}
		u.Output, u.Estimated = max(u.Output, estimate), true
	}
	if u.Input == 0 {
		u.Input, u.Estimated = max(1, size.Input), true
		if c.spec.Resume != nil {
			u.Input += c.spec.Resume.Tokens
		}
	}
	return u
}
