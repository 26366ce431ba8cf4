package core

import (
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// maxUserShortages bounds the users' budgets that are remembered, and so listed, since callers make users up.
const maxUserShortages = 100

// A shortage is a budget that could not pay for a job. What has been spent does not tell that: a large hold is refused long before the end.
type shortage struct {
	// Of the latest such job.
	owner work.Owner
	tier  string
	hold  policy.Money

	refused   int
	refusedAt moment
}

// unaffordable returns the budget that keeps a job from every target, and the least that the job needs held. There must be one.
func (c *Core) unaffordable(j *job) (appliedBudget, policy.Money) {
	targets, _ := c.plan(j)
	_, hold := cheapest(j, targets)
	return c.blockingBudget(j, hold), hold
}

// noteShortage remembers that a budget has parked a job, or refused it.
func (c *Core) noteShortage(j *job, id budget.ID, hold policy.Money, refused bool) {
	s := c.shortages[id]
	if s == nil {
		if id.Scope == budget.User && len(c.shortages) >= maxUserShortages {
			return
		}
		s = &shortage{}
		c.shortages[id] = s
	}
	s.owner, s.tier, s.hold = j.user.Owner, j.class.Value().tier, hold
	if refused {
		s.refused, s.refusedAt = s.refused+1, c.now
	}
}

// currentShortages forgets the shortages that are over, and lists the rest, the widest budget first.
func (c *Core) currentShortages() (list []status.Shortage) {
	for _, id := range slices.SortedFunc(maps.Keys(c.shortages), budget.ID.Compare) {
		s := c.shortages[id]
		report := status.Shortage{Budget: id, Hold: s.hold, Spent: c.budgetView.Balances(c.wall, s.owner).For(id).Spent}
		for b := range budget.Of(c.policy, s.owner, s.tier) {
			if b.ID == id {
				report.Limit = b.Limit
			}
		}
		if s.refused > 0 && c.now-s.refusedAt <= recentTime {
			report.Refused, report.LastRefusal = s.refused, c.now-s.refusedAt
		}
		for _, cause := range []status.ParkCause{status.BudgetSpent, status.BudgetTooLow} {
			if q := c.parked[obstacle{cause: cause, budget: id}]; q != nil {
				report.Parked += q.jobs.Len()
			}
		}
		if report.Limit > 0 && report.Spent+s.hold > report.Limit && report.Refused+report.Parked > 0 {
			list = append(list, report)
		} else {
			delete(c.shortages, id)
		}
	}
	return list
}
