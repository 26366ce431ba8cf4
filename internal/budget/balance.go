package budget

import "github.com/sluice/sluice/pkg/policy"

// Balance is how much of a budget is used.
type Balance struct {
	Spent policy.Money `json:"spent"`
	// Held is set aside for running attempts, each at the most that it can cost.
	Held policy.Money `json:"held,omitempty"`
}

// Balances has one owner's Balance in each scope.
type Balances struct {
	System Balance `json:"system"`
	Key    Balance `json:"key"`
	User   Balance `json:"user"`
}

// For returns the balance of one of the owner's budgets.
func (b Balances) For(id ID) Balance {
	switch id.Scope {
	case User:
		return b.User
	case Key:
		return b.Key
	default:
		return b.System
	}
}
