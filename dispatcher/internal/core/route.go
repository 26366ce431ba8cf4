package core

import (
	"slices"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/fair"
	"github.com/sluice/sluice/internal/work"
)

// A route holds the jobs that may take the same lanes in the same order.
// One with no lanes holds async jobs whose budget is spent.
type route struct {
	lanes    []*lane
	patience time.Duration // fallback_after
	queue    *fair.Queue[*job]
	// overdue holds, a second time, the sync jobs that have run out of patience.
	// They keep their place in queue, and go from here if a later lane has room first.
	overdue *fair.Queue[*job]

	input, output, choices int64  // summed over queue
	served                 uint64 // the last round that it won
	used                   moment
	busy                   bool
	short                  bool // the system's budget is all held
}

// routeLife is how long an empty route is kept for its next job.
const routeLife = 5 * time.Second

func (c *Core) newRoute(lanes []*lane, patience time.Duration) *route {
	r := &route{lanes: slices.Clone(lanes), patience: patience}
	costIn := func(link int) func(*job) float64 {
		return func(j *job) float64 {
			if link >= len(r.lanes) {
				return 1
			}
			return r.lanes[link].cost(r.lanes[link].demand(j.size()))
		}
	}
	r.queue = fair.NewQueue(func(j *job) *int32 { return &j.queueSlot }, costIn(0))
	r.overdue = fair.NewQueue(func(j *job) *int32 { return &j.remember().overdueSlot }, costIn(1))
	for _, l := range lanes {
		l.holders++
	}
	if len(lanes) > 0 {
		lanes[0].routes = append(lanes[0].routes, r)
	}
	r.used = c.now
	c.routes = append(c.routes, r)
	return r
}

// routeFor returns the route with these lanes.
func (c *Core) routeFor(j *job, lanes []*lane) *route {
	if len(lanes) == 0 {
		if c.unfunded == nil {
			c.unfunded, c.resetAt = c.newRoute(nil, 0), c.policy.Budget.Reset(c.wall)
		}
		return c.unfunded
	}
	patience := c.policy.Model(j.model()).FallbackAfter
	for _, r := range lanes[0].routes {
		if r.patience == patience && slices.Equal(r.lanes, lanes) {
			return r
		}
	}
	return c.newRoute(lanes, patience)
}

// serving returns the first lane of a route that is in service, or nil.
func (c *Core) serving(r *route) *lane {
	for _, l := range r.lanes {
		if c.inService(l, r.patience) {
			return l
		}
	}
	return nil
}

// enqueue puts a waiting job on a route.
func (c *Core) enqueue(j *job, r *route) {
	j.route, r.used = r, c.now
	r.queue.Push(c.share(j), j, j.seq)
	r.weigh(j, 1)
	if !r.busy {
		r.busy = true
		c.busy = append(c.busy, r)
	}
	c.watch(j)
}

// watch sets the timer of a job on a route, and lists it as overdue once it is.
func (c *Core) watch(j *job) {
	r, next := j.route, j.deadline()
	if len(r.lanes) > 1 && !j.async() && !j.overdue() {
		if c.now-j.since >= r.patience {
			r.overdue.Push(c.share(j), j, j.seq)
		} else {
			next = min(next, j.since+r.patience)
		}
	}
	c.timers.Set(j, next)
}

// unqueue takes a job off its route, if it is on one.
func (c *Core) unqueue(j *job) {
	r := j.route
	if r == nil {
		return
	}
	share := c.share(j)
	if j.queueSlot != 0 {
		r.queue.Remove(share, j)
	}
	if j.overdue() {
		r.overdue.Remove(share, j)
	}
	r.weigh(j, -1)
	j.route, r.used = nil, c.now
}

func (r *route) weigh(j *job, sign int64) {
	r.input += sign * int64(j.input)
	r.output += sign * int64(j.output)
	r.choices += sign * int64(j.choices)
}

// meanSize returns the size of the route's average job.
func (r *route) meanSize() work.Size {
	n := max(1, int64(r.queue.Len()))
	return work.Size{Input: r.input / n, Output: r.output / n, Choices: (r.choices + n/2) / n}
}

// sweepRoutes drops unused routes.
func (c *Core) sweepRoutes() {
	c.dropEmptyFromBusy()
	c.routes = slices.DeleteFunc(c.routes, func(r *route) bool {
		unused := r.queue.Idle() && r.overdue.Idle() && c.now-r.used > routeLife
		if len(r.lanes) == 0 {
			return unused && r != c.unfunded
		}
		first := r.lanes[0]
		if unused {
			first.routes = slices.DeleteFunc(first.routes, func(other *route) bool { return other == r })
			for _, l := range r.lanes {
				l.holders--
			}
		}
		return unused
	})
}

func (c *Core) dropEmptyFromBusy() {
	c.busy = slices.DeleteFunc(c.busy, func(r *route) bool {
		r.busy = r.queue.Len() > 0
		return !r.busy
	})
}
