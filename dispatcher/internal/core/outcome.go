package core

import (
	"slices"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/breaker"
	"github.com/sluice/sluice/dispatcher/internal/pace"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
)

// maxLosses is how many workers may die under a job.
const maxLosses = 3

// patientThrottles is how many 429s in a row a job keeps its place through. More suggest that it is the cause.
const throttlesInPlace = 2

// Report takes the outcome of an attempt. It ignores any but a job's current one.
func (c *Core) Report(now time.Time, o attempt.Outcome) {
	c.advance(now)
	call := c.running.Get(o.Attempt)
	if call == nil || call.job.id != o.Job {
		return
	}
	c.updateTarget(call, o)
	j := call.job
	switch o.Verdict {
	case attempt.Answered, attempt.Refused, attempt.Stopped:
		if c.jobs.Get(j.id) == j {
			c.forget(j)
		}
	default:
		if c.detach(call) {
			c.requeue(j, c.updateJob(call, o))
		}
	}
	c.release(call, o) // last, so that a refund moves a requeued job back to its old place
}

// judgeModel learns what an outcome says of its model.
func (c *Core) updateTarget(call *runningAttempt, o attempt.Outcome) {
	l, result := call.target, breaker.Neutral
	r := call.job.historyAt(call.model)
	othersAnswered := r != nil && l.answers > r.answers
	switch o.Verdict {
	case attempt.Answered:
		result = breaker.Success
		l.answers++
		l.forecast.learn(call.size, o.Usage, o.Took)
		l.health.add(c.now, o.Took, true)
	case attempt.Faulted, attempt.Unusable, attempt.Broke:
		if jobsOwn := othersAnswered && r.faults >= c.maxAttempts(); !jobsOwn && !o.Blameless {
			result = breaker.Failure
		}
		l.health.add(c.now, o.Took, false)
		l.health.lastError = summarize(failureOf(o))
	case attempt.Throttled:
		l.health.lastError = summarize(failureOf(o))
		if !othersAnswered || r.throttles < throttlesInPlace {
			c.throttle(call, o.Limit)
		}
	}
	if !l.breaker.Record(c.now, c.policy.Breaker, call.pass, result) {
		return
	}
	if result == breaker.Success {
		c.breakerChanged(l, "its probes were answered")
		return
	}
	c.tripped = append(c.tripped, l)
	c.breakerChanged(l, l.health.lastError)
}

func (c *Core) throttle(call *runningAttempt, limit *attempt.Limit) {
	t, refusal := &call.target.throttle, pace.Refusal{Call: call.mark}
	if limit != nil {
		refusal.Pause, refusal.RPM = limit.RetryAfter, limit.RPM
		if f := &call.target.forecast; limit.Tokens && limit.TPM > 0 && f.counted.value > 0 {
			refusal.RPM = float64(limit.TPM) / (f.counted.value + f.output.value)
		}
	}
	if refusal.Pause <= 0 && t.Current(call.mark) {
		refusal.Pause = c.backoff(t.Streak(call.mark) + 1)
	}
	t.Refused(c.now, refusal)
}

// judgeJob records a call that did not finish its job, and returns how long to wait before the next.
func (c *Core) updateJob(call *runningAttempt, o attempt.Outcome) (backoff time.Duration) {
	j, past := call.job, call.job.history
	past.reported = call.id
	past.spent += o.Cost
	if o.Verdict == attempt.Returned {
		past.attempts--
		past.returns++
		return 0
	}
	past.returns = 0

	failure, code := failureOf(o), apierror.ProviderUnavailable
	switch o.Verdict {
	case attempt.Throttled:
		r := j.noteFailure(call, failure)
		if r.throttles++; r.throttles <= throttlesInPlace {
			return 0
		}
		_, pause := call.target.throttle.Pause(c.now)
		return max(pause, askedWait(o)) + c.backoff(r.throttles-throttlesInPlace) // so that others go first
	case attempt.Faulted, attempt.Broke, attempt.Unusable, attempt.Unfit:
		c.countFailure(j.noteFailure(call, failure), o)
	case attempt.Lost:
		past.losses++
		code = apierror.WorkerLost
	default:
		code = apierror.WorkerLost
	}

	cut := o.Verdict == attempt.Broke || code == apierror.WorkerLost && (o.Spoke || call.sentContent)
	if cut && past.cutCause == "" {
		past.cutCause, past.cutCode = call.model+": "+describe(failure), code
	}
	switch {
	case past.losses >= maxLosses:
		past.problem = killsWorkers()
	case cut && o.Resume == nil:
		past.problem = cutShort(j)
	case cut:
		past.resume = o.Resume
	}
	if code == apierror.WorkerLost {
		return 0
	}
	if backoff = c.backoffAfter(j, call.model); backoff > 0 {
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

// note keeps a model's last error.
func (j *job) noteFailure(call *runningAttempt, failure attempt.Failure) *targetHistory {
	if j.historyAt(call.model) == nil {
		j.history.targets = append(j.history.targets, targetHistory{model: call.model, answers: call.target.answers})
	}
	r := j.historyAt(call.model)
	r.last = failure
	return r
}

func (c *Core) countFailure(r *targetHistory, o attempt.Outcome) {
	r.tries++
	r.faults++
	r.throttles = 0
	r.unfit = o.Verdict == attempt.Unfit
	if o.Verdict == attempt.Unusable {
		r.tries, r.faults = max(r.tries, c.maxAttempts()), max(r.faults, c.maxAttempts())
	}
	if o.Cost > 0 {
		r.billed++
	}
}

// backoffAfter returns how long a job waits after a model has failed it. It need not wait to go to another.
func (c *Core) backoffAfter(j *job, model string) time.Duration {
	lanes, problem := c.plan(j)
	if problem != nil {
		return 0
	}
	if !slices.ContainsFunc(lanes, func(l *target) bool { return !c.tried(j.historyAt(l.modelFor(j))) }) {
		for i := range j.history.targets { // an async job starts its chain over
			j.history.targets[i].tries = 0
		}
		return c.jitter(c.policy.Retry.Max)
	}
	patience := c.policy.Model(j.model()).FallbackAfter
	next := slices.IndexFunc(lanes, func(l *target) bool { return c.inService(l, patience) })
	failed := slices.IndexFunc(lanes, func(l *target) bool { return l.modelFor(j) == model })
	if failed < 0 || next >= 0 && next != failed && j.historyAt(lanes[next].modelFor(j)) == nil &&
		(c.tried(j.historyAt(model)) || !c.inService(lanes[failed], patience)) {
		return 0
	}
	return c.backoff(j.historyAt(model).tries)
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
