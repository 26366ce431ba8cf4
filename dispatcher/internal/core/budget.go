package core

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/fair"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// Smaller calls may pass one that waits for held money, until it has waited for
	// passingTime or maxPassed users wait. Then all who draw on that budget wait with it.
	maxOvertakenFor = 10 * time.Second
	maxOvertaken    = 16
	// recountEvery is how often waiting jobs look at their money unprompted: a new day prompts nobody.
	recheckHoldsEvery = time.Second
)

// An account names one budget.
type account struct {
	scope budget.Scope
	owner work.Owner
}

// A budget is an account that has a limit, as it stands.
type limitedAccount struct {
	account
	budget.Balance

	limit policy.Money
}

// budgets is those that apply to a job, narrowest first.
type budgets struct {
	items [3]limitedAccount
	count int
}

func (b *budgets) all() []limitedAccount { return b.items[:b.count] }

// A shortage is a budget that has room for a call once running calls have settled.
type holdWait struct {
	resume       []func()
	noOvertaking bool // nobody may pass
}

func accountsOf(o work.Owner) [3]account {
	return [3]account{{budget.User, o}, {budget.Key, work.Owner{Key: o.Key}}, {scope: budget.System}}
}

func (c *Core) budgets(j *job) (b budgets) {
	limits := [3]policy.Money{2: c.policy.Budget.Daily}
	if tier := c.policy.Tier(j.class.Value().tier); tier != nil {
		limits[0] = tier.DailyBudget
	}
	if key := c.policy.Keys[j.user.Key]; key != nil {
		limits[1] = key.DailyBudget
	}
	if limits == [3]policy.Money{} || j.size() == (work.Size{}) {
		return b
	}
	today := c.budgetView.Balances(c.wall, j.user.Owner)
	names, sums := accountsOf(j.user.Owner), [3]budget.Balance{today.User, today.Key, today.System}
	for i, limit := range limits {
		if limit > 0 {
			b.items[b.count] = limitedAccount{names[i], sums[i], limit}
			b.count++
		}
	}
	return b
}

// bounded reports whether there is a most that a call can cost.
func bounded(s work.Size, m *policy.Target) bool {
	return m.Price != nil && (s.Choices == 0 || m.Price.Output == 0 || s.MaxOutput(m) > 0)
}

// affordable narrows a plan to the lanes that today's money allows, and puts the cheapest first
// when money runs low. It gives neither lanes nor a problem for a job that must wait for the reset.
func (c *Core) affordable(j *job, lanes []*target) ([]*target, *apierror.Problem) {
	b := c.budgets(j)
	if b.count == 0 {
		return lanes, nil
	}
	size := j.size()
	left, whole, degrade := policy.Money(never), policy.Money(never), false
	for _, b := range b.all() {
		left, whole = min(left, max(0, b.limit-b.Spent)), min(whole, b.limit)
		at := c.policy.Budget.DegradeAt
		degrade = degrade || at > 0 && float64(b.Spent) >= at*float64(b.limit)
	}
	cheapest, least := cheapest(size, lanes)
	if least > left {
		c.noteShortfalls(j, b, least)
	}
	switch {
	case cheapest == nil:
		return nil, apierror.Newf(apierror.ModelNotAllowed,
			"A daily budget applies to this call, but nothing bounds its cost on %q. Give the model a price and a max_output in the policy.", j.model())
	case least > left && j.async() && least <= whole:
		return nil, nil
	case least > left:
		return nil, c.overBudget(j, lanes)
	}
	lanes = slices.DeleteFunc(lanes, func(l *target) bool { return !bounded(size, l.spec) || size.MaxCost(l.spec) > left })
	if degrade && !c.tried(j.historyAt(cheapest.modelFor(j))) {
		copy(lanes[1:], lanes[:slices.Index(lanes, cheapest)])
		lanes[0] = cheapest
	}
	return lanes, nil
}

// noteShortfalls records the budgets that a call would fit in, had they not been spent.
func (c *Core) noteShortfalls(j *job, all budgets, cost policy.Money) {
	for _, b := range all.all() {
		if cost <= b.limit && b.Spent+cost > b.limit && len(c.shortfalls) < maxWork { // a standby never collects them
			if c.shortfalls == nil {
				c.shortfalls = map[account]Shortfall{}
			}
			c.shortfalls[b.account] = Shortfall{j.user.Owner, j.class.Value().tier, b.scope}
		}
	}
}

