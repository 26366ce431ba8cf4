package overview

import (
	"math"
	"time"

	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// spendView puts today's spend beside the budgets that limit it.
func spendView(now time.Time, today status.Spend, p *policy.Policy) *Spend {
	s := &Spend{
		Day: today.Day, Timezone: p.Budget.Timezone.String(), ResetsIn: math.Round(p.Budget.Reset(now).Sub(now).Seconds()),
		System: accountOf(p, budget.System, work.Owner{}, today.System), Keys: []Account{}, Users: []Account{},
	}
	for _, amount := range today.Hours[:now.In(p.Budget.Timezone).Hour()+1] {
		s.Hours = append(s.Hours, amount.USD())
	}
	for i, spender := range today.Keys {
		// A small spender still matters when it is near its own budget.
		if a := accountOf(p, budget.Key, spender.Owner, spender.Balance); i < maxListed || a.Used() >= nearlySpent {
			s.Keys = append(s.Keys, a)
		}
	}
	// A user's budget is that of a tier, which may differ from call to call, so none is shown.
	for _, spender := range today.Users {
		s.Users = append(s.Users, Account{Owner: spender.Owner, Spent: spender.Spent.USD(), Held: spender.Held.USD()})
	}
	return s
}

// accountOf returns a balance with the owner's daily budget in that scope, if there is one.
func accountOf(p *policy.Policy, scope budget.Scope, owner work.Owner, balance budget.Balance) Account {
	account := Account{Owner: owner, Spent: balance.Spent.USD(), Held: balance.Held.USD()}
	for b := range budget.Of(p, owner, "") {
		if b.Scope == scope && b.Period == budget.Daily {
			account.Budget = b.Limit.USD()
		}
	}
	return account
}

// Used returns the fraction of the budget that is spent; 0 without a budget.
func (a Account) Used() float64 {
	if a.Budget == 0 {
		return 0
	}
	return a.Spent / a.Budget
}

// spendPerHourLocked returns dollars an hour, from the growth of the total over the last minute.
func (r *Recorder) spendPerHourLocked(now time.Time) float64 {
	from, to := r.settled(now, callerSeconds)
	spent := r.dispatcher.Spend.System.Spent
	for n := from; n < to; n++ {
		// A second with more spent than now belongs to yesterday.
		if first := r.secondLocked(n); !first.dispatcherAt.IsZero() && first.dispatcherAt.Before(r.dispatcherAt) && first.spent <= spent {
			return (spent - first.spent).USD() / r.dispatcherAt.Sub(first.dispatcherAt).Hours()
		}
	}
	return 0
}
