package core

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
)

const (
	// maxLosses is how many workers may die under a job before it is taken to be what kills them.
	maxLosses = 3
	// throttlesInPlace is through how many 429s in a row a job keeps its place. More suggest that it is their cause.
	throttlesInPlace = 2
)

func (c *Core) maxAttempts() int { return max(1, c.policy.Retry.Attempts) }

// tried reports whether a job has had its attempts at a target.
func (c *Core) tried(past *targetHistory) bool { return past != nil && past.tries >= c.maxAttempts() }

// ruledOut reports whether a job may never go to a target again. Failures that cost nothing never rule out an async job.
func (c *Core) ruledOut(j *job, past *targetHistory) bool {
	return past != nil && (past.unfit || past.billed >= c.maxAttempts() || !j.async() && c.tried(past))
}

// updateJob decides what follows an attempt that did not finish its job, and returns how long the job waits first.
// Where it goes next follows from its history: see plan. If it must fail, the history is given the problem.
func (c *Core) updateJob(a *runningAttempt, o attempt.Outcome) (backoff time.Duration) {
	j, h := a.job, a.job.history
	h.reported = a.id
	h.spent += o.Cost
	if o.Verdict == attempt.Returned {
		h.attempts--
		h.returns++
		return 0
	}
	h.returns = 0

	failure, code := failureOf(o), apierror.ProviderUnavailable
	switch o.Verdict {
	case attempt.Throttled:
		past := j.noteFailure(a, failure)
		past.throttles++
		if past.throttles <= throttlesInPlace {
			return 0
		}
		_, pause := a.target.throttle.Pause(c.now)
		return max(pause, askedWait(o)) + c.backoff(past.throttles-throttlesInPlace) // so that others go first
	case attempt.Faulted, attempt.StreamBroke, attempt.ModelUnusable, attempt.RequestUnfit:
		c.countFailure(j.noteFailure(a, failure), o)
	case attempt.Lost:
		h.losses++
		code = apierror.WorkerLost
	default:
		code = apierror.WorkerLost
	}

	cut := o.Verdict == attempt.StreamBroke || code == apierror.WorkerLost && (o.SentContent || a.sentContent)
	if cut && h.cutShort == nil {
		h.cutShort = cutShort(code, a.targetID.model, failure)
	}
	switch {
	case h.losses >= maxLosses:
		h.problem = killsWorkers()
	case cut && o.Resume == nil:
		h.problem = h.cutShort
	case cut:
		h.resume = o.Resume
	}
	if code == apierror.WorkerLost {
		return 0
	}
	backoff = c.backoffAfter(j, a.targetID)
	if backoff > 0 {
		backoff = max(backoff, askedWait(o))
	}
	return backoff
}

func askedWait(o attempt.Outcome) time.Duration {
	if o.Limit == nil {
		return 0
	}
	return o.Limit.RetryAfter
}

// noteFailure keeps a target's last error, for the job's caller.
func (j *job) noteFailure(a *runningAttempt, failure attempt.Failure) *targetHistory {
	if j.historyAt(a.targetID) == nil {
		j.history.targets = append(j.history.targets, targetHistory{id: a.targetID, answers: a.target.answers})
	}
	past := j.historyAt(a.targetID)
	past.last = failure
	return past
}

func (c *Core) countFailure(past *targetHistory, o attempt.Outcome) {
	past.tries++
	past.faults++
	past.throttles = 0
	past.unfit = o.Verdict == attempt.RequestUnfit
	if o.Verdict == attempt.ModelUnusable {
		past.tries, past.faults = max(past.tries, c.maxAttempts()), max(past.faults, c.maxAttempts())
	}
	if o.Cost > 0 {
		past.billed++
	}
}

// backoffAfter returns how long a job waits after a target has failed it. It need not wait to go to another.
func (c *Core) backoffAfter(j *job, failedAt targetID) time.Duration {
	targets, problem := c.plan(j)
	if problem != nil {
		return 0
	}
	if !slices.ContainsFunc(targets, func(t *target) bool { return !c.tried(j.historyAt(t.idFor(j))) }) {
		for i := range j.history.targets { // an async job starts its chain over
			j.history.targets[i].tries = 0
		}
		return c.jitter(c.policy.Retry.Max)
	}
	failed := slices.IndexFunc(targets, func(t *target) bool { return t.idFor(j) == failedAt })
	if failed < 0 {
		return 0
	}
	fallbackAfter := c.policy.Model(j.model()).FallbackAfter
	next := slices.IndexFunc(targets, func(t *target) bool { return c.inService(t, fallbackAfter) })
	nextIsUntried := next >= 0 && next != failed && j.historyAt(targets[next].idFor(j)) == nil
	if nextIsUntried && (c.tried(j.historyAt(failedAt)) || !c.inService(targets[failed], fallbackAfter)) {
		return 0
	}
	return c.backoff(j.historyAt(failedAt).tries)
}

// backoff returns the wait after the nth failure in a row.
func (c *Core) backoff(n int) time.Duration {
	wait := c.policy.Retry.Base
	for ; n > 1 && wait < c.policy.Retry.Max; n-- {
		wait *= 2
	}
	return c.jitter(min(wait, c.policy.Retry.Max))
}

// jitter returns between a half and the whole of a wait.
func (c *Core) jitter(wait time.Duration) time.Duration {
	return max(time.Millisecond, wait-time.Duration(c.random.Float64()*float64(wait/2)))
}
