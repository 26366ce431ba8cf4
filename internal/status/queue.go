package status

import (
	"time"

	"github.com/sluice/sluice/internal/work"
)

// QueueCounts says how many unfinished jobs there are, running ones included. Ingress enforces the queue's capacity by it.
type QueueCounts struct {
	Seq  uint64               `json:"seq"` // the last record of the job stream that is counted
	Jobs int                  `json:"jobs"`
	Keys map[string]KeyCounts `json:"keys,omitempty"`
	// Heaviest lists the users with the most jobs, most first: at most 100.
	Heaviest []OwnerCount `json:"heaviest,omitempty"`
}

// KeyCounts is one key's part of the QueueCounts.
type KeyCounts struct {
	Jobs  int `json:"jobs"`
	Users int `json:"users"`
}

// OwnerCount is a count that belongs to one user.
type OwnerCount struct {
	work.Owner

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
