package core

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/fair"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/work"
)

const (
	// maxWork bounds the jobs that one Dispatch grants, ends or moves.
	maxWork = 1024
	// maxSkips bounds the heads that one route may shed before the others get a look.
	maxSkips = 32
)

// Dispatch returns all that is to be done now.
func (c *Core) Dispatch(now time.Time) Step {
	c.advance(now)
	c.step = Step{Grants: c.step.Grants[:0], Abandoned: c.step.Abandoned[:0], Breakers: c.step.Breakers[:0]}
	c.wake, c.stepWork = never, 0
	c.tickBreakers()
	c.tickMoney()
	c.fireTimers()

	standing := c.wake
	for more := true; more; {
		c.wake = standing // only the last round's reasons to wait still hold
		if c.stepWork >= maxWork {
			c.wakeAt(c.now)
			break
		}
		more = c.runRound()
	}
	c.wakeForMoney()
	if c.timers.Len() > 0 {
		_, due := c.timers.First()
		c.wakeAt(due)
	}
	if c.wake != never {
		c.step.Wake = now.Add(max(0, c.wake-c.now))
	}
	c.step.Breakers, c.breakerChanges = append(c.step.Breakers, c.breakerChanges...), c.breakerChanges[:0]
	c.step.Shortfalls = slices.Collect(maps.Values(c.shortfalls))
	c.shortfalls = nil
	return c.step
}

func (c *Core) wakeAt(at moment) { c.wake = min(c.wake, at) }

// playRound grants at most one call, and reports whether anything changed.
func (c *Core) runRound() bool {
	c.round++
	work := c.stepWork
	c.dropEmptyQueues()
	c.candidates = c.candidates[:0]
	for _, r := range c.activeQueues {
		c.nominate(r)
	}
	if winner := c.pickNext(); winner != nil {
		c.grant(winner)
	} else if spill, ok := c.findOverdue(); ok {
		c.grant(&spill)
	}
	clear(c.candidates)
	return c.stepWork > work
}

// collect has a route offer its head, if the lane that serves it has room.
func (c *Core) nominate(r *queue) {
	for skips := 0; skips < maxSkips && !r.waitsForHolds; skips++ {
		j, ok := c.checkHead(r.jobs)
		if !ok {
			continue
		}
		if j == nil {
			return
		}
		l := c.serving(r)
		if l == nil {
			return
		}
		if _, ok := c.holdFor(j, l, r.jobs); !ok {
			c.stepWork++
			continue
		}
		if c.hasCapacity(l) {
			c.candidates = append(c.candidates, c.newCandidate(j, l, r.jobs))
		}
		return
	}
}

// vetHead returns the head of a queue, or nil if it has none. If that job
// may not go from here, it ends, moves or suspends it and reports false.
func (c *Core) checkHead(q *fair.Queue[*job]) (j *job, ok bool) {
	if j, ok = q.Head(); !ok || c.stepWork >= maxWork {
		return nil, true
	}
	switch {
	case c.now >= j.deadline():
		c.abandon(j, c.expired(j))
	case c.replan(j):
	case c.keyPaused(j):
		c.afterPauses = append(c.afterPauses, q.SuspendKey(c.share(j)))
	case c.ownerPaused(j):
		c.afterPauses = append(c.afterPauses, q.SuspendUser(c.share(j)))
	default:
		return j, true
	}
	c.stepWork++
	return nil, false
}

// keyGone reports whether a job's key has left the policy, and its budget with
// it. The job waits as if paused, since the key may be missing only by mistake.
func (c *Core) keyGone(j *job) bool { return j.user.Key != "" && c.policy.Keys[j.user.Key] == nil }

func (c *Core) keyPaused(j *job) bool {
	return c.keyGone(j) || c.pauses[work.Selector{Key: j.user.Key}]
}

func (c *Core) ownerPaused(j *job) bool {
	return c.keyPaused(j) || c.pauses[work.Selector{Key: j.user.Key, User: j.user.User}]
}

// hasRoom reports whether a lane can take a call now, tokens aside.
func (c *Core) hasCapacity(l *target) bool { return c.slots > 0 && c.reached(l.readyAt()) }

// reached reports whether a moment has come, and if not, asks to be woken for it.
func (c *Core) reached(at moment) bool {
	if at > c.now {
		c.wakeAt(at)
	}
	return at <= c.now
}

// findSpill finds an overdue job for a fallback that nobody else can use now. The oldest of the routes' heads goes.
func (c *Core) findOverdue() (best candidate, found bool) {
	for _, r := range c.activeQueues {
		j, _ := c.checkHead(r.overdue)
		if j == nil || found && best.job.seq < j.seq {
			continue
		}
		own := c.serving(r)
		for _, l := range r.targets {
			if l == own || !c.inService(l, r.fallbackAfter) || !c.hasCapacity(l) {
				continue
			}
			if o := c.newCandidate(j, l, r.overdue); c.hasSpareTokens(&o) {
				best, found = o, true
				break
			}
		}
	}
	return best, found
}

func (c *Core) hasSpareTokens(o *candidate) bool {
	for _, g := range o.target.limiters {
		if g.blockedRound == c.round || !c.reached(g.tokens.ReadyAt(o.need)) {
			return false
		}
	}
	return true
}

// grant starts the call of an offer.
func (c *Core) grant(o *candidate) {
	c.stepWork++
	j, l := o.job, o.target
	hold, ok := c.holdFor(j, l, o.source) // a later route of this round may have barred its budget
	if !ok {
		return
	}
	c.lastAttempt.N++
	call := &runningAttempt{id: c.lastAttempt, need: o.need, share: o.share, demand: l.demand(j.size()), source: o.source}
	call.costTarget = o.queue.targets[0]
	if o.source == o.queue.overdue {
		call.costTarget = o.queue.targets[1]
	} else {
		c.chargeAcrossQueues(o, call)
	}
	call.charged = o.source.Serve(o.share, j)
	for i, g := range l.limiters {
		call.turns[i] = g.requests.Take(c.now)
		g.tokens.Take(c.now, o.need)
	}
	call.mark, call.pass = l.throttle.Take(c.now), l.breaker.Take()
	c.start(j, l, call)
	j.history.attempts++

	if hold > 0 {
		c.budgetView.Hold(c.wall, call.id, j.user.Owner, call.model, hold)
	}
	c.step.Grants = append(c.step.Grants, Grant{
		Grant: attempt.Grant{
			Attempt: call.id, Job: j.id, Model: call.model, Target: l.spec.Name, Number: j.history.attempts,
			Waited: c.now - j.since, Spent: j.history.spent, Hold: hold, Resume: j.history.resume,
		},
		Owner:    j.user.Owner,
		Tier:     j.class.Value().tier,
		Fallback: call.model != j.model(),
		Paced:    l.limiters[targetLimiter].paced || l.limiters[providerLimiter].paced || !l.throttle.Calm(c.now),
		Returns:  j.history.returns,
	})
}
