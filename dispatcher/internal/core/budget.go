package core

import (
	"fmt"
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

	kept policy.Money // from background work, and so taken off Limit
}

// appliedBudgets holds a job's budgets, narrowest first. It is an array so that each look at a job allocates nothing.
type appliedBudgets struct {
	items   [budget.MaxPerOwner]appliedBudget
	count   int
	keyHeld policy.Money // by all the running attempts of the job's key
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
		var kept policy.Money
		if j.background() && c.servesOrdinaryJobs(j, b.Scope) {
			kept = b.Limit / reservedShare
			b.Limit -= kept
		}
		applied.items[applied.count] = appliedBudget{b, balances.For(b.ID), kept}
		applied.count++
	}
	applied.keyHeld = balances.Key.Held
	return applied
}

// servesOrdinaryJobs reports whether one of a background job's budgets is also there for other work.
func (c *Core) servesOrdinaryJobs(j *job, scope budget.Scope) bool {
	switch scope {
	case budget.User:
		return !c.policy.InBackground(j.user.Key, j.class.Value().tier)
	case budget.Key:
		return !c.policy.InBackground(j.user.Key, "")
	default:
		return true
	}
}

// bounded reports whether anything bounds what an attempt at a target can cost.
func bounded(s work.Size, t *policy.Target) bool {
	unpriced, _ := s.Unpriced(t)
	return t.Price != nil && unpriced == "" && (s.Choices == 0 || !t.Price.ChargesForOutput() || s.MaxOutput(t) > 0)
}

// affordablePlan narrows a job's plan to the targets that its budgets can pay for, and puts the cheapest first
// when money runs low.
func (c *Core) affordablePlan(j *job) ([]*target, *apierror.Problem) {
	targets, problem := c.plan(j)
	if problem != nil {
		return nil, problem
	}
	applied := c.budgets(j)
	if applied.count == 0 {
		return targets, nil
	}
	left, degrade := policy.Money(never), false
	for _, b := range applied.all() {
		left = min(left, max(0, b.Limit-b.Spent))
		at := c.policy.Budget.DegradeAt
		degrade = degrade || at > 0 && float64(b.Spent) >= at*float64(b.Limit+b.kept)
	}
	cheapest, minCost := cheapest(j, targets)
	switch {
	case cheapest == nil:
		return nil, apierror.Newf(apierror.ModelNotAllowed,
			"A budget applies to this call, but nothing bounds its cost on %q. Give the model a max_output, and a price that lists any service tier that the call asks for.", j.model())
	case minCost > left:
		c.noteShortfalls(j, applied, minCost)
		return nil, c.overBudget(j, cheapest)
	}
	targets = slices.DeleteFunc(targets, func(t *target) bool {
		size := j.sizeAt(t)
		return !bounded(size, t.spec) || size.MaxCost(t.spec) > left
	})
	if degrade && !c.tried(j.historyAt(cheapest.idFor(j))) {
		copy(targets[1:], targets[:slices.Index(targets, cheapest)])
		targets[0] = cheapest
	}
	return targets, nil
}

// noteShortfalls records the budgets that a call would fit in, had they not been spent.
func (c *Core) noteShortfalls(j *job, all appliedBudgets, cost policy.Money) {
	for _, b := range all.all() {
		if cost <= b.Limit && b.Spent+cost > b.Limit+b.kept && len(c.shortfalls) < maxWork { // a standby never collects them
			if c.shortfalls == nil {
				c.shortfalls = map[budget.ID]Shortfall{}
			}
			c.shortfalls[b.ID] = Shortfall{j.user.Owner, j.class.Value().tier, b.Scope, b.Period}
		}
	}
}

// cheapest returns the target that needs the smallest hold, or nil if none has a bound.
func cheapest(j *job, targets []*target) (best *target, cost policy.Money) {
	for _, t := range targets {
		s := j.sizeAt(t)
		if hold := s.MaxCost(t.spec); bounded(s, t.spec) && (best == nil || hold < cost) {
			best, cost = t, hold
		}
	}
	return best, cost
}

// blockingBudget returns the budget that keeps a hold from being made for longest. There must be one.
// One that is smaller than the hold never lets it through, and a month resets no sooner than a day.
func (c *Core) blockingBudget(j *job, hold policy.Money) (blocking appliedBudget) {
	applied := c.budgets(j)
	for _, b := range applied.all() {
		switch {
		case hold > b.Limit:
			return b
		case b.Spent+hold > b.Limit && (blocking.Limit == 0 || b.Period == budget.Monthly && blocking.Period == budget.Daily):
			blocking = b
		}
	}
	return blocking
}

// overBudget tells a caller which budget cannot pay for its job, even at the cheapest target.
func (c *Core) overBudget(j *job, cheapest *target) *apierror.Problem {
	parts := j.sizeAt(cheapest).Hold(cheapest.spec)
	hold := parts.Total()
	b := c.blockingBudget(j, hold)
	named := fmt.Sprintf("%s of %s", b.ID, b.Limit+b.kept)
	if b.kept > 0 {
		named += fmt.Sprintf(" (less %s that is kept from background work)", b.kept)
	}
	if hold > b.Limit {
		return apierror.Newf(apierror.BudgetExceeded, "This call can cost up to %s, which is more than %s. %s, or have the budget raised.",
			hold, named, howToShrink(parts, cheapest.spec, b.Limit))
	}
	reset, left := b.Period.Reset(c.policy, c.wall), max(0, b.Limit-b.Spent)
	problem := apierror.Newf(apierror.BudgetExceeded, "This call can cost up to %s, and %s has %s left. It resets at %s.",
		hold, named, left, reset.Format(time.RFC3339))
	if left > 0 {
		problem.Message += " " + howToShrink(parts, cheapest.spec, left) + "."
	}
	return problem.After(reset.Sub(c.wall))
}

// howToShrink names the part of a hold that keeps it from fitting in so much money, and says what would make it smaller.
func howToShrink(h work.Hold, t *policy.Target, room policy.Money) string {
	switch {
	case h.Input+h.Output <= room:
		return fmt.Sprintf(`Its service tier multiplies the price by %s. Ask for the standard one ("service_tier", "speed")`, h.Multiplier)
	case h.Output >= h.Input:
		return fmt.Sprintf("Of the call's cost, %s is for up to %d tokens of output. Ask for less output (max_tokens, n)", h.Output.Times(h.Multiplier), h.OutputTokens)
	}
	advice := "Send less input, with fewer images, files or references to stored input"
	if t.Context == 0 {
		advice += `; have the model's "context" set in the policy`
	}
	return fmt.Sprintf("Of the call's cost, %s is for up to %d tokens of input. %s", h.Input.Times(h.Multiplier), h.InputTokens, advice)
}
