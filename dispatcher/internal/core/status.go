package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

// unknown stands for a time that cannot be told.
const unknown time.Duration = -1

// Progress tells where a job stands.
func (c *Core) Progress(now time.Time, id string) status.JobProgress {
	c.advance(now)
	j := c.jobs.Get(id)
	progress := c.progress(j)
	if j != nil && j.background() {
		c.addOutlook(j, &progress)
	}
	return progress
}

func (c *Core) progress(j *job) status.JobProgress {
	switch {
	case j == nil:
		return status.JobProgress{}
	case j.running() != nil:
		return status.JobProgress{Status: work.Running}
	case j.queue == nil && j.history != nil:
		return status.JobProgress{Status: work.Queued, Position: 1, ETA: max(0, j.backoffEnds()-c.now)}
	case j.queue == nil:
		return status.JobProgress{Status: work.Queued, Position: 1, ETA: unknown}
	}
	progress := status.JobProgress{Status: work.Queued, Position: j.queue.jobs.Position(c.share(j), j), ETA: unknown}
	if !c.ownerPaused(j) {
		progress.ETA = c.timeFor(j.queue, progress.Position-1)
	}
	return progress
}

// timeFor estimates how long it is until a queue has sent so many jobs and can send another.
func (c *Core) timeFor(q *queue, jobs int) time.Duration {
	if q.parking != nil {
		return c.parkedFor(q.parking)
	}
	t := c.serving(q)
	if t == nil || c.slots == 0 {
		return unknown
	}
	each := c.secondsForEach(q, t)
	start := max(0, t.throttle.ReadyAt()-c.now)
	for _, lim := range t.limiters {
		start = max(start, lim.requests.ReadyAt()-c.now, lim.tokens.Debt(c.now))
	}
	return start + fromSeconds(each*float64(jobs))
}

// secondsForEach returns how far apart a queue's jobs leave while a target serves it, together with the rest of its pool.
func (c *Core) secondsForEach(q *queue, serving *target) float64 {
	rate, d := 0.0, serving.usualDemand(q.sizes.mean())
	for _, t := range q.targets {
		if t == serving || c.servesBeside(q, serving, t) {
			each := t.cost(d)
			if rpm := t.throttle.RPM(c.now); rpm > 0 {
				each = max(each, 60/rpm)
			}
			rate += 1 / each
		}
	}
	return max(1/rate, serving.limiters[poolLimiter].cost(d), serving.limiters[slotLimiter].cost(d))
}

func fromSeconds(s float64) time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(min(s, century) * float64(time.Second))
}

// Status returns the core's part of the dispatcher's status.
func (c *Core) Status(now time.Time) status.Dispatcher {
	c.advance(now)
	report := status.Dispatcher{
		Load: c.QueueCounts(), Queued: c.counts.waiting, Running: c.running.Len(), Slots: c.slots,
		OldestWait: c.counts.oldest(c.now), Parked: c.parkedStatus(),
		BackgroundQueued: c.counts.backgroundWaiting, Backlogs: c.backlogStatus(),
	}
	queues := c.surveyQueues(report.Load.Heaviest)
	queues.report(&report)
	report.DrainTime, report.Shortages = c.drainTime(queues), c.currentShortages()
	inOrder := func(a, b targetID) int { return cmp.Or(cmp.Compare(a.model, b.model), cmp.Compare(a.member, b.member)) }
	for _, id := range slices.SortedFunc(maps.Keys(c.targets), inOrder) {
		report.Models = append(report.Models, c.targetStatus(c.targets[id]))
	}
	return report
}

// drainTime returns how long the busiest queue or limiter needs for the ordinary jobs that are moving.
func (c *Core) drainTime(queues survey) (longest time.Duration) {
	if queues.stuck() {
		return unknown
	}
	backlog := map[*limiter]float64{}
	for _, q := range c.activeQueues {
		jobs := queues.byQueue[q]
		if jobs == 0 {
			continue
		}
		t := c.serving(q)
		if t == nil {
			return unknown
		}
		longest = max(longest, c.timeFor(q, jobs))
		shared := t.limiters[:]
		if t.inPool() { // its jobs are spread over the members
			shared = shared[poolLimiter:]
		}
		for _, lim := range shared {
			backlog[lim] += float64(jobs) * lim.cost(t.usualDemand(q.sizes.mean()))
			longest = max(longest, fromSeconds(backlog[lim]))
		}
	}
	return longest
}

func (c *Core) targetStatus(t *target) status.Model {
	s := status.Model{
		Name: t.id.model, Provider: t.spec.Provider.Name, Running: t.running,
		Breaker: t.breaker.State(), RPM: t.throttle.RPM(c.now), LastError: t.health.lastError,
		TokenDebt:         t.limiters[targetLimiter].tokens.Debt(c.now),
		ProviderTokenDebt: t.limiters[providerLimiter].tokens.Debt(c.now),
	}
	if t.inPool() {
		s.PoolTokenDebt = t.limiters[poolLimiter].tokens.Debt(c.now)
		s.Member = &status.Member{
			Name: t.id.member, Rank: t.spec.Rank, Load: min(1, t.load(c.now, 0, demand{})),
			InputTokens: t.inputTokens, CachedTokens: t.cachedTokens, Spills: t.spills,
		}
	}
	for _, q := range t.queues {
		s.Queued += q.jobs.Len()
		s.BackgroundQueued += q.background.jobs
	}
	if s.Breaker == status.Open {
		s.OpenFor = max(0, t.breaker.Until()-c.now)
	}
	if s.Breaker != status.Closed {
		s.Outage = &status.Outage{OnlyFor: slices.Clone(t.coverage.Owners), ProbeIn: max(0, t.breaker.EarlyProbeAt()-c.now)}
	}
	s.SilentFor = c.silentFor(t)
	if s.SilentFor > 0 {
		s.Unanswered = t.silence.calls
	}
	s.ProbeIn = t.throttle.ProbeIn(c.now)
	_, s.ThrottledFor = t.throttle.Pause(c.now)
	t.health.summarize(c.now, &s)
	return s
}
