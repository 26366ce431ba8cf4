// Package core decides which job leaves next, for which model, and when.
//
// It is a state machine with no I/O, goroutine or clock. Events and the time
// go in; Dispatch gives out grants and the next time to call it. Time must
// never go backwards, and a Core is not safe for concurrent use.
//
// A lane is one model name, with its breaker and the gates that it passes: the
// model's limits, the provider's, and the pool's worker slots. A route is a list
// of lanes in order of preference, with a fair queue of the jobs that have that
// list. Jobs wait on routes and not in lanes, so a breaker that opens moves no
// job: the route is simply served by its next lane. Likewise a new policy, a
// pause or a spent budget is applied to each job as it comes to the head.
package core

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/compact"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// A moment is the time since the first event.
type moment = time.Duration

const never moment = math.MaxInt64

// Core is the dispatcher's state machine.
type Core struct {
	policy     *policy.Policy
	budgetView Budgets
	random     *rand.Rand

	origin, wall time.Time
	now          moment
	nextSweep    moment
	lastAttempt  attempt.ID // the last one granted

	jobs    compact.Map[string, *job]
	running compact.Map[attempt.ID, *runningAttempt]
	timers  compact.Heap[moment, *job]
	counts  queueCounts

	targets          map[string]*target
	wildcardTargets  int
	tripped          []*target // those with an open breaker
	chains           map[chainKey][]*target
	targetLimiters   map[string]*limiter
	providerLimiters map[string]*limiter // the providers'
	workerSlots      *limiter
	slots            int

	queues       []*queue
	activeQueues []*queue // every route with a job, and some that just lost their last
	shortfalls   map[account]Shortfall
	unfunded     *queue // where async jobs wait for resetAt
	resetAt      time.Time

	pauses         map[work.Selector]bool
	afterPauses    []func()
	holdWaits      map[account]*holdWait
	recheckHoldsAt moment

	step           Step
	breakerChanges []BreakerChange // since the last Dispatch
	wake           moment
	stepWork       int
	round          uint64
	candidates     []candidate
	planned        []*target
}

// New returns a core with no jobs and no worker slots. The seed decides the jitter of retries.
func New(p *policy.Policy, purse Budgets, seed uint64) *Core {
	c := &Core{
		budgetView:       purse,
		random:           rand.New(rand.NewPCG(seed, 0)),
		timers:           compact.NewHeap[moment](timerOrder),
		counts:           newQueueCounts(),
		targets:          map[string]*target{},
		chains:           map[chainKey][]*target{},
		targetLimiters:   map[string]*limiter{},
		providerLimiters: map[string]*limiter{},
		workerSlots:      &limiter{limited: true},
		holdWaits:        map[account]*holdWait{},
	}
	c.configure(p)
	return c
}

// SetPolicy puts a policy in force, for queued jobs too.
func (c *Core) SetPolicy(now time.Time, p *policy.Policy) {
	c.advance(now)
	c.configure(p)
	c.unfunded = nil
	c.endHoldWaits()
	c.reviewPaused()
}

// SetPauses replaces the operator's pauses. A paused model is like one whose
// breaker is open. The jobs of a paused key or user stay queued.
func (c *Core) SetPauses(now time.Time, targets []work.Selector) {
	c.advance(now)
	c.pauses = make(map[work.Selector]bool, len(targets))
	for _, t := range targets {
		c.pauses[t] = true
	}
	c.reviewPaused()
}

// reviewPaused lets paused keys and users compete again. Those still paused are found out at their turn.
func (c *Core) reviewPaused() {
	for _, resume := range c.afterPauses {
		resume()
	}
	c.afterPauses = nil
}

// SetSlots sets how many calls the workers can run together.
func (c *Core) SetSlots(n int) { c.slots, c.workerSlots.concurrency = n, n }

// Add queues a job that has already waited so long, unless its id is known.
// A user's jobs leave in the order of seq.
func (c *Core) Add(now time.Time, spec work.Job, seq uint64, waited time.Duration) {
	c.advance(now)
	if c.Has(spec.ID) {
		return
	}
	j := newJob(spec, c.counts.addJob(spec.Owner), seq, c.now-waited)
	c.jobs.Put(j.id, j)
	c.counts.startWaiting(j)
	if c.place(j) != nil {
		c.timers.Set(j, c.now) // only Dispatch ends jobs, so nothing piles up in a standby
	}
}

// Remove forgets a job that is finished. A call that it is making keeps its slot until Report.
func (c *Core) Remove(now time.Time, id string) {
	c.advance(now)
	if j := c.jobs.Get(id); j != nil {
		c.forget(j)
	}
}

// Has reports whether a job is queued or running.
func (c *Core) Has(id string) bool { return c.jobs.Get(id) != nil }

// CancelQueued ends the queued jobs of a target at the next Dispatches, and returns how many they are.
// It looks at every job.
func (c *Core) CancelQueued(now time.Time, t work.Selector) int {
	c.advance(now)
	count := 0
	for _, j := range c.jobs.All() {
		if j.running() == nil && !j.cancelled() && j.belongsTo(t) {
			c.dequeue(j)
			j.ensureHistory().cancelled = true
			c.timers.Set(j, c.now)
			count++
		}
	}
	return count
}

func (c *Core) advance(now time.Time) {
	if c.origin.IsZero() {
		c.origin = now
	}
	c.wall, c.now = now, max(c.now, now.Sub(c.origin))
	if c.now >= c.nextSweep {
		c.nextSweep = c.now + time.Second
		c.sweepQueues()
		c.sweepTargets()
		c.counts.oldest(c.now)
	}
}

// forget drops a job from everything but its running call.
func (c *Core) forget(j *job) {
	if j.running() == nil {
		c.stopWaiting(j)
	}
	c.jobs.Delete(j.id)
	c.counts.removeJob(j.user)
}

func (c *Core) stopWaiting(j *job) {
	c.dequeue(j)
	c.timers.Remove(j)
	c.counts.stopWaiting(j)
}
