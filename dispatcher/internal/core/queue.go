package core

import (
	"slices"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/fair"
	"github.com/sluice/sluice/internal/work"
)

// A route holds the jobs that may take the same lanes in the same order.
// One with no lanes holds async jobs whose budget is spent.
type queue struct {
	targets       []*target
	fallbackAfter time.Duration // fallback_after
	jobs          *fair.Queue[*job]
	// overdue holds, a second time, the sync jobs that have run out of patience.
	// They keep their place in queue, and go from here if a later lane has room first.
	overdue *fair.Queue[*job]

	input, output, choices int64  // summed over queue
	lastServed             uint64 // the last round that it won
	lastUsed               moment
	active                 bool
	waitsForHolds          bool // the system's budget is all held
}

// routeLife is how long an empty route is kept for its next job.
const queueLifetime = 5 * time.Second

func (c *Core) newQueue(lanes []*target, patience time.Duration) *queue {
	r := &queue{targets: slices.Clone(lanes), fallbackAfter: patience}
	costIn := func(link int) func(*job) float64 {
		return func(j *job) float64 {
			if link >= len(r.targets) {
				return 1
			}
			return r.targets[link].cost(r.targets[link].demand(j.size()))
		}
	}
	r.jobs = fair.NewQueue(func(j *job) *int32 { return &j.queueSlot }, costIn(0))
	r.overdue = fair.NewQueue(func(j *job) *int32 { return &j.ensureHistory().overdueSlot }, costIn(1))
	for _, l := range lanes {
		l.listedBy++
	}
	if len(lanes) > 0 {
		lanes[0].queues = append(lanes[0].queues, r)
	}
	r.lastUsed = c.now
	c.queues = append(c.queues, r)
	return r
}

// routeFor returns the route with these lanes.
func (c *Core) queueFor(j *job, lanes []*target) *queue {
	if len(lanes) == 0 {
		if c.unfunded == nil {
			c.unfunded, c.resetAt = c.newQueue(nil, 0), c.policy.Budget.Reset(c.wall)
		}
		return c.unfunded
	}
	patience := c.policy.Model(j.model()).FallbackAfter
	for _, r := range lanes[0].queues {
		if r.fallbackAfter == patience && slices.Equal(r.targets, lanes) {
			return r
		}
	}
	return c.newQueue(lanes, patience)
}

// serving returns the first lane of a route that is in service, or nil.
func (c *Core) serving(r *queue) *target {
	for _, l := range r.targets {
		if c.inService(l, r.fallbackAfter) {
			return l
		}
	}
	return nil
}

// enqueue puts a waiting job on a route.
func (c *Core) enqueue(j *job, r *queue) {
	j.queue, r.lastUsed = r, c.now
	r.jobs.Push(c.share(j), j, j.seq)
	r.addSize(j, 1)
	if !r.active {
		r.active = true
		c.activeQueues = append(c.activeQueues, r)
	}
	c.setTimer(j)
}

// watch sets the timer of a job on a route, and lists it as overdue once it is.
func (c *Core) setTimer(j *job) {
	r, next := j.queue, j.deadline()
	if len(r.targets) > 1 && !j.async() && !j.overdue() {
		if c.now-j.since >= r.fallbackAfter {
			r.overdue.Push(c.share(j), j, j.seq)
		} else {
			next = min(next, j.since+r.fallbackAfter)
		}
	}
	c.timers.Set(j, next)
}

// unqueue takes a job off its route, if it is on one.
func (c *Core) dequeue(j *job) {
	r := j.queue
	if r == nil {
		return
	}
	share := c.share(j)
	if j.queueSlot != 0 {
		r.jobs.Remove(share, j)
	}
	if j.overdue() {
		r.overdue.Remove(share, j)
	}
	r.addSize(j, -1)
	j.queue, r.lastUsed = nil, c.now
}

func (r *queue) addSize(j *job, sign int64) {
	r.input += sign * int64(j.input)
	r.output += sign * int64(j.output)
	r.choices += sign * int64(j.choices)
}

// meanSize returns the size of the route's average job.
func (r *queue) meanSize() work.Size {
	n := max(1, int64(r.jobs.Len()))
	return work.Size{Input: r.input / n, Output: r.output / n, Choices: (r.choices + n/2) / n}
}

// sweepRoutes drops unused routes.
func (c *Core) sweepQueues() {
	c.dropEmptyQueues()
	c.queues = slices.DeleteFunc(c.queues, func(r *queue) bool {
		unused := r.jobs.Idle() && r.overdue.Idle() && c.now-r.lastUsed > queueLifetime
		if len(r.targets) == 0 {
			return unused && r != c.unfunded
		}
		first := r.targets[0]
		if unused {
			first.queues = slices.DeleteFunc(first.queues, func(other *queue) bool { return other == r })
			for _, l := range r.targets {
				l.listedBy--
			}
		}
		return unused
	})
}

func (c *Core) dropEmptyQueues() {
	c.activeQueues = slices.DeleteFunc(c.activeQueues, func(r *queue) bool {
		r.active = r.jobs.Len() > 0
		return !r.active
	})
}
