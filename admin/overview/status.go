package overview

import (
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

// Status is the whole system at one moment, as the admin API serves it.
type Status struct {
	// Traffic, Health and Money say who is flooding, what is down and what it costs.
	Traffic Finding `json:"traffic"`
	Health  Finding `json:"health"`
	Money   Finding `json:"money"`
	// Notices are whatever else is wrong, worst first.
	Notices []Finding `json:"notices"`

	Rates Rates `json:"rates"`
	// Queue and Spend are nil, and Models is empty, while no dispatcher is heard.
	Queue     *Queue           `json:"queue"`
	Spend     *Spend           `json:"spend"`
	Models    []Model          `json:"models"`
	Parked    []status.Parked  `json:"parked,omitempty"`
	Backlogs  []BackgroundWork `json:"backlogs,omitempty"`
	Batches   []Batch          `json:"batches,omitempty"`
	Keys      []Caller         `json:"keys"`
	Users     []Caller         `json:"users"`
	Pauses    []work.Selector  `json:"pauses"`
	Blocks    []work.Selector  `json:"blocks"` // those of the Pauses that also refuse new calls
	Processes []Process        `json:"processes"`
}

// Level is how much a Finding matters.
type Level string

// The levels.
const (
	OK       Level = "ok"
	Unknown  Level = "unknown"
	Warning  Level = "warning"
	Critical Level = "critical"
)

// Finding is a conclusion in plain words.
type Finding struct {
	Level  Level  `json:"level"`
	Title  string `json:"title"`
	Detail string `json:"detail"`
	// Suspect is whom an operator would pause to stop it.
	Suspect *work.Selector `json:"suspect,omitempty"`
	// StillSending is whom an operator would block, since a pause has not stopped it.
	StillSending *work.Selector `json:"still_sending,omitempty"`
}

// Rates are calls a second, over the last five seconds.
type Rates struct {
	Offered float64 `json:"offered"`
	Refused float64 `json:"refused"`
	Sent    float64 `json:"sent"`
	// Limit is what the models in use may be sent; nil is no limit.
	Limit *float64 `json:"limit"`
}

// Queue is the jobs that are queued or running.
type Queue struct {
	Queued     int     `json:"queued"`
	Running    int     `json:"running"`
	Slots      int     `json:"slots"`
	OldestWait float64 `json:"oldest_wait_seconds"`
	// ExpectedWait is how long the last job in line will wait; nil if the queue is stuck.
	ExpectedWait *float64 `json:"expected_wait_seconds"`

	// These divide Queued. Stalled jobs wait for a model, a budget, a worker or a retry. Only those InLine make up the ExpectedWait.
	InLine     int `json:"in_line"`
	Stalled    int `json:"stalled"`
	Paused     int `json:"paused"`
	Background int `json:"background"`
}

// Model is one model's state. A pool has the state of its best member, and the figures of all together.
type Model struct {
	Name   string `json:"name"`
	Queued int    `json:"queued"`
	Condition

	Members []Member `json:"members,omitempty"` // of a pool
}

// Member is one member of a pool.
type Member struct {
	Name string `json:"name"`
	Rank int    `json:"rank"`
	Condition

	// Load is the part of its scarcest limit that was lately in use; nil if it has no limit.
	Load *float64 `json:"load"`
	// CachedShare is the part of its input tokens that was read from its cache; nil before its first answer.
	// It and Spills count since the dispatcher's process started.
	CachedShare *float64 `json:"cached_share"`
	Spills      int64    `json:"spills"`
}

// Condition is how a model or a member fares. Its figures cover the last 256 calls of the last five minutes.
type Condition struct {
	Provider string              `json:"provider"`
	Breaker  status.BreakerState `json:"breaker"`
	OpenFor  float64             `json:"open_for_seconds"`
	// OpenOnlyFor has the users and keys that the breaker holds back, unless it holds back everyone or nobody.
	OpenOnlyFor  []work.Owner `json:"open_only_for,omitempty"`
	ThrottledFor float64      `json:"throttled_for_seconds"`
	Paused       bool         `json:"paused"`
	RPM          float64      `json:"rpm"`
	Running      int          `json:"running"`
	// SuccessRate and the latencies are nil without a recent call to take them from.
	SuccessRate *float64 `json:"success_rate"`
	MeanLatency *float64 `json:"mean_latency_seconds"`
	P95Latency  *float64 `json:"p95_latency_seconds"`
	LastError   string   `json:"last_error"`

	// SilentFor is how long calls have waited for any word from the provider; 0 unless that is too long.
	SilentFor  float64 `json:"silent_for_seconds"`
	Unanswered int     `json:"unanswered,omitempty"`
	// PausedBy is the pause that holds it, which may be a wider one. A pool whose members are paused one by one has none.
	PausedBy *work.Selector `json:"paused_by,omitempty"`
	Blocked  bool           `json:"blocked,omitempty"`
}

// Caller is a key, or one user of a key.
type Caller struct {
	Key  string `json:"key"`
	User string `json:"user,omitempty"`
	// Offered is calls a second and LastMinute is calls, admitted or not.
	Offered    float64 `json:"offered"`
	LastMinute int     `json:"last_minute"`
	Jobs       int     `json:"jobs"` // queued or running
	Paused     bool    `json:"paused"`
	// PausedBy is the pause that holds it, which for a user may be its key's.
	PausedBy *work.Selector `json:"paused_by,omitempty"`
	Blocked  bool           `json:"blocked,omitempty"`

	excess float64 // its calls a second that are refused with no excuse
	moving int     // its jobs that wait only for their turn
}

// Spend is the money of today and of this month, in US dollars.
type Spend struct {
	Day      string  `json:"day"`
	Timezone string  `json:"timezone"`
	ResetsIn float64 `json:"resets_in_seconds"`
	// Hours runs from midnight to the present hour.
	Hours []float64 `json:"hours_usd"`
	// PerHour is the pace of the last minute.
	PerHour float64   `json:"usd_per_hour"`
	System  Account   `json:"system"`
	Keys    []Account `json:"keys"`
	Users   []Account `json:"users"`
	Teams   []Account `json:"teams"`

	Month MonthSpend `json:"month"`
}

// MonthSpend is this month's money, in US dollars.
type MonthSpend struct {
	Name     string    `json:"name"`
	ResetsIn float64   `json:"resets_in_seconds"`
	System   Account   `json:"system"`
	Teams    []Account `json:"teams"`
	Keys     []Account `json:"keys"` // those with a monthly budget
}

// Account is what the system, a team, a key or a user has spent in a day or a month.
type Account struct {
	work.Owner

	Team  string  `json:"team,omitempty"`
	Spent float64 `json:"spent_usd"`
	Held  float64 `json:"held_usd"`
	// Budget is 0 where there is none, and for users, whose tier may differ from call to call.
	Budget float64 `json:"budget_usd,omitempty"`
	// Estimated says that Spent includes a charge by estimate.
	Estimated bool `json:"estimated,omitempty"`
	// Refusing says that its budget cannot pay for the calls that come.
	Refusing bool `json:"refusing,omitempty"`
}

// ProcessState is what a process is doing.
type ProcessState string

// The states of a process.
const (
	Up       ProcessState = "up"
	Draining ProcessState = "draining"
	Silent   ProcessState = "silent" // no longer heard, though it did not say goodbye
)

// Process is one running copy of Sluice.
type Process struct {
	ID      string       `json:"id"`
	Host    string       `json:"host"`
	PID     int          `json:"pid"`
	Version string       `json:"version"`
	Roles   []string     `json:"roles"`
	State   ProcessState `json:"state"`
	Uptime  float64      `json:"uptime_seconds"`
	// Dispatching marks the active dispatcher.
	Dispatching   bool   `json:"dispatching"`
	Policy        string `json:"policy"`
	PolicyDiffers bool   `json:"policy_differs"`
	PolicyError   string `json:"policy_error,omitempty"`
}
