package requestlog

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// maxAttempts bounds the attempts that a Request lists. An async job can be throttled all day.
const maxAttempts = 100

// Request is all that the log has of one request.
type Request struct {
	// Entry is its ending, or what stands in for that while it has none.
	Entry

	// Steps has the entries of its attempts, in order: the first, and then the latest.
	Steps   []Entry
	Omitted int // attempts that Steps leaves out
	// LastWait is the wait that no attempt followed, if there was one.
	LastWait status.Stay

	// These are totals, of omitted attempts too.
	Usage    work.Usage
	Spent    policy.Money
	AllWaits status.Stay
}

// NewRequest returns a request of which only an ending is known so far.
func NewRequest(ending Entry) *Request {
	r := &Request{Entry: ending}
	r.Add(ending)
	return r
}

// includes reports whether a step with the request's id is the request's. An idempotency key gives the same id
// to another job, five minutes or more after the first has ended.
func (r *Request) includes(step *Entry) bool {
	return !step.At.Before(r.Created.Add(-maxClockError)) && step.At.Before(r.At.Add(maxStepDelay))
}

// maxStepDelay is how long after its job's ending a step may end, as a call that is being stopped does.
const maxStepDelay = time.Minute

// Add takes one of the request's steps, in any order.
func (r *Request) Add(step Entry) {
	if !step.hasAttempt() {
		if step.Waited > r.LastWait.Took { // or it is a batch that was stored twice
			r.AllWaits.Took, r.AllWaits.For = r.AllWaits.Took-r.LastWait.Took+step.Waited, r.AllWaits.For|step.WaitedFor
			r.LastWait = status.Stay{Took: step.Waited, For: step.WaitedFor}
		}
		return
	}
	same := slices.IndexFunc(r.Steps, func(other Entry) bool { return other.Attempt.ID == step.Attempt.ID })
	if same >= 0 {
		if verdict := r.Steps[same].Attempt.Verdict; verdict != attempt.Lost && verdict != Running { // else its worker knows better than the dispatcher
			return
		}
		r.AllWaits.Took -= r.Steps[same].Waited
		r.Steps = slices.Delete(r.Steps, same, same+1)
	}
	r.AllWaits.Took, r.AllWaits.For = r.AllWaits.Took+step.Waited, r.AllWaits.For|step.WaitedFor
	a, u := &step.Attempt, &r.Usage
	r.Spent += a.Cost
	u.Input, u.Cached, u.CacheWrite = u.Input+a.Usage.Input, u.Cached+a.Usage.Cached, u.CacheWrite+a.Usage.CacheWrite
	u.Output, u.Reasoning, u.Estimated = u.Output+a.Usage.Output, u.Reasoning+a.Usage.Reasoning, u.Estimated || a.Usage.Estimated

	at, _ := slices.BinarySearchFunc(r.Steps, a.Started, func(e Entry, t time.Time) int { return e.Attempt.Started.Compare(t) })
	r.Steps = slices.Insert(r.Steps, at, step)
	if len(r.Steps) > maxAttempts {
		r.Steps = slices.Delete(r.Steps, 1, 2)
		r.Omitted++
	}
}

// EndUnknown dates a request whose ending the log has lost, by what is left of it: its steps, and how long it waited in all.
func (r *Request) EndUnknown(waited time.Duration) {
	r.At, r.AllWaits.Took, r.LastWait = r.Created.Add(waited), waited, status.Stay{}
	if n := len(r.Steps); n > 0 && r.Steps[n-1].At.After(r.At) {
		r.At = r.Steps[n-1].At
	}
}
