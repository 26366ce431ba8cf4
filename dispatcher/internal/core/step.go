package core

import (
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// Budgets is the core's view of what has been spent and held.
type Budgets interface {
	Balances(now time.Time, o work.Owner) budget.Balances
	// Hold sets money aside for an attempt. It shows in Balances at once.
	Hold(now time.Time, id attempt.ID, o work.Owner, model string, amount policy.Money)
}

// Step is what one Dispatch decided. Its slices are valid until the next Dispatch.
type Step struct {
	Grants    []Grant
	Abandoned []Abandoned
	Breakers  []BreakerChange
	// AccountFaults has each target whose provider has begun to refuse for a reason that an operator must mend.
	AccountFaults []AccountFault
	// Homes has the conversations that have settled at a member of a pool, for other dispatchers to learn.
	Homes []Home
	// Shortfalls has each budget that has turned a job away since the last Dispatch, or keeps one waiting for the reset.
	Shortfalls []Shortfall
	// Wake is when to call Dispatch again if nothing happens before; zero for never.
	Wake time.Time
}

// Grant is an attempt to hand to a worker. Its SendBy is left to the caller.
type Grant struct {
	attempt.Grant

	Owner    work.Owner
	Tier     string // the user's
	Size     work.Size
	Spec     *policy.Target
	Fallback bool // the model is not the one that the job asked for
	Paced    bool // a limit on requests or tokens applies
	Returns  int  // how many times in a row the job's grant was given back
	// NextLarge is the job that now heads the same queue, if its body is large.
	NextLarge string
}

// Abandoned is a job that the core gave up on, and has forgotten. The caller stores its result.
type Abandoned struct {
	Job     string
	Problem *apierror.Problem
	// Refusal stands in for Problem when nothing shows that a target was at fault. It is the provider's own error, for the caller.
	Refusal  *attempt.Failure
	Provider string // the one that gave Refusal
	Cause    string // for operators, who must not see a prompt
	LastWait status.Stay
	Attempts int
	Waited   time.Duration
	Spent    policy.Money
}

// BreakerChange says that a model's breaker entered a state.
type BreakerChange struct {
	Model  string
	Member string // empty unless the model is a pool
	State  status.BreakerState
	Reason string
}

// AccountFault says that a provider refuses a model's attempts for a wrong key, a lack of credit or the like.
type AccountFault struct{ Model, Member, Reason string }

// Shortfall is a budget with too little left for a job of an owner, which ends or waits for the reset.
type Shortfall struct {
	Owner  work.Owner
	Tier   string
	Scope  budget.Scope
	Period budget.Period
}
