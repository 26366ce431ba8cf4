package core

import (
	"time"

	"github.com/sluice/sluice/dispatcher/internal/breaker"
	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/status"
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
			c.requeue(j, c.decideRetry(a, o))
		}
	}
	c.release(a, o) // last, so that a refund moves a requeued job back to its old place
}

// updateTarget learns what an outcome says of its target's health and pace.
func (c *Core) updateTarget(a *runningAttempt, o attempt.Outcome) {
	t, result := a.target, breaker.Neutral
	switch verdict := o.Verdict; {
	case verdict == attempt.Throttled:
		c.weighThrottle(a, o)
	case a.job.route().Endpoint == api.CountTokens: // it runs no model, so it shows neither that one works nor that it fails
	case verdict == attempt.Answered:
		result = breaker.Success
		c.noteAnswer(a, o)
	case verdict == attempt.Faulted, verdict == attempt.ModelUnusable, verdict == attempt.StreamBroke:
		result = c.weighFailure(a, o)
	}
	wasClosed := t.breaker.State() == status.Closed
	if !t.breaker.Record(c.now, c.now-a.started, c.policy.Breaker, a.pass, result) {
		return
	}
	switch t.breaker.State() {
	case status.Closed:
		t.coverage = breaker.Coverage{}
		c.breakerChanged(t, "its probes were answered")
		c.returnToPools(t)
	case status.HalfOpen:
		c.breakerChanged(t, "a probe was answered")
	case status.Open:
		if wasClosed {
			t.coverage = t.suspects.Coverage()
			c.tripped = append(c.tripped, t)
		}
		c.breakerChanged(t, t.health.lastError)
		if failureOf(o).AllModels {
			c.leavePools(t)
		}
	}
}

func (c *Core) noteAnswer(a *runningAttempt, o attempt.Outcome) {
	t, owner := a.target, a.job.user.Owner
	t.tally.answers++
	t.inputTokens, t.cachedTokens = t.inputTokens+o.Usage.Input, t.cachedTokens+o.Usage.Cached
	t.newestAnswered = max(t.newestAnswered, a.started)
	t.accountAtFault = t.accountAtFault && a.started < t.accountFailedAt
	t.suspects.Answered(c.now, a.started, owner)
	t.throttled.Answered(c.now, a.started, owner)
	t.throttle.Accepted(a.mark)
	t.learn(c.now, cacheUserOf(a.job), a.size, o.Usage, o.Took)
	t.health.add(c.now, o.Took, true)
}

// weighFailure returns what a failed attempt counts for with its target's breaker.
func (c *Core) weighFailure(a *runningAttempt, o attempt.Outcome) breaker.Result {
	t, owner, failure := a.target, a.job.user.Owner, failureOf(o)
	t.health.add(c.now, o.Took, false)
	t.health.lastError = summarize(failure)
	if o.Blameless || t.breaker.Stale(a.pass) {
		return breaker.Neutral
	}
	past := a.job.historyAt(a.targetID)
	repeat := past != nil && past.counted
	// The owner's other jobs may be fine, so a job that has counted already makes nobody a suspect again.
	if repeat && !a.pass.IsProbe() || !t.suspects.Failed(c.now, owner) {
		return breaker.Neutral
	}
	c.noteAccountFault(t, failure)
	if t.breaker.State() != status.Closed {
		t.coverage.Add(owner)
	}
	if repeat {
		return breaker.Repeat
	}
	a.counted = true
	t.tally.failedJobs++
	return breaker.Failure
}

// noteAccountFault keeps whether a target's latest failure was its account's, and tells operators of the first of a run.
func (c *Core) noteAccountFault(t *target, failure attempt.Failure) {
	atFault := failure.Blame == attempt.Account
	if atFault && !t.accountAtFault {
		c.accountFaults = append(c.accountFaults, AccountFault{Model: t.id.model, Member: t.id.member, Reason: summarize(failure)})
	}
	t.accountAtFault, t.accountFailedAt = atFault, c.now
}

// weighThrottle pauses the target after a 429, unless the evidence says that the request drew it, and not the pace.
func (c *Core) weighThrottle(a *runningAttempt, o attempt.Outcome) {
	t, owner := a.target, a.job.user.Owner
	t.health.lastError = summarize(failureOf(o))
	past := a.job.historyAt(a.targetID)
	jobAtFault := past != nil && past.throttles >= throttlesInPlace && t.tally.answers > past.tally.answers
	a.ownThrottle = jobAtFault || !t.throttled.Failed(c.now, owner)
	a.losesTurn = a.ownThrottle || t.throttle.Current(a.mark) && t.throttle.Streak(a.mark) > 0
	switch {
	case !a.ownThrottle:
		if t.throttle.Current(a.mark) {
			a.taught = new(t.throttle.Checkpoint())
		}
		c.throttle(a, o.Limit)
	case jobAtFault && past.taught != nil && t.throttle.Current(past.refused) && t.newestAnswered > past.lastAt:
		// It was refused twice while the calls between were all taken, so its first refusal said nothing of the pace either.
		t.throttle.Retract(*past.taught)
		past.taught = nil
	}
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
