// Package budget says which spending limits apply to an owner, and how much of each is used.
package budget

import (
	"github.com/sluice/sluice/pkg/policy"
)

// Balance is one budget's day so far.
type Account struct {
	Spent policy.Money `json:"spent"`
	Held  policy.Money `json:"held,omitempty"`
}

// Balances are the three that a job draws on.
type Accounts struct {
	System Account `json:"system"`
	Key    Account `json:"key"`
	User   Account `json:"user"`
}

// Scope says which kind of budget is meant.
type Scope string

// The scopes.
const (
	SystemScope Scope = "system"
	KeyScope    Scope = "key"
	UserScope   Scope = "user"
)
