package core

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/fair"
)

const (
	// maxWork bounds the jobs that one Dispatch grants, abandons or moves, since its caller holds a lock meanwhile.
	maxWork = 1024
	// maxSkips bounds how many jobs in a row one queue may abandon, move or set aside before the others have a turn.
	maxSkips = 32
)

// Dispatch returns all that is to be done now.
func (c *Core) Dispatch(now time.Time) Step {
	c.advance(now)
	c.step = Step{Grants: c.step.Grants[:0], Abandoned: c.step.Abandoned[:0], Breakers: c.step.Breakers[:0]}
	c.wake, c.stepWork = never, 0
	c.endDelays()
	c.tickBreakers()
	c.tickHolds()
	c.tickParked()
	c.fireTimers()
	c.reviewDeadlines()

	wakeForTimers := c.wake
	for more := true; more; {
		c.wake = wakeForTimers // only the last round's reasons to wait still hold
		if c.stepWork >= maxWork {
			c.wakeAt(c.now)
			break
		}
		more = c.runRound()
	}
	c.noteDelays()
	c.restoreSkipped()
	c.wakeForHolds()
	c.wakeForParked()
	if c.timers.Len() > 0 {
		_, due := c.timers.First()
		c.wakeAt(due)
	}
	if c.wake != never {
		c.step.Wake = now.Add(max(0, c.wake-c.now))
	}
	c.step.Breakers, c.breakerChanges = append(c.step.Breakers, c.breakerChanges...), c.breakerChanges[:0]
	c.step.Homes, c.newHomes = c.newHomes, nil
	c.step.AccountFaults, c.accountFaults = c.accountFaults, nil
	c.step.Shortfalls = slices.Collect(maps.Values(c.shortfalls))
	c.shortfalls = nil
	return c.step
}

func (c *Core) wakeAt(at moment) { c.wake = min(c.wake, at) }

// runRound grants at most one attempt, and reports whether anything changed.
func (c *Core) runRound() bool {
	c.round++
	workBefore := c.stepWork
	c.dropEmptyQueues()
	c.candidates = c.candidates[:0]
	anyYields := false
	for _, q := range c.activeQueues {
		switch {
		case q.yields:
			anyYields = true
		case q.lineFor == nil:
			c.nominate(q)
		default:
			c.nominateFromLine(q)
		}
	}
	if winner := c.pickNext(); winner != nil {
		c.grant(winner)
	} else if overdue, ok := c.findOverdue(); ok {
		c.grant(&overdue)
	}
	clear(c.candidates)
	if anyYields && c.stepWork == workBefore {
		c.runSpareRound()
	}
	return c.stepWork > workBefore
}

// nominate makes the head of a queue a candidate, if it can be paid for and the target that serves the queue has capacity.
func (c *Core) nominate(q *queue) {
	first, _ := q.jobs.Head()
	for skips := 0; skips < maxSkips; skips++ {
		j, ok := c.checkHead(q.jobs)
		if !ok {
			continue
		}
		if j == nil {
			return
		}
		t := c.serving(q)
		if t == nil {
			return
		}
		if q.yields {
			if c.nominateForSpare(j, q, t) {
				return
			}
			c.stepWork++
			continue
		}
		if t.inPool() && len(q.targets) > 1 {
			chosen, lineWait := c.chooseMember(j, q, t)
			if lineWait > 0 {
				if _, ok := c.holdFor(j, chosen, q.jobs); ok { // or it would stand in the line with no money to leave
					c.joinLine(j, chosen, lineWait)
				}
				c.stepWork++
				continue
			}
			if chosen == nil {
				return
			}
			t = chosen
		}
		if c.setAsideOverShare(j, t, q.jobs) {
			c.stepWork++
			continue
		}
		if _, ok := c.holdFor(j, t, q.jobs); !ok {
			c.stepWork++
			continue
		}
		if c.hasCapacity(t) {
			c.candidates = append(c.candidates, c.newCandidate(j, t, q.jobs))
		}
		return
	}
	// Moving a job costs its owner no turn, so a long backlog on its way to another queue would keep everyone else waiting.
	if j, ok := q.jobs.Head(); ok && j.user == first.user {
		c.skipped = append(c.skipped, skippedOwner{q.jobs.SkipUser(c.share(j)), c.now})
	}
}

// checkHead returns the head of a fair queue, or nil if it has none. If that job may not
// leave from here, checkHead abandons it, moves it or sets its owner aside, and reports false.
func (c *Core) checkHead(source *fair.Queue[*job]) (*job, bool) {
	j, ok := source.Head()
	if !ok || c.stepWork >= maxWork {
		return nil, true
	}
	switch {
	case c.now >= j.expiry():
		c.abandon(j, c.expired(j))
	case c.replan(j):
	case c.keyPaused(j):
		c.afterPauses = append(c.afterPauses, source.SuspendKey(c.share(j)))
	case c.ownerPaused(j):
		c.afterPauses = append(c.afterPauses, source.SuspendUser(c.share(j)))
	default:
		return j, true
	}
	c.stepWork++
	return nil, false
}

// hasCapacity reports whether a target can take an attempt now, tokens aside.
func (c *Core) hasCapacity(t *target) bool { return c.slots > 0 && c.reached(t.readyAt()) }

// reached reports whether a moment has come, and if not, asks to be woken for it.
func (c *Core) reached(at moment) bool {
	if at > c.now {
		c.wakeAt(at)
	}
	return at <= c.now
}

// findOverdue finds a job that has waited for fallback_after, and a fallback that no other job can use now.
// Of the queues' first such jobs, the oldest goes.
func (c *Core) findOverdue() (best candidate, found bool) {
	for _, q := range c.activeQueues {
		j, _ := c.checkHead(q.overdue)
		if j == nil || found && best.job.seq < j.seq {
			continue
		}
		if cand, ok := c.fallbackFor(j, q); ok {
			best, found = cand, true
		}
	}
	return best, found
}

// fallbackFor returns an overdue job's first fallback that can take it now. In a pool, that is its conversation's member if it can.
func (c *Core) fallbackFor(j *job, q *queue) (best candidate, found bool) {
	serving := c.serving(q)
	for _, t := range q.targets {
		if found && t.id.model != best.target.id.model {
			break
		}
		ownModel := serving != nil && t.id.model == serving.id.model
		if ownModel || t.inLine > 0 || !c.inService(t, q.standingAt(t), q.fallbackAfter) || c.betterProbeWaits(q, t) || !c.hasCapacity(t) {
			continue
		}
		if excess, until := c.overShareAt(j, t); excess != withinShare {
			c.wakeAt(until)
			continue
		}
		if cand := c.newCandidate(j, t, q.overdue); (!found || c.isHome(j, t)) && c.hasUnclaimedTokens(&cand) {
			best, found = cand, true
		}
	}
	return best, found
}

func (c *Core) hasUnclaimedTokens(cand *candidate) bool {
	for _, lim := range cand.target.limiters {
		if lim.blockedRound == c.round || !c.reached(lim.tokens.ReadyAt(cand.need)) {
			return false
		}
	}
	return true
}
