package core

import (
	"math"
	"time"
	"unique"

	"github.com/sluice/sluice/dispatcher/internal/compact"
	"github.com/sluice/sluice/dispatcher/internal/fair"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// A job is kept small, for there may be a million.
type job struct {
	id    string
	user  *user
	kind  unique.Handle[kind]
	seq   uint64
	since moment // when it would have been queued, had it never run
	route *route // nil unless it is in a queue
	past  *past  // nil until something happens to it

	input, inputMax, output, choices uint32
	queueSlot, timerSlot             int32
}

// kind is what many jobs have in common.
type kind struct {
	model, tier string
	api         policy.API
	maxWait     time.Duration
	async       bool
}

// past is what has happened to a job.
type past struct {
	call     *call
	reported attempt.ID // its last attempt that ended
	calls    int
	returns  int
	losses   int
	spent    policy.Money
	models   []record

	// Once an answer has broken off: the first cause, and how to go on.
	first     string
	firstCode apierror.Code
	resume    *attempt.Resume

	retryAt     moment
	shortSince  moment // when held money first stood in its way, if short
	short       bool
	cancelled   bool
	overdueSlot int32
	verdict     *apierror.Problem // it ends in this at the next Dispatch
}

// A record is how a job has fared with one model.
type record struct {
	model  string
	tries  int // failed ones, since the job last started its chain over
	billed int
	faults int // all its failed ones
	// throttles counts its 429s in a row, and answers is the lane's count when the job first failed there.
	throttles int
	answers   uint64
	unfit     bool
	last      attempt.Failure
}

var timerOrder = &compact.Order[*job]{
	Slot:   func(j *job) *int32 { return &j.timerSlot },
	Before: func(a, b *job) bool { return a.seq < b.seq },
}

func newJob(spec work.Job, u *user, seq uint64, since moment) *job {
	narrow := func(n int64) uint32 { return uint32(min(max(n, 0), math.MaxInt32)) }
	return &job{
		id: spec.ID, user: u, seq: seq, since: since,
		kind:  unique.Make(kind{spec.Model, spec.Tier, spec.Endpoint.API(), spec.MaxWait, spec.Async}),
		input: narrow(spec.Size.Input), inputMax: narrow(spec.Size.InputMax),
		output: narrow(spec.Size.Output), choices: narrow(spec.Size.Choices),
	}
}

func (j *job) remember() *past {
	if j.past == nil {
		j.past = &past{}
	}
	return j.past
}

func (j *job) model() string   { return j.kind.Value().model }
func (j *job) async() bool     { return j.kind.Value().async }
func (j *job) cancelled() bool { return j.past != nil && j.past.cancelled }
func (j *job) overdue() bool   { return j.past != nil && j.past.overdueSlot != 0 }

func (j *job) call() *call {
	if j.past == nil {
		return nil
	}
	return j.past.call
}

func (j *job) resume() *attempt.Resume {
	if j.past == nil {
		return nil
	}
	return j.past.resume
}

func (j *job) deadline() moment {
	if wait := j.kind.Value().maxWait; wait > 0 && wait < never/2 {
		return j.since + wait
	}
	return never
}

// size counts the text of a broken answer, which goes back to the provider as input.
func (j *job) size() work.Size {
	s := work.Size{Input: int64(j.input), InputMax: int64(j.inputMax), Output: int64(j.output), Choices: int64(j.choices)}
	if r := j.resume(); r != nil {
		s.Input += r.Tokens
		s.InputMax += r.Tokens
	}
	return s
}

// record returns nil if the model has not failed the job.
func (j *job) record(model string) *record {
	if j.past != nil {
		for i := range j.past.models {
			if r := &j.past.models[i]; r.model == model {
				return r
			}
		}
	}
	return nil
}

func (j *job) belongsTo(t work.Selector) bool {
	if t.Model != "" {
		return t.Model == j.model()
	}
	return t.Key == j.user.Key && (t.User == "" || t.User == j.user.User)
}

func (c *Core) share(j *job) fair.Share {
	s := fair.Share{Key: j.user.Key, User: j.user.User, KeyWeight: 1, UserWeight: c.weight(j.kind.Value().tier)}
	if key := c.policy.Keys[s.Key]; key != nil {
		s.KeyWeight = c.weight(key.Tier)
	}
	return s
}

func (c *Core) weight(tier string) float64 {
	if t := c.policy.Tier(tier); t != nil && t.Weight > 0 {
		return t.Weight
	}
	return 1
}
