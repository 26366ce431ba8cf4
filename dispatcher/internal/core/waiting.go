package core

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
)

// WaitingFor tells what keeps a job from leaving. It is empty unless the job is queued.
func (c *Core) WaitingFor(now time.Time, id string) status.Wait {
	c.advance(now)
	j := c.jobs.Get(id)
	switch {
	case j == nil || j.running() != nil:
		return ""
	case c.keyGone(j):
		return status.WaitPolicy
	case c.ownerPaused(j):
		return status.WaitPause
	case j.queue == nil:
		return status.WaitBackoff
	case j.queue.parking != nil && j.queue.parking.obstacle.cause == status.BudgetSpent:
		return status.WaitBudget
	case j.queue.parking != nil:
		return status.WaitPolicy
	case c.slots == 0:
		return status.WaitWorkers
	}
	t, budgets := c.serving(j.queue), budget.IDs(c.policy, j.user.Owner)
	switch {
	case t == nil:
		return c.whyNoneServes(j.queue)
	case c.throttled(t):
		return status.WaitThrottled
	case slices.ContainsFunc(budgets[:], func(id budget.ID) bool { return c.holdWaits[id] != nil }):
		return status.WaitBudget
	case j.queue.standingAt(t) != inTheClear: // it may only probe
		return status.WaitModelDown
	default:
		return status.WaitPace
	}
}

// whyNoneServes goes by the first of a queue's targets that no operator has paused.
func (c *Core) whyNoneServes(q *queue) status.Wait {
	i := slices.IndexFunc(q.targets, func(t *target) bool { return !c.targetPaused(t) })
	switch {
	case len(q.targets) == 0: // its jobs are about to be planned again
		return status.WaitPace
	case i < 0:
		return status.WaitPause
	case c.throttled(q.targets[i]):
		return status.WaitThrottled
	default:
		return status.WaitModelDown
	}
}

func (c *Core) throttled(t *target) bool {
	_, left := t.throttle.Pause(c.now)
	return left > 0
}
