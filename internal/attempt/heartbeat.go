package attempt

import (
	"time"
)

// Heartbeat says that a worker is alive, and lists all that it runs.
// By comparing that list with its own, the dispatcher notices a lost grant or outcome.
type Heartbeat struct {
	Worker  string        `json:"worker"`
	Clock   time.Duration `json:"clock"` // the worker's monotonic clock, on which Grant.SendBy is set
	Epoch   uint64        `json:"epoch"` // the newest lease that it knows
	Slots   int           `json:"slots"` // 0 while it drains
	Running []Running     `json:"running,omitempty"`
	// Translates is false from a worker of a release that has no translation.
	Translates bool `json:"translates,omitempty"`
}

// Running is an attempt that a worker is making.
type Running struct {
	Attempt     ID     `json:"a"`
	Job         string `json:"j"`
	Fallback    string `json:"f,omitempty"` // the model, unless it is the job's own
	Target      string `json:"t,omitempty"` // as in the Grant
	SentContent bool   `json:"s,omitempty"` // as in Outcome
}