// cheapest returns the lane that needs the smallest hold, or nil if none has a bound.
func cheapest(s work.Size, lanes []*target) (best *target, cost policy.Money) {
	for _, l := range lanes {
		if most := s.MaxCost(l.spec); bounded(s, l.spec) && (best == nil || most < cost) {
			best, cost = l, most
		}
	}
	return best, cost
}

// overBudget names the budget that has too little left for any of the lanes, or returns nil.
func (c *Core) overBudget(j *job, lanes []*target) *apierror.Problem {
	_, cost := cheapest(j.size(), lanes)
	b := c.budgets(j)
	for _, b := range b.all() {
		if cost > b.limit {
			return apierror.Newf(apierror.BudgetExceeded,
				"This call can cost up to %s, which is more than %s of %s. Ask for less output, or have the budget raised.", cost, b.name(), b.limit)
		}
	}
	for _, b := range b.all() {
		if b.Spent+cost > b.limit {
			reset := c.policy.Budget.Reset(c.wall)
			return apierror.Newf(apierror.BudgetExceeded, "This call can cost up to %s, and %s of %s has %s left. It resets at %s.",
				cost, b.name(), b.limit, max(0, b.limit-b.Spent), reset.Format(time.RFC3339)).After(reset.Sub(c.wall))
		}
	}
	return nil
}

func (a account) name() string {
	if a.scope == budget.Key {
		return fmt.Sprintf("the daily budget of key %q", a.owner.Key)
	}
	return fmt.Sprintf("the %s's daily budget", a.scope)
}

// fund returns what to hold for a call. If held money is in the way, it
// suspends the job's part of q until that changes, and reports false.
func (c *Core) holdFor(j *job, l *target, q *fair.Queue[*job]) (hold policy.Money, ok bool) {
	b := c.budgets(j)
	if b.count == 0 {
		return 0, true
	}
	hold = j.size().MaxCost(l.spec)
	for _, b := range b.all() {
		s := c.holdWaits[b.account]
		if hold > 0 && (b.Spent+b.Held+hold > b.limit || s != nil && s.noOvertaking) {
			c.waitForHolds(j, l, q, b.account)
			return 0, false
		}
	}
	return hold, true
}

func (c *Core) waitForHolds(j *job, l *target, q *fair.Queue[*job], a account) {
	if len(c.holdWaits) == 0 {
		c.recheckHoldsAt = c.now + recheckHoldsEvery
	}
	s := cmp.Or(c.holdWaits[a], &holdWait{})
	c.holdWaits[a] = s
	r, share := j.queue, c.share(j)
	if q == r.overdue { // it still has its place in the route's own queue
		s.resume = append(s.resume, q.SuspendUser(share))
		return
	}
	past := j.ensureHistory()
	if !past.waitsForHolds {
		past.waitsForHolds, past.waitingSince = true, c.now
	}
	// Nobody is held up for a call that asks more than one whole answer: asking is free, and the provider may refuse it.
	modest := l.spec.MaxOutput == 0 || j.size().MaxOutput(l.spec) <= l.spec.MaxOutput
	s.noOvertaking = s.noOvertaking || modest && (len(s.resume) >= maxOvertaken || c.now-past.waitingSince >= maxOvertakenFor)
	switch {
	case !s.noOvertaking || a.scope == budget.User:
		s.resume = append(s.resume, q.SuspendUser(share))
	case a.scope == budget.Key:
		s.resume = append(s.resume, q.SuspendKey(share))
	default:
		r.waitsForHolds = true
		s.resume = append(s.resume, func() { r.waitsForHolds = false })
	}
}

// MoneyChanged says that a hold of an owner was settled or forfeited.
func (c *Core) MoneyChanged(now time.Time, o work.Owner) {
	c.advance(now)
	for _, a := range accountsOf(o) {
		c.endHoldWait(a)
	}
}

func (c *Core) endHoldWait(a account) {
	if s := c.holdWaits[a]; s != nil {
		for _, resume := range s.resume {
			resume()
		}
		delete(c.holdWaits, a)
	}
}

func (c *Core) endHoldWaits() {
	for a := range c.holdWaits {
		c.endHoldWait(a)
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
