package status

import (
	"time"

	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// Dispatcher is the active dispatcher's report on the whole system, sent each second.
type Dispatcher struct {
	Process    string        `json:"process"`
	Load       QueueCounts   `json:"load"`
	Queued     int           `json:"queued"`
	Running    int           `json:"running"`
	Slots      int           `json:"slots"`
	Sent       int           `json:"sent"` // calls granted since the last report
	OldestWait time.Duration `json:"oldest_wait"`
	// DrainTime is how long the slowest model needs for the jobs that are moving; negative if some wait for a failure to end.
	DrainTime time.Duration `json:"drain_time"`
	Models    []Model       `json:"models"`
	Parked    []Parked      `json:"parked,omitempty"` // at most 20, the largest first
	Spend     Spend         `json:"spend"`

	// Moving counts the queued jobs that wait only for their turn. It leaves out background work, and the first release sends none.
	Moving *QueueCounts `json:"moving,omitempty"`
	Stalls []Stall      `json:"stalls,omitempty"` // at most 20, the largest first
	Paused int          `json:"paused,omitempty"` // the jobs that a pause stalls
	// Shortages has the widest budget first. Unpaid is the calls that budgets have refused since the last report.
	Shortages []Shortage `json:"shortages,omitempty"`
	Unpaid    int        `json:"unpaid,omitempty"`

	// BackgroundQueued is the part of Queued that is background work. OldestWait and DrainTime leave it out.
	BackgroundQueued int `json:"background_queued,omitempty"`
	// Backlogs has the background work: at most 100, the largest first.
	Backlogs []Backlog `json:"backlogs,omitempty"`
}

// Spend is what has been spent today, and this month.
type Spend struct {
	Day    string           `json:"day"`
	System budget.Balance   `json:"system"`
	Hours  [24]policy.Money `json:"hours"` // by the hour of the budget's time zone
	// Keys has every key that spent today, and Users the 20 who spent most. Both are sorted, most first.
	Keys  []Spender `json:"keys,omitempty"`
	Users []Spender `json:"users,omitempty"`

	// Adjusted is the part of the system's spend that operators booked.
	Adjusted policy.Money `json:"adjusted,omitempty"`

	Teams map[string]budget.Balance `json:"teams,omitempty"`
	Month MonthSpend                `json:"month,omitzero"`

	// Estimated has those of today's balances that include a charge by estimate.
	Estimated []budget.ID `json:"estimated,omitempty"`
}

// OnCalls returns what the system has spent today, without adjustments.
func (s Spend) OnCalls() policy.Money { return s.System.Spent - s.Adjusted }

// MonthSpend is what has been spent in a calendar month.
type MonthSpend struct {
	Name   string                    `json:"name"` // as 2006-01
	System budget.Balance            `json:"system"`
	Teams  map[string]budget.Balance `json:"teams,omitempty"`
	Keys   map[string]budget.Balance `json:"keys,omitempty"` // those with a monthly budget

	Estimated []budget.ID `json:"estimated,omitempty"`
}

// Spender is a key or a user, with its balance.
type Spender struct {
	work.Owner
	budget.Balance
}
