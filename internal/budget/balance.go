package budget

import "github.com/sluice/sluice/pkg/policy"

// Balance is how much of a budget is used.
type Balance struct {
	Spent policy.Money `json:"spent"`
	// Held is set aside for running attempts, each at the most that it can cost.
	Held policy.Money `json:"held,omitempty"`
}

// Balances has one owner's Balance in each scope: today's, and this month's.
type Balances struct {
	System Balance `json:"system"`
	Team   Balance `json:"team,omitzero"`
	Key    Balance `json:"key"`
	User   Balance `json:"user"`

	Month ByScope `json:"month,omitzero"`
}

// ByScope has one owner's Balance in each scope, for one period.
type ByScope struct {
	System Balance `json:"system"`
	Team   Balance `json:"team,omitzero"`
	Key    Balance `json:"key"`
	User   Balance `json:"user"`
}

// NewBalances joins the balances of a day and of its month.
func NewBalances(day, month ByScope) Balances {
	return Balances{System: day.System, Team: day.Team, Key: day.Key, User: day.User, Month: month}
}

// For returns the balance of one of the owner's budgets.
func (b Balances) For(id ID) Balance {
	if id.Period == Monthly {
		return b.Month.of(id.Scope)
	}
	return ByScope{System: b.System, Team: b.Team, Key: b.Key, User: b.User}.of(id.Scope)
}

func (b ByScope) of(scope Scope) Balance {
	switch scope {
	case User:
		return b.User
	case Key:
		return b.Key
	case Team:
		return b.Team
	default:
		return b.System
	}
}
