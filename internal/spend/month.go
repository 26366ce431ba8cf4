package spend

import (
	"maps"
	"time"

	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// maxUnbudgetedUsers is the number of users in a month from which only those with a monthly budget get a balance.
	maxUnbudgetedUsers = 100_000
	// maxMonthUsers is the number from which the new users of each key share one balance.
	maxMonthUsers = 1_000_000
)

// A monthID counts calendar months from the year 0.
//
// Money stays in the month that it was booked in. A day's spend follows a change of time zone
// into the next date, but a month's must not: it would use up the whole of the next month's budget.
type monthID int

func monthOf(at time.Time) monthID {
	year, month, _ := at.Date()
	return monthID(12*year + int(month) - 1)
}

func monthOfDate(date string) monthID {
	at, _ := time.Parse(time.DateOnly, date) // it was made in this form
	return monthOf(at)
}

// A month is the money of one calendar month.
type month struct {
	Accounts balances
	// Others is what each key's users beyond maxMonthUsers have spent. It is nil until there are any.
	Others    map[string]policy.Money
	Estimates estimates
}

func (m *month) of(p payer) budget.ByScope {
	b := m.Accounts.of(p)
	if b.User.Spent == 0 {
		b.User.Spent = m.Others[p.Key]
	}
	return b
}

// add changes a payer's balances. Its user always gets what is held, which is gone again once that is settled.
func (m *month) add(p payer, change budget.Balance, userBudget bool) {
	users := len(m.Accounts.Users)
	if users >= maxUnbudgetedUsers && change.Spent != 0 && m.Accounts.Users[p.Owner].Spent == 0 {
		full := users >= maxMonthUsers || m.Others != nil
		if full && userBudget {
			m.addToOthers(p.Key, change.Spent)
		}
		if full || !userBudget {
			m.Accounts.addAboveUser(p, budget.Balance{Spent: change.Spent})
			change.Spent = 0
		}
	}
	m.Accounts.add(p, change)
}

func (m *month) addToOthers(key string, spent policy.Money) {
	if m.Others == nil {
		m.Others = map[string]policy.Money{}
	}
	m.Others[key] = max(0, plus(m.Others[key], spent))
}

// summary has only the keys with a monthly budget, since it is sent every second.
func (m *month) summary(keys map[string]*policy.Key) status.MonthSpend {
	s := status.MonthSpend{System: m.Accounts.System, Teams: maps.Clone(m.Accounts.Teams), Keys: map[string]budget.Balance{}}
	s.Estimated = m.Estimates.ofMonth()
	for name, key := range keys {
		if balance, spent := m.Accounts.Keys[name]; spent && key.MonthlyBudget > 0 {
			s.Keys[name] = balance
		}
	}
	return s
}

func (t *totals) monthAt(at time.Time) monthID { return monthOf(at.In(t.budget.Timezone)) }

func (t *totals) openMonth(id monthID) *month {
	if t.Months[id] == nil {
		t.Months[id] = &month{Accounts: newBalances()}
	}
	return t.Months[id]
}

// firstOpenMonth returns the earliest month whose balances can still change.
func (t *totals) firstOpenMonth() monthID { return monthOfDate(t.firstOpenDate()) }
