package status

// Parked is a group of queued jobs that cannot leave until something changes.
type Parked struct {
	Cause ParkCause `json:"cause"`
	Name  string    `json:"name"` // of the model, key or budget that Cause is about
	Jobs  int       `json:"jobs"`
}

// ParkCause says why jobs are parked.
type ParkCause string

// The causes. All but BudgetSpent last until the policy changes.
const (
	ModelMissing     ParkCause = "model_missing"       // the policy no longer serves the model through the jobs' API
	KeyMissing       ParkCause = "key_missing"         // the policy no longer has the jobs' key
	TokenLimitTooLow ParkCause = "token_limit_too_low" // each job needs more than a minute of the model's tokens
	CostUnbounded    ParkCause = "cost_unbounded"      // a budget applies, and the model lacks a price or a max_output
	BudgetTooLow     ParkCause = "budget_too_low"      // each job's hold is more than the whole budget
	BudgetSpent      ParkCause = "budget_spent"        // what is left of the budget is too little until it resets
)
