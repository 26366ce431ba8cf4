package core

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// maxParkedListed bounds the reasons in a status, since each user's budget can be one.
const maxParkedListed = 20

// An obstacle keeps async jobs from every target, until the policy changes or a budget has room again.
type obstacle struct {
	cause  status.ParkCause
	model  string    // unless the cause is a budget
	budget budget.ID // if it is
}

// A parking is what a queue with no targets knows of its jobs. Such a queue is left out of every
// round, so parked jobs cost nothing and stand in nobody's way. Once woken, they are planned again.
type parking struct {
	obstacle obstacle
	// maxSpent is the most that the budget may have spent for one of the jobs to fit in it.
	maxSpent policy.Money
}

// park sets an async job aside, if the problem that it has met may pass. It reports whether it did.
//
// A job that the policy in force could never have sent fails at once, as its owner would want to know.
// But if the policy has changed under it, that may be an operator's slip, which must not cost a night's batch.
func (c *Core) park(j *job, problem *apierror.Problem) bool {
	if !j.async() {
		return false
	}
	in, maxSpent := obstacle{model: j.model()}, policy.Money(0)
	switch problem.Code {
	case apierror.ModelNotFound:
		in.cause = status.ModelMissing
	case apierror.RequestTooLarge:
		in.cause = status.TokenLimitTooLow
	case apierror.ModelNotAllowed:
		in.cause = status.CostUnbounded
	case apierror.BudgetExceeded:
		b, hold := c.unaffordable(j)
		c.noteShortage(j, b.ID, hold, false)
		in, maxSpent = obstacle{cause: status.BudgetSpent, budget: b.ID}, b.Limit-hold
		if hold > b.Limit {
			in.cause = status.BudgetTooLow
		}
	default:
		return false
	}
	policyChanged := j.since < c.policySince || j.history != nil && j.history.attempts > 0
	if in.cause != status.ModelMissing && in.cause != status.BudgetSpent && !policyChanged {
		return false
	}
	if len(c.parked) == 0 {
		c.unparkAt = c.policy.Budget.Reset(c.wall)
	}
	q := c.parked[in]
	if q == nil {
		q = c.newQueue(nil, 0)
		q.parking = &parking{obstacle: in}
		c.parked[in] = q
	}
	q.parking.maxSpent = max(q.parking.maxSpent, maxSpent)
	c.dequeue(j)
	c.enqueue(j, q)
	return true
}

// unpark has the jobs behind an obstacle planned again. Those that it still stops are parked anew.
func (c *Core) unpark(in obstacle) {
	q := c.parked[in]
	delete(c.parked, in)
	noteEnd(&c.waits.budgetFreed, in.budget, c.now)
	q.parking = nil
	c.activate(q)
}

func (c *Core) unparkAll() {
	for in := range c.parked {
		c.unpark(in)
	}
}

// unparkAffordable wakes the jobs of an owner's budgets that have room again, as after a correction of the books.
func (c *Core) unparkAffordable(owner work.Owner) {
	if len(c.parked) == 0 {
		return
	}
	balances := c.budgetView.Balances(c.wall, owner)
	for _, id := range budget.IDs(c.policy, owner) {
		in := obstacle{cause: status.BudgetSpent, budget: id}
		if q := c.parked[in]; q != nil && balances.For(id).Spent <= q.parking.maxSpent {
			c.unpark(in)
		}
	}
}

// tickParked wakes every parked job when a day ends, which is when budgets of any period reset.
func (c *Core) tickParked() {
	if len(c.parked) > 0 && !c.wall.Before(c.unparkAt) {
		c.unparkAll()
	}
}

func (c *Core) wakeForParked() {
	if len(c.parked) > 0 {
		c.wakeAt(c.now + c.unparkAt.Sub(c.wall))
	}
}

// parkedFor returns how long a parked queue has yet to wait, if that can be told.
func (c *Core) parkedFor(p *parking) time.Duration {
	if p.obstacle.cause != status.BudgetSpent {
		return unknown
	}
	return p.obstacle.budget.Period.Reset(c.policy, c.wall).Sub(c.wall)
}

// parkedStatus lists why jobs cannot leave, with the reasons that stop the most jobs first.
func (c *Core) parkedStatus() (list []status.Parked) {
	for in, q := range c.parked {
		parked := status.Parked{Cause: in.cause, Name: in.model, Jobs: q.jobs.Len()}
		if in.model == "" {
			parked.Name = in.budget.String()
			if in.budget.Scope == budget.User {
				parked.Name = fmt.Sprintf("the %s budget of user %q", in.budget.Period, in.budget.Owner.User)
			}
		}
		if parked.Jobs > 0 {
			list = append(list, parked)
		}
	}
	for name, key := range c.counts.keys.All() {
		if name != "" && c.policy.Keys[name] == nil {
			list = append(list, status.Parked{Cause: status.KeyMissing, Name: name, Jobs: key.Jobs})
		}
	}
	slices.SortFunc(list, func(a, b status.Parked) int { return cmp.Or(cmp.Compare(b.Jobs, a.Jobs), cmp.Compare(a.Name, b.Name)) })
	return list[:min(len(list), maxParkedListed)]
}
