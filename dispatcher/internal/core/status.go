package core

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

// unknown stands for a time that cannot be told.
const unknown time.Duration = -1

// Place tells where a job stands.
func (c *Core) Progress(now time.Time, id string) status.JobProgress {
	c.advance(now)
	j := c.jobs.Get(id)
	switch {
	case j == nil:
		return status.JobProgress{}
	case j.running() != nil:
		return status.JobProgress{Status: work.Running}
	case j.queue == nil && j.history != nil:
		return status.JobProgress{Status: work.Queued, Position: 1, ETA: max(0, j.history.retryAt-c.now)}
	case j.queue == nil:
		return status.JobProgress{Status: work.Queued, Position: 1, ETA: unknown}
	}
	place := status.JobProgress{Status: work.Queued, Position: j.queue.jobs.Position(c.share(j), j), ETA: unknown}
	if !c.ownerPaused(j) {
		place.ETA = c.timeFor(j.queue, place.Position-1)
	}
	return place
}

// timeFor estimates how long it is until a route has sent so many jobs and can send another.
func (c *Core) timeFor(r *queue, jobs int) time.Duration {
	if r == c.unfunded {
		return max(0, c.resetAt.Sub(c.wall))
	}
	l := c.serving(r)
	if l == nil || c.slots == 0 {
		return unknown
	}
	each := l.cost(l.demand(r.meanSize()))
	if rpm := l.throttle.RPM(c.now); rpm > 0 {
		each = max(each, 60/rpm)
	}
	start := max(0, l.throttle.ReadyAt()-c.now)
	for _, g := range l.limiters {
		start = max(start, g.requests.ReadyAt()-c.now, g.tokens.Debt(c.now))
	}
	return start + fromSeconds(each*float64(jobs))
}

func fromSeconds(s float64) time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(min(s, century) * float64(time.Second))
}

// Pulse returns the core's part of the picture of the system.
func (c *Core) Status(now time.Time) status.Dispatcher {
	c.advance(now)
	pulse := status.Dispatcher{
		Load: c.QueueCounts(), Queued: c.counts.waiting, Running: c.running.Len(), Slots: c.slots,
		OldestWait: c.counts.oldest(c.now), DrainTime: c.drainTime(),
	}
	for _, name := range slices.Sorted(maps.Keys(c.targets)) {
		pulse.Models = append(pulse.Models, c.modelState(c.targets[name]))
	}
	return pulse
}

// drainTime returns how long the busiest route or gate needs for what is queued.
func (c *Core) drainTime() (longest time.Duration) {
	backlog := map[*limiter]float64{}
	for _, r := range c.activeQueues {
		jobs := r.jobs.Len()
		if jobs == 0 {
			continue
		}
		l := c.serving(r)
		if l == nil || c.slots == 0 {
			return unknown
		}
		longest = max(longest, c.timeFor(r, jobs))
		for _, g := range l.limiters {
			backlog[g] += float64(jobs) * g.cost(l.demand(r.meanSize()))
			longest = max(longest, fromSeconds(backlog[g]))
		}
	}
	return longest
}

func (c *Core) modelState(l *target) status.Model {
	s := status.Model{
		Name: l.name, Provider: l.spec.Provider.Name, Running: l.running,
		Breaker: l.breaker.State(), RPM: l.throttle.RPM(c.now), LastError: l.health.lastError,
		TokenDebt:         l.limiters[targetLimiter].tokens.Debt(c.now),
		ProviderTokenDebt: l.limiters[providerLimiter].tokens.Debt(c.now),
	}
	for _, r := range l.queues {
		s.Queued += r.jobs.Len()
	}
	if s.Breaker == status.Open {
		s.OpenFor = max(0, l.breaker.Until()-c.now)
	}
	_, s.ThrottledFor = l.throttle.Pause(c.now)
	l.health.summarize(c.now, &s)
	return s
}
