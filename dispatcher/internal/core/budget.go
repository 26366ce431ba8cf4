package core

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// An appliedBudget is a budget that a job draws on, as it stands.
type appliedBudget struct {
	budget.Budget
	budget.Balance
}

// appliedBudgets holds a job's budgets, narrowest first. It is an array so that each look at a job allocates nothing.
type appliedBudgets struct {
	items [budget.MaxPerOwner]appliedBudget
	count int
}

func (b *appliedBudgets) all() []appliedBudget { return b.items[:b.count] }

func (c *Core) budgets(j *job) (applied appliedBudgets) {
	if j.size() == (work.Size{}) { // it is not billed
		return applied
	}
	var balances budget.Balances
	for b := range budget.Of(c.policy, j.user.Owner, j.class.Value().tier) {
		if applied.count == 0 {
			balances = c.budgetView.Balances(c.wall, j.user.Owner)
		}
		applied.items[applied.count] = appliedBudget{b, balances.For(b.ID)}
		applied.count++
	}
	return applied
}

// bounded reports whether anything bounds what an attempt at a target can cost.
func bounded(s work.Size, t *policy.Target) bool {
	return t.Price != nil && (s.Choices == 0 || t.Price.Output == 0 || s.MaxOutput(t) > 0)
}

// affordable narrows a plan to the targets that today's money allows, and puts the cheapest first
// when money runs low. It gives neither targets nor a problem for a job that must wait for the reset.
func (c *Core) affordable(j *job, targets []*target) ([]*target, *apierror.Problem) {
	applied := c.budgets(j)
	if applied.count == 0 {
		return targets, nil
	}
	size := j.size()
	left, smallestLimit, degrade := policy.Money(never), policy.Money(never), false
	for _, b := range applied.all() {
		left, smallestLimit = min(left, max(0, b.Limit-b.Spent)), min(smallestLimit, b.Limit)
		at := c.policy.Budget.DegradeAt
		degrade = degrade || at > 0 && float64(b.Spent) >= at*float64(b.Limit)
	}
	cheapest, minCost := cheapest(size, targets)
	if minCost > left {
		c.noteShortfalls(j, applied, minCost)
	}
	switch {
	case cheapest == nil:
		return nil, apierror.Newf(apierror.ModelNotAllowed,
			"A daily budget applies to this call, but nothing bounds its cost on %q. Give the model a price and a max_output in the policy.", j.model())
	case minCost > left && j.async() && minCost <= smallestLimit:
		return nil, nil
	case minCost > left:
		return nil, c.overBudget(j, targets)
	}
	targets = slices.DeleteFunc(targets, func(t *target) bool { return !bounded(size, t.spec) || size.MaxCost(t.spec) > left })
	if degrade && !c.tried(j.historyAt(cheapest.idFor(j))) {
		copy(targets[1:], targets[:slices.Index(targets, cheapest)])
		targets[0] = cheapest
	}
	return targets, nil
}

// noteShortfalls records the budgets that a call would fit in, had they not been spent.
func (c *Core) noteShortfalls(j *job, all appliedBudgets, cost policy.Money) {
	for _, b := range all.all() {
		if cost <= b.Limit && b.Spent+cost > b.Limit && len(c.shortfalls) < maxWork { // a standby never collects them
			if c.shortfalls == nil {
				c.shortfalls = map[budget.ID]Shortfall{}
			}
			c.shortfalls[b.ID] = Shortfall{j.user.Owner, j.class.Value().tier, b.Scope, b.Period}
		}
	}
}

// cheapest returns the target that needs the smallest hold, or nil if none has a bound.
func cheapest(s work.Size, targets []*target) (best *target, cost policy.Money) {
	for _, t := range targets {
		if hold := s.MaxCost(t.spec); bounded(s, t.spec) && (best == nil || hold < cost) {
			best, cost = t, hold
		}
	}
	return best, cost
}

// overBudget names the budget that has too little left for any of the targets, or returns nil.
func (c *Core) overBudget(j *job, targets []*target) *apierror.Problem {
	_, cost := cheapest(j.size(), targets)
	applied := c.budgets(j)
	for _, b := range applied.all() {
		if cost > b.Limit {
			return apierror.Newf(apierror.BudgetExceeded,
				"This call can cost up to %s, which is more than %s of %s. Ask for less output, or have the budget raised.", cost, b.ID, b.Limit)
		}
	}
	for _, b := range applied.all() {
		if b.Spent+cost > b.Limit {
			reset := b.Period.Reset(c.policy, c.wall)
			return apierror.Newf(apierror.BudgetExceeded, "This call can cost up to %s, and %s of %s has %s left. It resets at %s.",
				cost, b.ID, b.Limit, max(0, b.Limit-b.Spent), reset.Format(time.RFC3339)).After(reset.Sub(c.wall))
		}
	}
	return nil
}
