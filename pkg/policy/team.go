package policy

import (
	"errors"
	"maps"
)

// MaxTeams is the most teams that a policy may have, and the most that may be created beside them.
const MaxTeams = 10_000

// Check checks a team from outside the file as if it were in it.
func (t Team) Check() error {
	if min(t.DailyBudget, t.MonthlyBudget) < 0 || max(t.DailyBudget, t.MonthlyBudget) > maxBudget {
		return errors.New("a budget is out of range: give up to 100 million dollars")
	}
	return checkName(t.Name)
}

// WithTeams returns a copy that has further teams. Where a name clashes, the policy's own team stays.
// The digest is that of the original.
func (p *Policy) WithTeams(extra []Team) *Policy {
	joined := *p
	joined.Teams = make(map[string]*Team, len(p.Teams)+len(extra))
	for _, team := range extra {
		joined.Teams[team.Name] = &team
	}
	maps.Copy(joined.Teams, p.Teams)
	return &joined
}
