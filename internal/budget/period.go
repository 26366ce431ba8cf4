package budget

import (
	"time"

	"github.com/sluice/sluice/pkg/policy"
)

// Period is the stretch of time that a budget covers. Its value reads as an adjective.
type Period string

// The periods, which are those of the calendar in the policy's time zone.
const (
	Daily   Period = "daily"
	Monthly Period = "monthly"
)

// Reset returns when the period that holds now ends, and its budgets start again from nothing.
func (period Period) Reset(p *policy.Policy, now time.Time) time.Time {
	if period == Monthly {
		return p.Budget.MonthlyReset(now)
	}
	return p.Budget.Reset(now)
}

// Name names the period that holds now, as 2006-01-02 or 2006-01.
func (period Period) Name(p *policy.Policy, now time.Time) string {
	if period == Monthly {
		return p.Budget.Month(now)
	}
	return p.Budget.Day(now)
}
