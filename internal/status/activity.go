package status

import (
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/work"
)

// Activity is what an unfinished job is doing: an attempt, or else a wait.
type Activity struct {
	Running *RunningAttempt `json:"running,omitempty"`
	Wait    Stay            `json:"wait,omitzero"`
}

// Stay is one stay in the queue: before a job's first attempt, or after one that did not finish it.
type Stay struct {
	Took time.Duration   `json:"took"`
	For  work.WaitCauses `json:"for,omitempty"`
}

// RunningAttempt is an attempt as the dispatcher knows it, before its outcome.
type RunningAttempt struct {
	ID       attempt.ID    `json:"id"`
	Number   int           `json:"number"`
	Model    string        `json:"model"`
	Provider string        `json:"provider"`
	Took     time.Duration `json:"took"` // so far
	Wait     Stay          `json:"wait"` // the one before it
}
