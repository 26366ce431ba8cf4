package core

import (
	"time"

	"github.com/sluice/sluice/dispatcher/internal/breaker"
	"github.com/sluice/sluice/internal/attempt"
)

// Report takes the outcome of an attempt. It ignores any but a job's current one.
func (c *Core) Report(now time.Time, o attempt.Outcome) {
	c.advance(now)
	a := c.running.Get(o.Attempt)
	if a == nil || a.job.id != o.Job {
		return
	}
	c.updateTarget(a, o)
	j := a.job
	switch o.Verdict {
	case attempt.Answered, attempt.Refused, attempt.Stopped:
		if c.jobs.Get(j.id) == j {
			c.forget(j)
		}
	default:
		if c.detach(a) {
			c.requeue(j, c.updateJob(a, o))
		}
	}
	c.release(a, o) // last, so that a refund moves a requeued job back to its old place
}

// updateTarget learns what an outcome says of its target's health and pace.
func (c *Core) updateTarget(a *runningAttempt, o attempt.Outcome) {
	t, result := a.target, breaker.Neutral
	past := a.job.historyAt(a.targetID)
	othersAnswered := past != nil && t.answers > past.answers
	switch o.Verdict {
	case attempt.Answered:
		result = breaker.Success
		t.answers++
		t.forecast.learn(a.size, o.Usage, o.Took)
		t.health.add(c.now, o.Took, true)
	case attempt.Faulted, attempt.ModelUnusable, attempt.StreamBroke:
		if jobIsAtFault := othersAnswered && past.faults >= c.maxAttempts(); !jobIsAtFault && !o.Blameless {
			result = breaker.Failure
		}
		t.health.add(c.now, o.Took, false)
		t.health.lastError = summarize(failureOf(o))
	case attempt.Throttled:
		t.health.lastError = summarize(failureOf(o))
		if !othersAnswered || past.throttles < throttlesInPlace {
			c.throttle(a, o.Limit)
		}
	}
	if !t.breaker.Record(c.now, c.policy.Breaker, a.pass, result) {
		return
	}
	if result == breaker.Success {
		c.breakerChanged(t, "its probes were answered")
		return
	}
	c.tripped = append(c.tripped, t)
	c.breakerChanged(t, t.health.lastError)
}

func failureOf(o attempt.Outcome) attempt.Failure {
	switch {
	case o.Failure != nil:
		return *o.Failure
	case o.Verdict == attempt.Lost:
		return attempt.Failure{Message: "its worker died or froze"}
	case o.Verdict == attempt.Interrupted:
		return attempt.Failure{Message: "its worker stopped"}
	default:
		return attempt.Failure{Message: string(o.Verdict)}
	}
}
