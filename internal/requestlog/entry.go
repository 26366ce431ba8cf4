// Package requestlog keeps what became of each request, and finds it again. It holds no prompts and no keys.
//
// Each process notes what it sees first-hand, so nothing is sent between roles for the log's sake. Whoever stores a job's
// result writes its ending, together with the attempt that gave it, and for most jobs that is all. Other attempts, and a wait
// that led to none, are entries of their own with the job's id. Reading joins them into a [Request].
//
// Entries are stored in batches, in one stream. A second stream has an index of them, which only saves time.
package requestlog

import (
	"time"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// Refused is the status of a request that made no job.
const Refused work.Status = "refused"

// Entry is how a request ended or, if it has no Status, one step on the way there.
type Entry struct {
	ID string
	// At is when the request ended, or the step did.
	At      time.Time
	Attempt Attempt // zero if there is none
	// Waited and WaitedFor tell of the wait just before Attempt. With no Attempt, they tell of the wait in which the job ended.
	Waited    time.Duration
	WaitedFor work.WaitCauses

	work.Owner

	Created                   time.Time
	Tier, Model               string
	Endpoint                  api.Endpoint
	Async, Stream, Background bool
	TraceID                   string

	Status     work.Status
	HTTPStatus int
	Code       apierror.Code
	Cause      string // why it did not succeed
	Cost       policy.Money
	Count      int // of the refusals that it stands for
}

// Attempt is one call to a provider.
type Attempt struct {
	ID               attempt.ID
	Number           int // as in its grant
	Model, Provider  string
	Started          time.Time
	Took, FirstToken time.Duration
	Verdict          attempt.Verdict
	Status           int    // the provider's; 0 if it gave none
	RequestID        string // the provider's
	Error            string // without the provider's own words
	Usage            work.Usage
	Cost             policy.Money
}

func (e *Entry) isEnding() bool   { return e.Status != "" }
func (e *Entry) hasAttempt() bool { return e.Attempt.Verdict != "" }

// isWhole reports whether an ending is known to be its request's only entry. A new dispatcher numbers attempts from 1 again.
func (e *Entry) isWhole() bool {
	return e.Status == Refused || e.Attempt.Number == 1 && e.WaitedFor&work.WaitDispatcher == 0
}

// Running stands in for the verdict of an attempt that has none yet.
const Running attempt.Verdict = "running"

// StepOf describes an attempt as far as it has come by now.
func StepOf(job string, a status.RunningAttempt, now time.Time) Entry {
	return Entry{ID: job, At: now, Waited: a.Wait.Took, WaitedFor: a.Wait.For, Attempt: Attempt{
		ID: a.ID, Number: a.Number, Model: a.Model, Provider: a.Provider, Started: now.Add(-a.Took), Took: a.Took, Verdict: Running,
	}}
}
