package core

import (
	"slices"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/fair"
	"github.com/sluice/sluice/internal/work"
)

// A queue holds the jobs that may take the same targets in the same order.
// One with no targets holds parked jobs.
type queue struct {
	targets       []*target
	fallbackAfter time.Duration
	// standings has its jobs' standing at each target; nil if no breaker covers them. Where one
	// does, async jobs have queues of their own, since they wait where others are turned away.
	standings []standing
	async     bool
	yields    bool // its jobs take only spare capacity
	jobs      *fair.Queue[*job]
	// overdue holds, a second time, the sync jobs that have waited for fallbackAfter.
	// They keep their place in jobs, and leave from here if a later target has capacity first.
	overdue *fair.Queue[*job]

	sizes      sizeSum
	background census // of its jobs that are background work, urgent or not
	lastServed uint64 // the last round that it won
	lastUsed   moment
	active     bool
	lineFor    *queue   // nil unless this is a line for one member of a pool, of jobs whose turn has come in that queue
	parking    *parking // nil unless its jobs are parked
}

// queueLifetime is how long an empty queue is kept for its next job.
const queueLifetime = 5 * time.Second

func (c *Core) newQueue(targets []*target, fallbackAfter time.Duration) *queue {
	q := &queue{targets: slices.Clone(targets), fallbackAfter: fallbackAfter}
	costAt := func(position int) func(*job) float64 {
		return func(j *job) float64 {
			if position >= len(q.targets) {
				return 1
			}
			return q.targets[position].cost(q.targets[position].demand(c.now, j))
		}
	}
	q.jobs = fair.NewQueue(func(j *job) *int32 { return &j.queueIndex }, costAt(0))
	q.overdue = fair.NewQueue(func(j *job) *int32 { return &j.ensureHistory().overdueIndex }, costAt(q.firstFallback()))
	for _, t := range targets {
		t.listedBy++
	}
	if len(targets) > 0 {
		targets[0].queues = append(targets[0].queues, q)
	}
	q.lastUsed = c.now
	c.queues = append(c.queues, q)
	return q
}

// firstFallback returns the position of the first target of another model than the first, or else the number of targets.
func (q *queue) firstFallback() int {
	for i, t := range q.targets {
		if t.id.model != q.targets[0].id.model {
			return i
		}
	}
	return len(q.targets)
}

// queueFor returns the queue with these targets, and makes it if there is none.
func (c *Core) queueFor(j *job, targets []*target) *queue {
	fallbackAfter := c.policy.Model(j.model()).FallbackAfter
	standings := c.standings(j, targets)
	async := standings != nil && j.async()
	for _, q := range targets[0].queues {
		if q.lineFor == nil && q.fallbackAfter == fallbackAfter && q.async == async && q.yields == j.yields() &&
			slices.Equal(q.targets, targets) && slices.Equal(q.standings, standings) {
			return q
		}
	}
	q := c.newQueue(targets, fallbackAfter)
	q.standings, q.async, q.yields = standings, async, j.yields()
	return q
}

// enqueue puts a waiting job on a queue.
func (c *Core) enqueue(j *job, q *queue) {
	j.queue, q.lastUsed = q, c.now
	q.jobs.Push(c.share(j), j, j.seq)
	q.count(j, 1)
	if q.parking == nil {
		c.activate(q)
	}
	c.setTimer(j)
}

// activate has a queue take part in rounds.
func (c *Core) activate(q *queue) {
	if !q.active {
		q.active = true
		c.activeQueues = append(c.activeQueues, q)
	}
}

// setTimer sets when a queued job next needs attention, and lists it as overdue once it is.
func (c *Core) setTimer(j *job) {
	q, next := j.queue, j.expiry()
	if q.firstFallback() < len(q.targets) && !j.async() && !q.yields && !j.overdue() {
		if c.now-j.since >= q.fallbackAfter {
			q.overdue.Push(c.share(j), j, j.seq)
		} else {
			next = min(next, j.since+q.fallbackAfter)
		}
	}
	if j.history != nil {
		next = min(next, c.nextReplan(j))
	}
	c.timers.Set(j, next)
}

// dequeue takes a job off its queue, if it is on one.
func (c *Core) dequeue(j *job) {
	q := j.queue
	if q == nil {
		return
	}
	share := c.share(j)
	if j.queueIndex != 0 {
		q.jobs.Remove(share, j)
	}
	if j.overdue() {
		q.overdue.Remove(share, j)
	}
	if q.lineFor != nil {
		c.leaveLine(j, q)
	}
	q.count(j, -1)
	j.queue, q.lastUsed = nil, c.now
}

func (q *queue) count(j *job, change int) {
	q.sizes.add(j, int64(change))
	if j.background() {
		q.background.add(j.user.Owner, change)
	}
}

// A sizeSum adds up the sizes of some jobs.
type sizeSum struct{ jobs, input, output, choices int64 }

func (s *sizeSum) add(j *job, sign int64) {
	s.jobs += sign
	s.input += sign * int64(j.input)
	s.output += sign * int64(j.output)
	s.choices += sign * int64(j.choices)
}

func (s *sizeSum) mean() work.Size {
	n := max(1, s.jobs)
	return work.Size{Input: s.input / n, Output: s.output / n, Choices: (s.choices + n/2) / n}
}

// sweepQueues drops unused queues.
func (c *Core) sweepQueues() {
	c.dropEmptyQueues()
	c.queues = slices.DeleteFunc(c.queues, func(q *queue) bool {
		unused := q.jobs.Idle() && q.overdue.Idle() && c.now-q.lastUsed > queueLifetime
		if len(q.targets) == 0 {
			if unused && q.parking != nil {
				delete(c.parked, q.parking.obstacle)
			}
			return unused
		}
		first := q.targets[0]
		if unused {
			first.queues = slices.DeleteFunc(first.queues, func(other *queue) bool { return other == q })
			for _, t := range q.targets {
				t.listedBy--
			}
		}
		return unused
	})
}

func (c *Core) dropEmptyQueues() {
	c.activeQueues = slices.DeleteFunc(c.activeQueues, func(q *queue) bool {
		q.active = q.jobs.Len() > 0
		return !q.active
	})
}
