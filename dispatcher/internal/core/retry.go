package core

import (
	"cmp"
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
	// answersPerFailure is how many jobs a target must answer for each that fails, to count as working.
	answersPerFailure = 4
	// minBackoffInDoubt gives further jobs the time to show whether a target that has failed several is down.
	minBackoffInDoubt = 500 * time.Millisecond
)

func (c *Core) maxAttempts() int { return max(1, c.policy.Retry.Attempts) }

// tried reports whether a job has had its attempts at a target. The members of a pool share the model's, but each gets one.
func (c *Core) tried(past *targetHistory) bool {
	return past != nil && past.tries*past.sharedBy >= c.maxAttempts()
}

// ruledOut reports whether a job may never go to a target again. An outage that costs nothing never rules out an async job.
func (c *Core) ruledOut(j *job, past *targetHistory) bool {
	return past != nil && (past.unfit || past.billed >= c.maxAttempts() || !j.async() && c.tried(past) || c.now >= c.givesUpAt(j, past))
}

// givesUpAt returns when a waiting caller stops waiting to retry an error that may well be its
// request's own. A breaker that opened on that very error would otherwise keep it from the caller until max_wait.
func (c *Core) givesUpAt(j *job, past *targetHistory) moment {
	t := c.targets[past.id]
	if j.async() || !past.mayBeOwnFault() || t == nil || !t.coverage.Covers(j.user.Owner) {
		return never
	}
	return max(past.lastAt+c.policy.Retry.Max, past.retryAt+time.Millisecond)
}

func (past *targetHistory) mayBeOwnFault() bool {
	return past.throttles == 0 && past.last.Blame == attempt.Unproven && past.last.Body != nil
}

// movesOnAt returns when a job begins to prefer its other targets to one that has failed or refused it.
// A waiting caller's job does so once it has waited for fallback_after; an async one, once it has been refused for that long.
// Either does so at once if the target has been failing other jobs too.
func (c *Core) movesOnAt(j *job, past *targetHistory) moment {
	fallbackAfter := c.policy.Model(j.model()).FallbackAfter
	switch {
	case past.inDoubt:
		return past.lastAt
	case !j.async():
		return j.since + fallbackAfter
	case past.throttles > throttlesInPlace:
		return past.since + fallbackAfter
	default:
		return never
	}
}

// nextReplan returns when time alone next changes the plan of a job that has a history.
func (c *Core) nextReplan(j *job) moment {
	next := never
	if turn := j.history.turn; turn != nil {
		next = turn.until
	}
	for i := range j.history.targets {
		past := &j.history.targets[i]
		// The breaker may open later, so the job is looked at whether or not it will give up.
		for _, at := range [...]moment{past.retryAt, past.lastAt + c.policy.Retry.Max, c.givesUpAt(j, past)} {
			if at > c.now {
				next = min(next, at)
			}
		}
	}
	return next
}

// backoffEnds returns when a job's latest backoff is over.
func (j *job) backoffEnds() (at moment) {
	for _, past := range j.history.targets {
		at = max(at, past.retryAt)
	}
	return at
}

// decideRetry decides what follows an attempt that did not finish its job, and returns how long the job waits first.
// Where it goes next follows from its history: see plan. If it must fail, the history is given the problem.
func (c *Core) decideRetry(a *runningAttempt, o attempt.Outcome) (wait time.Duration) {
	h := a.job.history
	h.reported = a.id
	h.spent += o.Cost
	if o.Verdict == attempt.Returned {
		h.attempts--
		if o.Untranslatable != nil {
			c.afterUntranslatable(a, o.Untranslatable)
			return 0
		}
		// A longer grant would let slow connections bunch, and the next grant nearly always finds the one that was made.
		const maxConnects = 4
		if o.Connecting && h.connects < maxConnects {
			h.connects++
		} else {
			h.returns++
		}
		return 0
	}
	h.returns, h.connects, h.lastEnded = 0, 0, c.now
	switch o.Verdict {
	case attempt.Throttled:
		return c.afterThrottle(a, o)
	case attempt.Faulted, attempt.ModelUnusable, attempt.RequestUnfit:
		return c.afterFailure(a, o)
	case attempt.StreamBroke:
		a.job.noteCut(a, o, apierror.ProviderUnavailable)
		return c.afterFailure(a, o)
	case attempt.Lost:
		h.losses++
	}
	// Its worker stopped or died, which says nothing about the target.
	if o.SentContent || a.sentContent {
		a.job.noteCut(a, o, apierror.WorkerLost)
	}
	if h.losses >= maxLosses {
		h.problem = killsWorkers()
	}
	return 0
}

// noteCut records that the caller has only part of an answer. The job fails unless that can be continued.
func (j *job) noteCut(a *runningAttempt, o attempt.Outcome, code apierror.Code) {
	h := j.history
	if h.cutShort == nil {
		h.cutShort = cutShort(code, a.targetID.model, failureOf(o))
	}
	if o.Resume == nil {
		h.problem = h.cutShort
	} else {
		h.resume = o.Resume
	}
}

