package core

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/sluice/sluice/dispatcher/internal/compact"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// A moment is the time since the first event.
type moment = time.Duration

const never moment = math.MaxInt64

// Core is the dispatcher's state machine.
type Core struct {
	policy      *policy.Policy
	policySince moment
	budgetView  Budgets
	random      *rand.Rand

	origin, wall time.Time // the times of the first event and of the latest
	now          moment
	nextSweep    moment
	lastAttempt  attempt.ID

	jobs    compact.Map[string, *job] // every unfinished one
	running compact.Map[attempt.ID, *runningAttempt]
	timers  compact.Heap[moment, *job] // each waiting job, by when it next needs attention
	counts  queueCounts

	asyncJobs  compact.Map[string, *asyncJobs] // by key
	background backgroundWork

	targets          map[targetID]*target
	models           map[string][]*target
	homes            *simplelru.LRU[homeKey, *home]
	noLimits         *limiter // stands for a pool's limits where there is no pool
	wildcardModels   int
	tripped          []*target // those whose breaker is not closed
	chains           map[chainKey][]*target
	targetLimiters   map[targetID]*limiter
	providerLimiters map[string]*limiter
	workerSlots      *limiter
	slots            int

	queues       []*queue
	activeQueues []*queue // every queue with a job, and some that just lost their last
	parked       map[obstacle]*queue
	unparkAt     time.Time // the end of the day

	generations work.Generations
	pauses      map[work.Selector]bool
	afterPauses []func() // each puts a paused key or user back in its queue's order

	holdWaits      map[budget.ID]*holdWait
	recheckHoldsAt moment
	reservations   map[budget.ID]*reservation
	shortages      map[budget.ID]*shortage

	noTranslation bool // a worker cannot translate

	waits waits

	// These gather between two calls of Dispatch.
	breakerChanges []BreakerChange
	newHomes       []Home
	accountFaults  []AccountFault
	shortfalls     map[budget.ID]Shortfall

	// These serve one call of Dispatch, and are kept only to save allocations.
	step       Step
	wake       moment
	stepWork   int
	round      uint64
	candidates []candidate
	planned    []*target
	options    []option
	skipped    []skippedOwner
}

// New returns a core with no jobs and no worker slots. The seed decides the jitter of retries.
func New(p *policy.Policy, budgets Budgets, seed uint64) *Core {
	c := &Core{
		budgetView:       budgets,
		random:           rand.New(rand.NewPCG(seed, 0)),
		timers:           compact.NewHeap[moment](timerOrder),
		counts:           newQueueCounts(),
		background:       newBackgroundWork(),
		targets:          map[targetID]*target{},
		chains:           map[chainKey][]*target{},
		targetLimiters:   map[targetID]*limiter{},
		providerLimiters: map[string]*limiter{},
		noLimits:         &limiter{},
		homes:            newHomes(),
		workerSlots:      &limiter{limited: true},
		parked:           map[obstacle]*queue{},
		reservations:     map[budget.ID]*reservation{},
		shortages:        map[budget.ID]*shortage{},
		holdWaits:        map[budget.ID]*holdWait{},
	}
	c.configure(p)
	return c
}

// SetPolicy puts a policy in force, for queued jobs too.
func (c *Core) SetPolicy(now time.Time, p *policy.Policy) {
	c.advance(now)
	if p != c.policy {
		c.policySince = c.now
		c.unparkAll()
		c.ProbeSoon(now)
	}
	c.configure(p)
	c.endHoldWaits()
	c.reviewPaused()
}

// ProbeSoon brings the next probe of each failing target forward, since a key or an address may have been mended.
func (c *Core) ProbeSoon(now time.Time) {
	c.advance(now)
	for _, t := range c.tripped {
		t.breaker.ProbeSoon(c.now)
		if t.accountAtFault { // jobs with another member or a fallback send no early probe
			t.breaker.EndCooldown(c.now)
		}
	}
}

// SetSlots sets how many attempts the workers can run together.
func (c *Core) SetSlots(n int) { c.slots, c.workerSlots.concurrency = n, n }

// Add queues a job that has already waited so long, unless its id is known.
// A user's jobs leave in the order of seq, but those that a caller waits on first.
func (c *Core) Add(now time.Time, spec work.Job, seq uint64, waited time.Duration) {
	c.advance(now)
	if c.Has(spec.ID) {
		return
	}
	j := newJob(spec, c.counts.addJob(spec), seq, c.now-waited)
	if spec.Background {
		c.addBackground(j, spec)
	}
	c.jobs.Put(j.id, j)
	c.listAsync(j, spec)
	c.counts.startWaiting(j)
	if c.revoked(j) {
		c.cancelRevoked(j)
	} else if c.place(j) != nil {
		c.timers.Set(j, c.now) // left for Dispatch to abandon, so that a standby gathers nothing
	}
}

// Remove forgets a job that is finished. An attempt that is running keeps its slot until Report.
func (c *Core) Remove(now time.Time, id string) {
	c.advance(now)
	if j := c.jobs.Get(id); j != nil {
		c.forget(j)
	}
}

// Spent returns what the attempts of a job that is waiting have cost. It is 0 for one that is running, whose worker knows more.
func (c *Core) Spent(id string) policy.Money {
	if j := c.jobs.Get(id); j != nil && j.history != nil && j.running() == nil {
		return j.history.spent
	}
	return 0
}

// Has reports whether a job is queued or running.
func (c *Core) Has(id string) bool { return c.jobs.Get(id) != nil }

// advance moves the core's time on, and once a second drops what is no longer used.
func (c *Core) advance(now time.Time) {
	if c.origin.IsZero() {
		c.origin = now
	}
	c.wall, c.now = now, max(c.now, now.Sub(c.origin))
	if c.now >= c.nextSweep {
		c.nextSweep = c.now + time.Second
		c.sweepQueues()
		c.sweepTargets()
		c.sweepReservations()
		c.sweepBackground()
		c.counts.oldest(c.now)
	}
}

// forget drops a job from everything but its running attempt.
func (c *Core) forget(j *job) {
	if j.running() == nil {
		c.stopWaiting(j)
	}
	c.jobs.Delete(j.id)
	c.unlistAsync(j)
	c.counts.removeJob(j)
	if j.background() {
		c.removeBackground(j)
	}
}

func (c *Core) stopWaiting(j *job) {
	c.dequeue(j)
	c.timers.Remove(j)
	c.counts.stopWaiting(j)
}
