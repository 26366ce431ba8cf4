package status

import (
	"time"

	"github.com/sluice/sluice/internal/work"
)

// Backlog is one batch, or else the background jobs of one user that name no batch.
type Backlog struct {
	work.Owner
	Outlook

	Batch  string `json:"batch,omitempty"`
	Jobs   int    `json:"jobs"`             // queued or running
	Unsent int    `json:"unsent,omitempty"` // what its sender has said is still to come
}

// Outlook says when background work is likely to be finished. Its times count from now.
type Outlook struct {
	// FinishIn is negative if it cannot be told.
	FinishIn time.Duration `json:"finish_in"`
	// DeadlineIn is nil if there is no deadline, and negative once that has passed.
	DeadlineIn *time.Duration `json:"deadline_in,omitempty"`
	// Urgent says that the work has risen to its key's ordinary share, to meet its deadline.
	Urgent bool `json:"urgent,omitempty"`
	// AtRisk says that even so it is expected to be late.
	AtRisk bool `json:"at_risk,omitempty"`
	// HeldTo is nil unless the finish is set by how fast the work's jobs are admitted, and not by the queue.
	HeldTo *AdmissionRate `json:"held_to,omitempty"`
}

// AdmissionRate is the rate of a sender's bucket.
type AdmissionRate struct {
	PerSecond float64 `json:"per_second"`
	Tier      string  `json:"tier,omitempty"` // empty for the bucket of a whole key
}

// BatchName names one of a key's batches.
type BatchName struct {
	Key   string `json:"key,omitempty"`
	Batch string `json:"batch"`
}
