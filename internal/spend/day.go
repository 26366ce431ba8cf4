package spend

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// maxUnheldUsers is the number of users in a day from which only a hold gives a new user a balance.
	maxUnheldUsers = 100_000
	topUsers       = 20
	// quarter is the step of a day's spend over time. Every time zone's hours begin on one.
	quarter = 15 * time.Minute
)

// A day is the money of one budget day.
type day struct {
	ID       uint64
	Last     time.Time              // of its latest entry
	Accounts balances               // checkpoints store it under this name
	Quarters map[int64]policy.Money // by the Unix time of their start
	Adjusted policy.Money           // the part of the system's spend that operators booked

	Estimates estimates

	top []status.Spender // who spent most, in order; nil when it must be worked out again
}

func newDay(id uint64) *day {
	return &day{ID: id, Accounts: newBalances(), Quarters: map[int64]policy.Money{}}
}

func (d *day) add(p payer, at time.Time, change budget.Balance) {
	d.Accounts.add(p, change)
	if change.Spent != 0 {
		d.addToQuarter(at, change.Spent)
		d.rerank(p.Owner, change.Spent)
	}
}

func (d *day) addUnheld(p payer, at time.Time, amount policy.Money) {
	change := budget.Balance{Spent: amount}
	if _, known := d.Accounts.Users[p.Owner]; known || len(d.Accounts.Users) < maxUnheldUsers {
		d.add(p, at, change)
		return
	}
	d.Accounts.addAboveUser(p, change)
	d.addToQuarter(at, amount)
}

// adjust leaves the quarters alone, which show the pace of calls.
func (d *day) adjust(p payer, amount policy.Money) {
	before := d.Accounts.System.Spent
	d.Accounts.add(p, budget.Balance{Spent: amount})
	d.Adjusted += d.Accounts.System.Spent - before // a balance stops at zero
	d.rerank(p.Owner, amount)
}

func (d *day) addToQuarter(at time.Time, spent policy.Money) {
	start := at.Truncate(quarter).Unix()
	d.Quarters[start] = plus(d.Quarters[start], spent)
}

// rerank keeps the top users in order after one user's spend has changed.
func (d *day) rerank(o work.Owner, change policy.Money) {
	if d.top == nil {
		return
	}
	if i := slices.IndexFunc(d.top, func(s status.Spender) bool { return s.Owner == o }); i >= 0 {
		if change < 0 { // a correction: anyone may now be ahead
			d.top = nil
			return
		}
		d.top = slices.Delete(d.top, i, i+1)
	}
	d.rank(o, d.Accounts.Users[o].Spent)
}

// rank puts a user who is not in the top there, if that is deserved.
func (d *day) rank(o work.Owner, spent policy.Money) {
	s := status.Spender{Owner: o, Balance: budget.Balance{Spent: spent}}
	if spent <= 0 || len(d.top) == topUsers && bySpendDescending(s, d.top[topUsers-1]) > 0 {
		return
	}
	i, _ := slices.BinarySearchFunc(d.top, s, bySpendDescending)
	d.top = slices.Insert(d.top, i, s)
	d.top = d.top[:min(len(d.top), topUsers)]
}

func bySpendDescending(a, b status.Spender) int {
	if a.Spent != b.Spent {
		return cmp.Compare(b.Spent, a.Spent)
	}
	return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.User, b.User))
}

// summary reads every user only the first time, and after the spend of one of the top was corrected.
func (d *day) summary(zone *time.Location) status.Spend {
	if d.top == nil {
		d.top = make([]status.Spender, 0, topUsers+1)
		for o, balance := range d.Accounts.Users {
			d.rank(o, balance.Spent)
		}
	}
	s := status.Spend{System: d.Accounts.System, Adjusted: d.Adjusted, Teams: maps.Clone(d.Accounts.Teams)}
	for start, spent := range d.Quarters {
		hour := time.Unix(start, 0).In(zone).Hour()
		s.Hours[hour] = plus(s.Hours[hour], spent)
	}
	for key, balance := range d.Accounts.Keys {
		s.Keys = append(s.Keys, status.Spender{Owner: work.Owner{Key: key}, Balance: balance})
	}
	slices.SortFunc(s.Keys, bySpendDescending)
	for _, user := range d.top {
		s.Users = append(s.Users, status.Spender{Owner: user.Owner, Balance: d.Accounts.Users[user.Owner]})
	}
	s.Estimated = d.Estimates.ofDay(s)
	return s
}
