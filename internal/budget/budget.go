// Package budget says which spending limits apply to an owner, and how much of each is used.
package budget

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// Scope says whose spending a budget limits.
type Scope string

// The scopes.
const (
	System Scope = "system"
	Team   Scope = "team"
	Key    Scope = "key"
	User   Scope = "user"
)

// ID names one budget.
type ID struct {
	Scope  Scope      `json:"scope"`
	Period Period     `json:"period"`
	Owner  work.Owner `json:"owner,omitzero"` // only as much of it as the scope needs
	Team   string     `json:"team,omitempty"` // only in a team's scope
}

// String names the budget for a caller, as in: the monthly budget of team "web".
func (id ID) String() string {
	switch id.Scope {
	case Key:
		return fmt.Sprintf("the %s budget of key %q", id.Period, id.Owner.Key)
	case Team:
		return fmt.Sprintf("the %s budget of team %q", id.Period, id.Team)
	default:
		return fmt.Sprintf("the %s's %s budget", id.Scope, id.Period)
	}
}

// Compare puts the widest scope first, and a month before its day.
func (id ID) Compare(other ID) int {
	scopes := []Scope{System, Team, Key, User}
	return cmp.Or(cmp.Compare(slices.Index(scopes, id.Scope), slices.Index(scopes, other.Scope)), cmp.Compare(other.Period, id.Period),
		cmp.Compare(id.Team, other.Team), cmp.Compare(id.Owner.Key, other.Owner.Key), cmp.Compare(id.Owner.User, other.Owner.User))
}

// Budget is a limit on what one scope may spend in one period.
type Budget struct {
	ID
	Limit policy.Money
}

// MaxPerOwner is how many budgets can apply to one owner: one for each scope and period.
const MaxPerOwner = 8

// Of yields the budgets that limit an owner in a tier: the narrowest scope first, and its day before its month.
// An owner with no user has no user's budgets, and the zero owner has only the system's.
func Of(p *policy.Policy, owner work.Owner, tier string) iter.Seq[Budget] {
	return func(yield func(Budget) bool) {
		if t := p.UserTier(owner.Key, tier); t != nil && owner.User != "" {
			if !both(yield, ID{Scope: User, Owner: owner}, t.DailyBudget, t.MonthlyBudget) {
				return
			}
		}
		if key := p.Keys[owner.Key]; key != nil {
			if !both(yield, ID{Scope: Key, Owner: work.Owner{Key: owner.Key}}, key.DailyBudget, key.MonthlyBudget) {
				return
			}
			if team := p.Teams[key.Team]; team != nil && !both(yield, ID{Scope: Team, Team: key.Team}, team.DailyBudget, team.MonthlyBudget) {
				return
			}
		}
		both(yield, ID{Scope: System}, p.Budget.Daily, p.Budget.Monthly)
	}
}

// both yields those of a scope's two budgets that have a limit, and reports whether to go on.
func both(yield func(Budget) bool, id ID, daily, monthly policy.Money) bool {
	id.Period = Daily
	if daily > 0 && !yield(Budget{id, daily}) {
		return false
	}
	id.Period = Monthly
	return monthly == 0 || yield(Budget{id, monthly})
}

// IDs returns the budgets that an owner's spending would count against, in the order of Of, whether or not they have a limit.
func IDs(p *policy.Policy, owner work.Owner) [MaxPerOwner]ID {
	key, team := work.Owner{Key: owner.Key}, p.TeamOf(owner.Key)
	return [...]ID{
		{Scope: User, Period: Daily, Owner: owner}, {Scope: User, Period: Monthly, Owner: owner},
		{Scope: Key, Period: Daily, Owner: key}, {Scope: Key, Period: Monthly, Owner: key},
		{Scope: Team, Period: Daily, Team: team}, {Scope: Team, Period: Monthly, Team: team},
		{Scope: System, Period: Daily}, {Scope: System, Period: Monthly},
	}
}
