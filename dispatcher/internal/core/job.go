package core

import (
	"math"
	"time"
	"unique"

	"github.com/sluice/sluice/dispatcher/internal/compact"
	"github.com/sluice/sluice/dispatcher/internal/fair"
	"github.com/sluice/sluice/dispatcher/internal/pace"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// A job is kept small, for there may be a million.
type job struct {
	id           string
	user         *user
	class        unique.Handle[class]
	seq          uint64
	conversation uint64
	since        moment   // when it would have been queued, had it never run
	queue        *queue   // nil unless it is in a queue
	history      *history // nil until something happens to it

	input, inputMax, output, choices uint32
	queueIndex, timerIndex           int32 // its places in those heaps
}

// class is what many jobs have in common. It is interned, so that they share one copy.
type class struct {
	model, tier string
	route       work.Route
	maxWait     time.Duration
	generation  work.Generation // of its key
	async       bool
	large       bool // its body
	terms       work.Terms
	account     string
	background  bool
	urgent      bool // a background job that has risen to its key's ordinary share
	batchLine   bool
	batch       string
}

// history is what has happened to a job.
type history struct {
	running   *runningAttempt
	reported  attempt.ID // its last attempt that ended
	lastEnded moment     // when its last call did
	attempts  int
	returns   int // grants in a row that a worker gave back unsent
	connects  int // further ones, whose calls were still connecting
	losses    int // workers that died under it
	spent     policy.Money
	targets   []targetHistory

	// Once an answer has broken off: the first cause, and how to continue it.
	cutShort *apierror.Problem
	resume   *attempt.Resume

	// Once a worker has found that targets cannot carry it: which, and the latest reason.
	passedOver     []targetID
	untranslatable string

	waitsForHolds bool      // money held for other attempts is in its way
	waitingSince  moment    // for holds
	turn          *paidTurn // while it waits in line for one member of a pool
	waitedInLine  bool      // in vain, since its last attempt
	cancelled     bool
	overdueIndex  int32
	problem       *apierror.Problem // the next Dispatch abandons it with this
}

// targetHistory is how a job has fared at a target that did not answer it.
type targetHistory struct {
	id          targetID
	tries       int  // failed attempts, since the job last started its chain over
	sharedBy    int  // how many members of its pool share the job's attempts
	billed      int  // failed attempts that cost money
	throttles   int  // 429s in a row
	counted     bool // one of its failures has counted against the target
	refusedCap  bool // it refused the cap that Sluice added
	noReasoning bool // it refused the reasoning in the history
	inDoubt     bool // the target had failed other jobs too, when it last failed this one
	unfit       bool // the target cannot take this request
	last        attempt.Failure
	lastAt      moment
	retryAt     moment // the end of its backoff

	// When the job first failed there, since it last started its chain over, and the target's tally then.
	since moment
	tally tally

	refused pace.Mark        // its last call that drew a 429
	taught  *pace.Checkpoint // what the target's throttle knew before the job first paused it
}

var timerOrder = &compact.Order[*job]{
	Index:  func(j *job) *int32 { return &j.timerIndex },
	Before: func(a, b *job) bool { return a.seq < b.seq },
}

func newJob(spec work.Job, u *user, seq uint64, since moment) *job {
	narrow := func(n int64) uint32 { return uint32(min(max(n, 0), math.MaxInt32)) }
	return &job{
		id: spec.ID, user: u, seq: seq, since: since, conversation: spec.Conversation,
		class: unique.Make(class{
			spec.Model, spec.Tier, spec.Route(), spec.MaxWait, spec.KeyGeneration, spec.Async, spec.Large, spec.Size.Terms, spec.Account,
			spec.Background, false, spec.BatchLine, spec.Batch,
		}),
		input: narrow(spec.Size.Input), inputMax: narrow(spec.Size.InputMax),
		output: narrow(spec.Size.Output), choices: narrow(spec.Size.Choices),
	}
}

func (j *job) ensureHistory() *history {
	if j.history == nil {
		j.history = &history{}
	}
	return j.history
}

func (j *job) model() string   { return j.class.Value().model }
func (j *job) async() bool     { return j.class.Value().async }
func (j *job) cancelled() bool { return j.history != nil && j.history.cancelled }
func (j *job) overdue() bool   { return j.history != nil && j.history.overdueIndex != 0 }

func (j *job) background() bool { return j.class.Value().background }

// yields reports whether a job may take only spare capacity.
func (j *job) yields() bool { return j.background() && !j.class.Value().urgent }

func (j *job) running() *runningAttempt {
	if j.history == nil {
		return nil
	}
	return j.history.running
}

func (j *job) resume() *attempt.Resume {
	if j.history == nil {
		return nil
	}
	return j.history.resume
}

// expiry returns when a job has waited for as long as it may.
func (j *job) expiry() moment {
	if wait := j.class.Value().maxWait; wait > 0 && wait < never/2 {
		return j.since + wait
	}
	return never
}

// size counts the text of a broken answer, which goes back to the provider as input.
func (j *job) size() work.Size {
	s := work.Size{Input: int64(j.input), InputMax: int64(j.inputMax), Output: int64(j.output), Choices: int64(j.choices), Terms: j.class.Value().terms}
	if r := j.resume(); r != nil {
		s.Input += r.Tokens
		s.InputMax += r.Tokens
	}
	return s
}

// historyAt returns nil if the target has not failed the job.
func (j *job) historyAt(id targetID) *targetHistory {
	if j.history != nil {
		for i := range j.history.targets {
			if past := &j.history.targets[i]; past.id == id {
				return past
			}
		}
	}
	return nil
}

// selects is false for a selector with a provider, since a job belongs to none until it leaves.
func (c *Core) selects(s work.Selector, j *job) bool {
	return s.Covers(work.Selector{Model: j.model(), Key: j.user.Key, User: j.user.User}, c.policy)
}

func (c *Core) share(j *job) fair.Share {
	s := fair.Share{Key: j.user.Key, User: j.user.User, KeyWeight: 1, UserWeight: c.weight(j.class.Value().tier), Deferred: j.async()}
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
