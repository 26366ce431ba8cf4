package overview

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/human"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// spendView puts the spend of today and of this month beside the budgets that limit it.
func spendView(now time.Time, dispatcher status.Dispatcher, p *policy.Policy) *Spend {
	today, month := dispatcher.Spend, dispatcher.Spend.Month
	daily := ledger{p, budget.Daily, today.Estimated, dispatcher.Shortages}
	monthly := ledger{p, budget.Monthly, month.Estimated, dispatcher.Shortages}
	s := &Spend{
		Day: today.Day, Timezone: p.Budget.Timezone.String(), ResetsIn: math.Round(p.Budget.Reset(now).Sub(now).Seconds()),
		System: daily.account(budget.ID{Scope: budget.System}, today.System), Teams: daily.teams(today.Teams), Users: []Account{},
		Month: MonthSpend{
			Name: month.Name, ResetsIn: math.Round(p.Budget.MonthlyReset(now).Sub(now).Seconds()),
			System: monthly.account(budget.ID{Scope: budget.System}, month.System), Teams: monthly.teams(month.Teams),
		},
	}
	for _, amount := range today.Hours[:now.In(p.Budget.Timezone).Hour()+1] {
		s.Hours = append(s.Hours, amount.USD())
	}
	for _, spender := range today.Keys {
		s.Keys = append(s.Keys, daily.account(budget.ID{Scope: budget.Key, Owner: spender.Owner}, spender.Balance))
	}
	for name, balance := range month.Keys {
		s.Month.Keys = append(s.Month.Keys, monthly.account(budget.ID{Scope: budget.Key, Owner: work.Owner{Key: name}}, balance))
	}
	for _, spender := range today.Users {
		s.Users = append(s.Users, daily.account(budget.ID{Scope: budget.User, Owner: spender.Owner}, spender.Balance))
	}
	s.Keys, s.Month.Keys = worthListing(s.Keys), worthListing(s.Month.Keys)
	return s
}

// A ledger makes the accounts of one period.
type ledger struct {
	policy    *policy.Policy
	period    budget.Period
	estimated []budget.ID
	shortages []status.Shortage
}

func (l ledger) account(id budget.ID, balance budget.Balance) Account {
	id.Period = l.period
	return Account{
		Owner: id.Owner, Team: id.Team, Spent: balance.Spent.USD(), Held: balance.Held.USD(), Budget: l.limit(id).USD(),
		Estimated: slices.Contains(l.estimated, id),
		Refusing:  slices.ContainsFunc(l.shortages, func(s status.Shortage) bool { return s.Budget == id }),
	}
}

// limit is 0 for a team or a key that is gone. It is for a user too, whose tier may differ from call to call.
func (l ledger) limit(id budget.ID) policy.Money {
	var daily, monthly policy.Money
	switch team, key := l.policy.Teams[id.Team], l.policy.Keys[id.Owner.Key]; {
	case id.Scope == budget.System:
		daily, monthly = l.policy.Budget.Daily, l.policy.Budget.Monthly
	case id.Scope == budget.Team && team != nil:
		daily, monthly = team.DailyBudget, team.MonthlyBudget
	case id.Scope == budget.Key && key != nil:
		daily, monthly = key.DailyBudget, key.MonthlyBudget
	}
	if l.period == budget.Monthly {
		return monthly
	}
	return daily
}

func (l ledger) teams(balances map[string]budget.Balance) (teams []Account) {
	for name, balance := range balances {
		teams = append(teams, l.account(budget.ID{Scope: budget.Team, Team: name}, balance))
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
		if i < maxListed || a.Used() >= nearlySpent || a.Refusing {
			listed = append(listed, a)
		}
	}
	return listed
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

// SpentText writes what is spent, with a ~ if that includes an estimate.
func (a Account) SpentText() string {
	if a.Estimated {
		return "~" + human.USD(a.Spent)
	}
	return human.USD(a.Spent)
}
