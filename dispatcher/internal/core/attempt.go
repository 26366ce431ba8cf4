package core

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/breaker"
	"github.com/sluice/sluice/dispatcher/internal/fair"
	"github.com/sluice/sluice/dispatcher/internal/pace"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// A runningAttempt remembers all that its grant took, so that each part can be given back or corrected when it ends.
type runningAttempt struct {
	id          attempt.ID
	job         *job
	target      *target
	targetID    targetID               // under the name that the job asked for, where names share a target
	limiters    [limiterCount]*limiter // the target's may change with the policy
	occupies    [limiterCount]bool     // it is counted in that limiter's occupants
	spare       bool                   // it takes spare capacity
	background  bool                   // its job is background work, urgent or not
	size        work.Size
	started     moment
	wait        status.Stay // the one before it
	sentContent bool        // the caller has part of the answer
	awaited     bool        // nothing has been heard from its provider

	// What its outcome was found to mean.
	counted     bool             // its failure counted against the target
	ownThrottle bool             // its 429 paused nobody else
	losesTurn   bool             // its 429 was its own, or came straight after a pause, so another owner goes first
	taught      *pace.Checkpoint // what its target's throttle knew before its 429

	// An adopted attempt has none of the rest: another dispatcher charged for it.
	turns      [limiterCount]pace.Turn
	need       tokenNeed
	mark       pace.Mark
	pass       breaker.Pass
	hold       policy.Money
	home       *home // of its conversation, if it went to a pool
	overtook   []*reservation
	share      fair.Share
	demand     demand
	arbiters   [limiterCount]*fair.Arbiter
	source     *fair.Queue[*job] // the fair queue that it was taken from
	costTarget *target           // the target by whose limits source measures cost
	charged    float64           // what source charged its owner
}

// start turns a waiting job into a running one.
func (c *Core) start(j *job, t *target, a *runningAttempt) {
	c.stopWaiting(j)
	a.job, a.target, a.limiters = j, t, t.limiters
	a.targetID, a.size, a.started = t.idFor(j), j.sizeAt(t), c.now
	a.spare, a.background = j.yields(), j.background()
	h := j.ensureHistory()
	h.running, h.waitsForHolds, h.waitedInLine = a, false, false
	c.running.Put(a.id, a)
	t.running++
	a.awaited = true
	t.silence.await(c.now, 1)
	for i, lim := range a.limiters {
		lim.running++
		lim.noteStart(c.now, a)
		a.occupies[i] = lim.concurrency > 0 && !a.spare
		if a.occupies[i] {
			lim.occupants.take(c.now, j.user.Owner)
		}
	}
}

// release frees an attempt's slots, and replaces the estimates that it was charged by what it really used.
func (c *Core) release(a *runningAttempt, o attempt.Outcome) {
	c.running.Delete(a.id)
	c.endOvertaking(a)
	c.endAwaiting(a, providerSpoke(a, o))
	if a.home != nil {
		a.home.running--
	}
	t := a.target
	t.running--
	t.lastUsed = c.now
	for i, lim := range a.limiters {
		lim.noteEnd(c.now, a, o.Verdict == attempt.Answered)
		lim.running--
		if a.occupies[i] {
			lim.occupants.release(c.now, a.job.user.Owner)
		}
	}
	if a.source == nil {
		return
	}
	used := demand{tokens: t.countedTokens(a.size, a.need.reserved(), o), seconds: cmp.Or(o.Took, c.now-a.started).Seconds()}
	if a.losesTurn { // a refusal is over so soon that it would cost next to nothing
		used.seconds = max(used.seconds, a.demand.seconds)
	}
	served := 1.0
	if o.Verdict == attempt.Returned || o.Verdict == attempt.Throttled && !a.losesTurn {
		served = 0
		a.source.Undo(a.share, a.charged)
	} else {
		a.source.Settle(a.share, a.costTarget.cost(used)-a.charged)
	}
	for i, lim := range a.limiters {
		lim.tokens.Correct(c.now, a.need, used.tokens)
		if o.Verdict == attempt.Returned {
			lim.requests.GiveBack(a.turns[i])
		}
		if arbiter := a.arbiters[i]; arbiter != nil {
			arbiter.Settle(a.share, served*lim.cost(used)-lim.cost(a.demand))
		}
	}
}

// detach separates a job from its attempt, and reports whether the job is unfinished, and so waits again.
func (c *Core) detach(a *runningAttempt) bool {
	j := a.job
	j.history.running = nil
	if c.jobs.Get(j.id) != j {
		return false
	}
	j.since += c.now - a.started // time at a provider is not time in the queue
	c.counts.startWaiting(j)
	return true
}

// requeue puts a waiting job back on a queue, after a backoff.
func (c *Core) requeue(j *job, backoff time.Duration) {
	switch {
	case j.cancelled() || j.history.problem != nil:
		c.timers.Set(j, c.now)
	case backoff > 0:
		c.timers.Set(j, min(c.now+backoff, j.expiry()))
	default:
		j.history.problem = c.place(j)
		if j.history.problem != nil {
			c.timers.Set(j, c.now)
		}
	}
}
