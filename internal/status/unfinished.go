package status

import "github.com/sluice/sluice/internal/work"

// UnfinishedQuery asks which async jobs of one user, or of all a key's users, are queued or running.
type UnfinishedQuery struct {
	work.Owner

	Generation work.Generation `json:"generation,omitempty"`
	AllUsers   bool            `json:"all_users,omitempty"`
	After      uint64          `json:"after,omitempty"` // the Next of an earlier answer
	Limit      int             `json:"limit"`
}

// Unfinished answers an UnfinishedQuery.
type Unfinished struct {
	Jobs    []string `json:"jobs,omitempty"` // their ids, oldest first
	Next    uint64   `json:"next"`
	HasMore bool     `json:"has_more,omitempty"`
	Seq     uint64   `json:"seq"` // the last record of the job stream that the dispatcher has seen
}

// Wait is what a queued job is waiting for. Callers see these values.
type Wait string

// The things that a job can wait for.
const (
	WaitPace       Wait = "pace"       // its turn, within the model's limits
	WaitRate       Wait = "rate"       // its sender's bucket; only a batch waits for that
	WaitThrottled  Wait = "throttled"  // the end of a pause that the provider asked for
	WaitBackoff    Wait = "backoff"    // the end of the backoff after a failed attempt
	WaitModelDown  Wait = "model_down" // a breaker to close
	WaitPause      Wait = "pause"      // an operator to resume its user, its key or its model
	WaitBudget     Wait = "budget"     // room in a budget
	WaitPolicy     Wait = "policy"     // a change to the policy, under which it cannot run
	WaitWorkers    Wait = "workers"    // a worker to start
	WaitDispatcher Wait = "dispatcher" // a dispatcher to become active
)
