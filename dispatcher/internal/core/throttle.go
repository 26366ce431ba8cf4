package core

import (
	"github.com/sluice/sluice/dispatcher/internal/pace"
	"github.com/sluice/sluice/internal/attempt"
)

// throttle pauses and slows a target after a 429.
func (c *Core) throttle(a *runningAttempt, limit *attempt.Limit) {
	throttle, refusal := &a.target.throttle, pace.Refusal{Call: a.mark}
	if limit != nil {
		refusal.Pause, refusal.RPM, refusal.NotReady = limit.RetryAfter, limit.RPM, limit.NotReady
		if f := &a.target.forecast; limit.Tokens && limit.TPM > 0 && f.counted.value > 0 {
			refusal.RPM = float64(limit.TPM) / max(1, f.limited.value+f.output.value)
		}
	}
	if refusal.Pause <= 0 && throttle.Current(a.mark) {
		refusal.Pause = c.backoff(throttle.Streak(a.mark) + 1)
	}
	if throttle.Current(a.mark) && throttle.Streak(a.mark) == 0 && !refusal.NotReady {
		for _, lim := range a.limiters {
			lim.tokens.Ease(c.now, refusal.Pause)
		}
	}
	throttle.Refused(c.now, refusal)
}
