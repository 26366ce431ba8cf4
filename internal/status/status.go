// Package status has the reports that processes publish about themselves and the queue.
//
// None carries a time of day: clocks differ between hosts, so reports carry durations.
package status

import (
	"time"

	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// QueueCounts is the queue's counts, by which ingress enforces its bounds. Jobs count until they finish.
type QueueCounts struct {
	Seq  uint64               `json:"seq"` // the last record of the job stream that is counted
	Jobs int                  `json:"jobs"`
	Keys map[string]KeyCounts `json:"keys,omitempty"`
	// Heaviest lists the users with the most jobs, most first: at most 100.
	Heaviest []OwnerCount `json:"heaviest,omitempty"`
}

// KeyCounts is one key's part of the Load.
type KeyCounts struct {
	Jobs  int `json:"jobs"`
	Users int `json:"users"`
}

// OwnerCount is a count that belongs to one user.
type OwnerCount struct {
	work.Owner

	Jobs int `json:"jobs"`
}

// Dispatcher is the active dispatcher's picture of the whole system, sent each second.
type Dispatcher struct {
	Process    string        `json:"process"`
	Load       QueueCounts   `json:"load"`
	Queued     int           `json:"queued"`
	Running    int           `json:"running"`
	Slots      int           `json:"slots"`
	Sent       int           `json:"sent"` // calls granted since the last pulse
	OldestWait time.Duration `json:"oldest_wait"`
	// DrainTime is how long the slowest model needs for what is queued; negative if it is stuck.
	DrainTime time.Duration `json:"drain_time"`
	Models    []Model       `json:"models"`
	Spend     Spend         `json:"spend"`
}

// BreakerState is the state of a model's circuit breaker.
type BreakerState string

// The breaker states.
const (
	Closed   BreakerState = "closed"
	HalfOpen BreakerState = "half_open"
	Open     BreakerState = "open"
)

// Model is one model in a Pulse. A dispatcher that takes over starts from the last that it saw.
type Model struct {
	Name     string       `json:"name"`
	Provider string       `json:"provider"`
	Queued   int          `json:"queued"`
	Running  int          `json:"running"`
	Breaker  BreakerState `json:"breaker"`
	// OpenFor is what is left of an open breaker's cooldown.
	OpenFor time.Duration `json:"open_for,omitempty"`
	// ThrottledFor is what is left of a pause that the provider asked for.
	ThrottledFor time.Duration `json:"throttled_for,omitempty"`
	// RPM is the pace in force, which the provider's 429s may have lowered; 0 is no limit.
	RPM float64 `json:"rpm,omitempty"`
	// TokenDebt and ProviderTokenDebt are how long the tokens already taken need to be paid off.
	TokenDebt         time.Duration `json:"token_debt,omitempty"`
	ProviderTokenDebt time.Duration `json:"provider_token_debt,omitempty"`
	LastError         string        `json:"last_error,omitempty"`

	// These cover recent calls: the last 256 of the last five minutes.
	Successes   int           `json:"successes"`
	Failures    int           `json:"failures"`
	MeanLatency time.Duration `json:"mean_latency"`
	P95Latency  time.Duration `json:"p95_latency"`
}

// Spend is today's money in a Pulse.
type Spend struct {
	Day    string           `json:"day"`
	System budget.Balance   `json:"system"`
	Hours  [24]policy.Money `json:"hours"` // by the hour of the budget's time zone
	// Keys has every key that spent today, and Users the 20 who spent most. Both are sorted, most first.
	Keys  []Spender `json:"keys,omitempty"`
	Users []Spender `json:"users,omitempty"`
}

// Spender is a key's or a user's account.
type Spender struct {
	work.Owner
	budget.Balance
}

// JobProgress is where an unfinished job stands.
type JobProgress struct {
	Status   work.Status   `json:"status"`             // Queued or Running; empty if the dispatcher does not know the job
	Position int           `json:"position,omitempty"` // an estimate; 1 is next
	ETA      time.Duration `json:"eta,omitempty"`      // until it leaves; negative if that cannot be told
}

// Process is how every process makes itself known, twice a second.
type Process struct {
	ID          string        `json:"id"`
	Host        string        `json:"host"`
	PID         int           `json:"pid"`
	Version     string        `json:"version"`
	Roles       []string      `json:"roles"`
	Uptime      time.Duration `json:"uptime"`
	Policy      string        `json:"policy"`                 // its digest
	PolicyError string        `json:"policy_error,omitempty"` // why the file on disk is not in force
	Draining    bool          `json:"draining,omitempty"`
	Gone        bool          `json:"gone,omitempty"` // its last word
	Traffic     Traffic       `json:"traffic,omitzero"`
}

// Traffic is what an ingress saw since its last Presence.
type Traffic struct {
	Offered int `json:"offered"`
	Refused int `json:"refused"`
	// Busiest lists those who offered most, admitted or not: at most 20. Keys lists every key, with no user.
	Busiest []OwnerCount `json:"busiest,omitempty"`
	Keys    []OwnerCount `json:"keys,omitempty"`
}
