package spend

import (
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// estimates has the part of each balance of a day or a month that was charged by estimate. It is nil until there is any.
type estimates map[budget.ID]policy.Money

func (e *estimates) add(period budget.Period, p payer, amount policy.Money) {
	if *e == nil {
		*e = estimates{}
	}
	ids := []budget.ID{{Scope: budget.System}, {Scope: budget.Team, Team: p.team}, {Scope: budget.Key, Owner: work.Owner{Key: p.Key}}}
	if period == budget.Daily && len(*e) < maxUnheldUsers { // no status has a user's month
		ids = append(ids, budget.ID{Scope: budget.User, Owner: p.Owner})
	}
	for _, id := range ids {
		id.Period = period
		(*e)[id] = plus((*e)[id], amount)
	}
}

// noteEstimate records that so much of what a hold was charged is an estimate. It is negative once the true cost is known.
func (t *totals) noteEstimate(h hold, amount policy.Money) {
	p := t.payerOf(h.Entry)
	for _, d := range t.Days {
		if d.ID == h.Day {
			d.Estimates.add(budget.Daily, p, amount)
		}
	}
	if m := t.Months[h.Month]; m != nil {
		m.Estimates.add(budget.Monthly, p, amount)
	}
}

// ofMonth returns the balances that include an estimate. A month has none of users, and so few.
func (e estimates) ofMonth() (found []budget.ID) {
	for id, amount := range e {
		if amount > 0 {
			found = append(found, id)
		}
	}
	return found
}

// ofDay returns those of a summary's balances that include an estimate.
func (e estimates) ofDay(s status.Spend) (found []budget.ID) {
	check := func(id budget.ID) {
		id.Period = budget.Daily
		if e[id] > 0 {
			found = append(found, id)
		}
	}
	check(budget.ID{Scope: budget.System})
	for team := range s.Teams {
		check(budget.ID{Scope: budget.Team, Team: team})
	}
	for _, key := range s.Keys {
		check(budget.ID{Scope: budget.Key, Owner: key.Owner})
	}
	for _, user := range s.Users {
		check(budget.ID{Scope: budget.User, Owner: user.Owner})
	}
	return found
}
