package status

import (
	"time"

	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/pkg/policy"
)

// Stall is a group of queued jobs that wait for something other than their turn. Parked jobs and background work are in none.
type Stall struct {
	Cause  StallCause `json:"cause"`
	Model  string     `json:"model,omitempty"`
	Budget budget.ID  `json:"budget,omitzero"`
	Jobs   int        `json:"jobs"`
}

// StallCause says what stalled jobs wait for.
type StallCause string

// The causes.
const (
	OwnerPaused    StallCause = "owner_paused"
	ModelPaused    StallCause = "model_paused"
	ModelDown      StallCause = "model_down"
	ModelSilent    StallCause = "model_silent"
	ModelThrottled StallCause = "model_throttled"
	BudgetHeld     StallCause = "budget_held" // running attempts hold what is left of it
	NoWorker       StallCause = "no_worker"
)

// Shortage is a budget that has lately refused or parked a job, and still could not pay for it.
type Shortage struct {
	Budget budget.ID    `json:"budget"`
	Limit  policy.Money `json:"limit"`
	Spent  policy.Money `json:"spent"`
	Hold   policy.Money `json:"hold"` // that the latest of those jobs needed

	Refused     int           `json:"refused,omitempty"`
	LastRefusal time.Duration `json:"last_refusal,omitempty"` // ago
	Parked      int           `json:"parked,omitempty"`
}
