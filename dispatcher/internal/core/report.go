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
const patientThrottles = 2

// Report takes the outcome of an attempt. It ignores any but a job's current one.
func (c *Core) Report(now time.Time, o attempt.Outcome) {
	c.advance(now)
	call := c.calls.Get(o.Attempt)
	if call == nil || call.job.id != o.Job {
		return
	}
	c.judgeModel(call, o)
	j := call.job
	switch o.Verdict {
	case attempt.Answered, attempt.Refused, attempt.Stopped:
		if c.jobs.Get(j.id) == j {
			c.forget(j)
		}
	default:
		if c.detach(call) {
			c.requeue(j, c.judgeJob(call, o))
		}
	}
	c.release(call, o) // last, so that a refund moves a requeued job back to its old place
}

// judgeModel learns what an outcome says of its model.
func (c *Core) judgeModel(call *call, o attempt.Outcome) {
	l, result := call.lane, breaker.Neutral
	r := call.job.record(call.model)
	othersAnswered := r != nil && l.answers > r.answers
	switch o.Verdict {
	case attempt.Answered:
		result = breaker.Success
		l.answers++
		l.forecast.learn(call.size, o.Usage, o.Took)
		l.health.add(c.now, o.Took, true)
	case attempt.Faulted, attempt.Unusable, attempt.Broke:
		if jobsOwn := othersAnswered && r.faults >= c.attempts(); !jobsOwn && !o.Blameless {
			result = breaker.Failure
		}
		l.health.add(c.now, o.Took, false)
		l.health.lastError = summarize(failureOf(o))
	case attempt.Throttled:
		l.health.lastError = summarize(failureOf(o))
		if !othersAnswered || r.throttles < patientThrottles {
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

func (c *Core) throttle(call *call, limit *attempt.Limit) {
	t, refusal := &call.lane.throttle, pace.Refusal{Call: call.mark}
	if limit != nil {
		refusal.Pause, refusal.RPM = limit.RetryAfter, limit.RPM
		if f := &call.lane.forecast; limit.Tokens && limit.TPM > 0 && f.counted.value > 0 {
			refusal.RPM = float64(limit.TPM) / (f.counted.value + f.output.value)
		}
	}
	if refusal.Pause <= 0 && t.Current(call.mark) {
		refusal.Pause = c.backoff(t.Streak(call.mark) + 1)
	}
	t.Refused(c.now, refusal)
}

// judgeJob records a call that did not finish its job, and returns how long to wait before the next.
func (c *Core) judgeJob(call *call, o attempt.Outcome) (backoff time.Duration) {
	j, past := call.job, call.job.past
	past.reported = call.id
	past.spent += o.Cost
	if o.Verdict == attempt.Returned {
		past.calls--
		past.returns++
		return 0
	}
	past.returns = 0

	failure, code := failureOf(o), apierror.ProviderUnavailable
	switch o.Verdict {
	case attempt.Throttled:
		r := j.note(call, failure)
		if r.throttles++; r.throttles <= patientThrottles {
			return 0
		}
		_, pause := call.lane.throttle.Pause(c.now)
		return max(pause, askedWait(o)) + c.backoff(r.throttles-patientThrottles) // so that others go first
	case attempt.Faulted, attempt.Broke, attempt.Unusable, attempt.Unfit:
		c.blame(j.note(call, failure), o)
	case attempt.Lost:
		past.losses++
		code = apierror.WorkerLost
	default:
		code = apierror.WorkerLost
	}

	cut := o.Verdict == attempt.Broke || code == apierror.WorkerLost && (o.Spoke || call.spoke)
	if cut && past.first == "" {
		past.first, past.firstCode = call.model+": "+describe(failure), code
	}
	switch {
	case past.losses >= maxLosses:
		past.verdict = killsWorkers()
	case cut && o.Resume == nil:
		past.verdict = cutShort(j)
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
func (j *job) note(call *call, failure attempt.Failure) *record {
	if j.record(call.model) == nil {
		j.past.models = append(j.past.models, record{model: call.model, answers: call.lane.answers})
	}
	r := j.record(call.model)
	r.last = failure
	return r
}

func (c *Core) blame(r *record, o attempt.Outcome) {
	r.tries++
	r.faults++
	r.throttles = 0
	r.unfit = o.Verdict == attempt.Unfit
	if o.Verdict == attempt.Unusable {
		r.tries, r.faults = max(r.tries, c.attempts()), max(r.faults, c.attempts())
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
	if !slices.ContainsFunc(lanes, func(l *lane) bool { return !c.tried(j.record(l.nameFor(j))) }) {
		for i := range j.past.models { // an async job starts its chain over
			j.past.models[i].tries = 0
		}
		return c.jitter(c.policy.Retry.Max)
	}
	patience := c.policy.Model(j.model()).FallbackAfter
	next := slices.IndexFunc(lanes, func(l *lane) bool { return c.inService(l, patience) })
	failed := slices.IndexFunc(lanes, func(l *lane) bool { return l.nameFor(j) == model })
	if failed < 0 || next >= 0 && next != failed && j.record(lanes[next].nameFor(j)) == nil &&
		(c.tried(j.record(model)) || !c.inService(lanes[failed], patience)) {
		return 0
	}
	return c.backoff(j.record(model).tries)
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
