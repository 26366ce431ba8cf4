package status

import (
	"time"

	"github.com/sluice/sluice/internal/work"
)

// QueueCounts says how many unfinished jobs there are, running ones included. Ingress enforces the queue's capacity by it.
type QueueCounts struct {
	Deferred

	Seq  uint64               `json:"seq"` // the last record of the job stream that is counted
	Jobs int                  `json:"jobs"`
	Keys map[string]KeyCounts `json:"keys,omitempty"`
	// Heaviest lists the users with the most jobs, most first: at most 100.
	Heaviest []OwnerCount `json:"heaviest,omitempty"`
}

// Deferred counts the jobs that give way to others. Each is a part of the Jobs beside it, and no job is in both.
type Deferred struct {
	Async      int `json:"async,omitempty"`
	Background int `json:"background,omitempty"`
}

// DeferredOf counts one job.
func DeferredOf(async, background bool) Deferred {
	switch {
	case background:
		return Deferred{Background: 1}
	case async:
		return Deferred{Async: 1}
	default:
		return Deferred{}
	}
}

// Plus returns the counts with others added so many times.
func (d Deferred) Plus(other Deferred, times int) Deferred {
	return Deferred{Async: d.Async + times*other.Async, Background: d.Background + times*other.Background}
}

// KeyCounts is one key's part of the QueueCounts.
type KeyCounts struct {
	Deferred

	Jobs  int `json:"jobs"`
	Users int `json:"users"`
}

// OwnerCount is a count that belongs to one user.
type OwnerCount struct {
	work.Owner
	Deferred

	Jobs int `json:"jobs"`
}

// JobProgress is where an unfinished job stands.
type JobProgress struct {
	Status     work.Status   `json:"status"`             // Queued or Running; empty if the dispatcher does not know the job
	Position   int           `json:"position,omitempty"` // an estimate; 1 is next
	ETA        time.Duration `json:"eta,omitempty"`      // until it leaves; negative if that cannot be told
	WaitingFor Wait          `json:"waiting_for,omitempty"`
	Outlook    *Outlook      `json:"outlook,omitempty"` // nil unless it is a background job
}
