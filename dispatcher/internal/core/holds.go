package core

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/fair"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// Jobs with smaller holds may overtake one that waits for held money, until it has waited for
	// maxOvertakenFor or maxOvertaken users wait. Then all who draw on that budget wait with it.
	maxOvertakenFor = 10 * time.Second
	maxOvertaken    = 16
	// recheckHoldsEvery is how often waiting jobs look at their budgets unprompted, since no event announces a new day.
	recheckHoldsEvery = time.Second
)

// A holdWait is the jobs that would fit in one budget, once running attempts have settled their holds.
type holdWait struct {
	resume       []func() // each puts a waiting owner back in its queue's order
	noOvertaking bool
}

// holdFor returns how much to hold for an attempt: the most that it can cost. If money held for other
// attempts is in the way, it sets the job's owner aside in source until that changes, and reports false.
func (c *Core) holdFor(j *job, t *target, source *fair.Queue[*job]) (hold policy.Money, ok bool) {
	applied := c.budgets(j)
	if applied.count == 0 {
		return 0, true
	}
	hold = j.size().MaxCost(t.spec)
	for _, b := range applied.all() {
		wait := c.holdWaits[b.ID]
		if hold > 0 && (b.Spent+b.Held+hold > b.Limit || wait != nil && wait.noOvertaking) {
			c.waitForHolds(j, t, source, b.ID)
			return 0, false
		}
	}
	return hold, true
}

func (c *Core) waitForHolds(j *job, t *target, source *fair.Queue[*job], id budget.ID) {
	if len(c.holdWaits) == 0 {
		c.recheckHoldsAt = c.now + recheckHoldsEvery
	}
	wait := cmp.Or(c.holdWaits[id], &holdWait{})
	c.holdWaits[id] = wait
	q, share := j.queue, c.share(j)
	if source == q.overdue { // it still has its place in the queue's own queue
		wait.resume = append(wait.resume, source.SuspendUser(share))
		return
	}
	h := j.ensureHistory()
	if !h.waitsForHolds {
		h.waitsForHolds, h.waitingSince = true, c.now
	}
	// Nobody is held up for a job that asks for more than the model can write: asking is free, and the provider may refuse it.
	withinMaxOutput := t.spec.MaxOutput == 0 || j.size().MaxOutput(t.spec) <= t.spec.MaxOutput
	wait.noOvertaking = wait.noOvertaking || withinMaxOutput && (len(wait.resume) >= maxOvertaken || c.now-h.waitingSince >= maxOvertakenFor)
	switch {
	case !wait.noOvertaking || id.Scope == budget.User:
		wait.resume = append(wait.resume, source.SuspendUser(share))
	case id.Scope == budget.Key:
		wait.resume = append(wait.resume, source.SuspendKey(share))
	default:
		q.waitsForHolds = true
		wait.resume = append(wait.resume, func() { q.waitsForHolds = false })
	}
}

// MoneyChanged says that a hold of an owner was settled or forfeited.
func (c *Core) MoneyChanged(now time.Time, o work.Owner) {
	c.advance(now)
	for _, id := range budget.IDs(c.policy, o) {
		c.endHoldWait(id)
	}
}

func (c *Core) endHoldWait(id budget.ID) {
	if wait := c.holdWaits[id]; wait != nil {
		for _, resume := range wait.resume {
			resume()
		}
		delete(c.holdWaits, id)
	}
}

func (c *Core) endHoldWaits() {
	for id := range c.holdWaits {
		c.endHoldWait(id)
	}
}

// tickMoney lets jobs that wait for money look again when it is time.
func (c *Core) tickMoney() {
	if c.now >= c.recheckHoldsAt {
		c.endHoldWaits()
	}
	if c.unfunded != nil && !c.wall.Before(c.resetAt) {
		c.unfunded = nil // its jobs now find that they belong elsewhere
	}
}

func (c *Core) wakeForMoney() {
	if len(c.holdWaits) > 0 {
		c.wakeAt(c.recheckHoldsAt)
	}
	if c.unfunded != nil && c.unfunded.jobs.Len() > 0 {
		c.wakeAt(c.now + c.resetAt.Sub(c.wall))
	}
}