// afterThrottle returns how long a job waits after a 429, which spends none of its attempts.
func (c *Core) afterThrottle(a *runningAttempt, o attempt.Outcome) time.Duration {
	past := c.noteFailure(a, o)
	past.throttles++
	past.refused, past.taught = a.mark, cmp.Or(past.taught, a.taught)
	notReady := o.Limit != nil && o.Limit.NotReady
	if !a.ownThrottle && (notReady || past.throttles <= throttlesInPlace) {
		return 0 // it keeps its place, and the target's pause holds it back
	}
	_, pause := a.target.throttle.Pause(c.now)
	return c.rest(a.job, past, max(pause, askedWait(o))+c.backoff(past.throttles-throttlesInPlace)) // so that others go first
}

// afterFailure counts a failed attempt, and returns how long its job waits.
func (c *Core) afterFailure(a *runningAttempt, o attempt.Outcome) time.Duration {
	j, past := a.job, c.noteFailure(a, o)
	past.throttles = 0
	if o.CapTooLarge && !past.refusedCap {
		past.refusedCap = true
		return 0
	}
	if o.ReasoningRefused && !past.noReasoning {
		past.noReasoning = true
		return 0
	}
	past.counted = past.counted || a.counted
	past.unfit = o.Verdict == attempt.RequestUnfit
	switch {
	case o.Verdict == attempt.ModelUnusable:
		past.tries = max(past.tries, c.maxAttempts())
	case a.pass.IsProbe() && past.last.Blame == attempt.Server: // a job does not pay for finding that an outage goes on
	default:
		past.tries++
	}
	if o.Cost > 0 {
		past.billed++
	}
	if c.tried(past) && past.mayBeOwnFault() && c.worksForOthers(a.target, past) {
		past.unfit = true // or an async job would fail there until its max_wait
	}

	targets, problem := c.plan(j)
	if problem != nil {
		return 0
	}
	if !slices.ContainsFunc(targets, func(t *target) bool { return !c.tried(j.historyAt(t.idFor(j))) }) {
		return c.startOver(j, askedWait(o))
	}
	backoff := max(c.backoff(past.tries), askedWait(o))
	// Retries count for nothing with the breaker, so a dead target would get them all before it opened.
	past.inDoubt = past.counted && a.target.breaker.InDoubt()
	if past.inDoubt {
		backoff = max(backoff, minBackoffInDoubt)
	}
	return c.rest(j, past, backoff)
}

// worksForOthers reports whether a target has been answering, with few failures, while a job kept failing there.
func (c *Core) worksForOthers(t *target, past *targetHistory) bool {
	answers, failedJobs := t.tally.answers-past.tally.answers, t.tally.failedJobs-past.tally.failedJobs
	return t.newestAnswered > past.since && answers > answersPerFailure*failedJobs
}

// startOver gives an async job its attempts again, at every target, and returns how long it waits first.
func (c *Core) startOver(j *job, asked time.Duration) time.Duration {
	wait := max(c.jitter(c.policy.Retry.Max), asked)
	for i := range j.history.targets {
		past := &j.history.targets[i]
		past.tries, past.inDoubt, past.retryAt = 0, false, c.now+wait
		if t := c.targets[past.id]; t != nil {
			past.since, past.tally = c.now, t.tally
		}
	}
	return wait
}

// rest keeps a job from one target for a backoff, and returns how long it stays out of every queue:
// as long, unless it may move on to another target before that.
func (c *Core) rest(j *job, past *targetHistory, backoff time.Duration) time.Duration {
	past.retryAt = c.now + backoff
	targets, _ := c.plan(j)
	failed := slices.IndexFunc(targets, func(t *target) bool { return t.idFor(j) == past.id })
	if failed < 0 { // the plan has left it out already
		return 0
	}
	fallbackAfter, owner := c.policy.Model(j.model()).FallbackAfter, j.user.Owner
	inService := func(t *target) bool { return c.inService(t, t.standingOf(owner), fallbackAfter) }
	wait := backoff
	for i, t := range targets {
		switch other := j.historyAt(t.idFor(j)); {
		case i == failed || c.tried(other):
		case other != nil:
			wait = min(wait, max(other.retryAt, c.movesOnAt(j, past))-c.now)
		case inService(t) && !inService(targets[failed]):
			return 0
		default:
			wait = min(wait, c.movesOnAt(j, past)-c.now)
		}
	}
	return max(0, wait)
}

func askedWait(o attempt.Outcome) time.Duration {
	if o.Limit == nil {
		return 0
	}
	return o.Limit.RetryAfter
}

// noteFailure keeps a target's last error, for the job's caller.
func (c *Core) noteFailure(a *runningAttempt, o attempt.Outcome) *targetHistory {
	j := a.job
	if j.historyAt(a.targetID) == nil {
		j.history.targets = append(j.history.targets, targetHistory{id: a.targetID, sharedBy: c.membersFor(j, a.target), since: c.now, tally: a.target.tally})
	}
	past := j.historyAt(a.targetID)
	past.last, past.lastAt = failureOf(o), c.now
	return past
}

// membersFor counts the targets of t's model that could take a job, t among them.
func (c *Core) membersFor(j *job, t *target) int {
	count := 1
	if t.inPool() && j.class.Value().account == "" {
		for _, other := range c.chain(j) {
			if other != t && other.id.model == t.id.model && !j.passesOver(other) && j.sizeAt(other).Fits(other.spec) {
				count++
			}
		}
	}
	return count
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
