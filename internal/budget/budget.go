// Package budget says which spending limits apply to an owner, and how much of each is used.
package budget

import (
	"iter"

	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// Scope says whose spending a budget limits.
type Scope string

// The scopes.
const (
	System Scope = "system"
	Key    Scope = "key"
	User   Scope = "user"
)

// Period is the stretch of time that a budget covers. Its value reads as an adjective.
type Period string

// Daily is a calendar day in the policy's time zone.
const Daily Period = "daily"

// ID names one budget.
type ID struct {
	Scope  Scope
	Period Period
	Owner  work.Owner // only as much of it as the scope needs
}

// Budget is a limit on what one scope may spend in one period.
type Budget struct {
	ID
	Limit policy.Money
}

// MaxPerOwner is how many budgets can apply to one owner.
const MaxPerOwner = 3

// IDs returns the budgets that an owner's spending would count against, narrowest first, whether or not they have a limit.
func IDs(owner work.Owner) [MaxPerOwner]ID {
	return [...]ID{{User, Daily, owner}, {Key, Daily, work.Owner{Key: owner.Key}}, {System, Daily, work.Owner{}}}
}

// Of yields the budgets that limit an owner in a tier, narrowest first. An owner with
// no user has only those of its key and the system; the zero owner has only the system's.
func Of(p *policy.Policy, owner work.Owner, tier string) iter.Seq[Budget] {
	return func(yield func(Budget) bool) {
		for _, id := range IDs(owner) {
			if limit := id.limit(p, tier); limit > 0 && !yield(Budget{id, limit}) {
				return
			}
		}
	}
}

// limit returns 0 where the policy sets none.
func (id ID) limit(p *policy.Policy, tierName string) policy.Money {
	switch id.Scope {
	case System:
		return p.Budget.Daily
	case Key:
		if key := p.Keys[id.Owner.Key]; key != nil {
			return key.DailyBudget
		}
	case User:
		if tier := p.Tier(tierName); tier != nil && id.Owner.User != "" {
			return tier.DailyBudget
		}
	}
	return 0
}
