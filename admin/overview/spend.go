package overview

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// spendView puts the spend of today and of this month beside the budgets that limit it.
func spendView(now time.Time, today status.Spend, p *policy.Policy) *Spend {
	s := &Spend{
		Day: today.Day, Timezone: p.Budget.Timezone.String(), ResetsIn: math.Round(p.Budget.Reset(now).Sub(now).Seconds()),
		System: accountOf(work.Owner{}, today.System, p.Budget.Daily), Users: []Account{},
		Teams: teamAccounts(today.Teams, p, func(t *policy.Team) policy.Money { return t.DailyBudget }),
		Month: monthView(now, today.Month, p),
	}
	for _, amount := range today.Hours[:now.In(p.Budget.Timezone).Hour()+1] {
		s.Hours = append(s.Hours, amount.USD())
	}
	for _, spender := range today.Keys {
		s.Keys = append(s.Keys, accountOf(spender.Owner, spender.Balance, keyOf(p, spender.Key).DailyBudget))
	}
	s.Keys = worthListing(s.Keys)
	// A user's budget is that of a tier, which may differ from call to call, so none is shown.
	for _, spender := range today.Users {
		s.Users = append(s.Users, accountOf(spender.Owner, spender.Balance, 0))
	}
	return s
}

func monthView(now time.Time, month status.MonthSpend, p *policy.Policy) MonthSpend {
	var keys []Account
	for name, balance := range month.Keys {
		keys = append(keys, accountOf(work.Owner{Key: name}, balance, keyOf(p, name).MonthlyBudget))
	}
	return MonthSpend{
		Name: month.Name, ResetsIn: math.Round(p.Budget.MonthlyReset(now).Sub(now).Seconds()),
		System: accountOf(work.Owner{}, month.System, p.Budget.Monthly), Keys: worthListing(keys),
		Teams: teamAccounts(month.Teams, p, func(t *policy.Team) policy.Money { return t.MonthlyBudget }),
	}
}

func teamAccounts(balances map[string]budget.Balance, p *policy.Policy, limit func(*policy.Team) policy.Money) []Account {
	var teams []Account
	for name, balance := range balances {
		account := accountOf(work.Owner{}, balance, limit(cmp.Or(p.Teams[name], &policy.Team{})))
		account.Team = name
		teams = append(teams, account)
	}
	return worthListing(teams)
}

// worthListing returns the greatest spenders, in order. A small one still matters when it is near its own budget.
func worthListing(accounts []Account) []Account {
	slices.SortFunc(accounts, func(a, b Account) int {
		return cmp.Or(cmp.Compare(b.Spent, a.Spent), cmp.Compare(a.Team, b.Team), cmp.Compare(a.Key, b.Key))
	})
	listed := []Account{}
	for i, a := range accounts {
		if i < maxListed || a.Used() >= nearlySpent {
			listed = append(listed, a)
		}
	}
	return listed
}

// keyOf returns a key with no budgets for one that is gone.
func keyOf(p *policy.Policy, name string) *policy.Key { return cmp.Or(p.Keys[name], &policy.Key{}) }

func accountOf(owner work.Owner, balance budget.Balance, limit policy.Money) Account {
	return Account{Owner: owner, Spent: balance.Spent.USD(), Held: balance.Held.USD(), Budget: limit.USD()}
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
	spent := r.dispatcher.Spend.OnCalls()
	for n := from; n < to; n++ {
		// A second with more spent than now belongs to yesterday.
		if first := r.secondLocked(n); !first.dispatcherAt.IsZero() && first.dispatcherAt.Before(r.dispatcherAt) && first.spent <= spent {
			return (spent - first.spent).USD() / r.dispatcherAt.Sub(first.dispatcherAt).Hours()
		}
	}
	return 0
}
