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

// usage fills in by estimate what the provider did not report.
// What it reported of an answer that is not complete is only a floor.
func (c *Call) usage(t dialect.Tally, complete bool) work.Usage {
	if c.spec.Endpoint.Spec().Free {
		return work.Usage{}
	}
	size, u := c.spec.Size, t.Reported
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
