package core

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

const (
	maxBacklogsListed = 100
	// prospectLifetime is for how long a prospect serves every question about its workload.
	prospectLifetime = 250 * time.Millisecond
)

// A prospect is how fast a workload can go.
type prospect struct {
	until   moment
	stopped bool    // nothing can leave now
	each    float64 // seconds between its jobs, if it had its targets to itself
	seconds float64 // that one of its calls takes
	// Parts of the scarcest limit: what ordinary jobs leave to its model's background work, and what its urgent jobs can count on.
	spare, share float64
	busyFor      float64 // seconds until the ordinary jobs that are queued have left
}

// spareTurnsTake returns the seconds until so many jobs have left on spare capacity, which are infinite if there is none.
func (p prospect) spareTurnsTake(turns float64) float64 {
	if p.spare < minShare {
		return math.Inf(1)
	}
	return p.busyFor + turns*p.each/p.spare
}

func (c *Core) prospectOf(w *workload) prospect {
	if c.now >= w.prospect.until {
		w.prospect = c.newProspect(w)
		w.prospect.until = c.now + prospectLifetime
	}
	return w.prospect
}

func (c *Core) newProspect(w *workload) prospect {
	j := w.sample
	chain := c.chain(j)
	if len(chain) == 0 {
		return prospect{stopped: true, each: assumedSeconds, share: 1}
	}
	// Its jobs may be anywhere just now, so this stands for the queue that a new one would join.
	q := &queue{targets: chain, standings: c.standings(j, chain), fallbackAfter: c.policy.Model(j.model()).FallbackAfter, sizes: w.sizes}
	if w.sizes.jobs == 0 {
		q.sizes.add(j, 1)
	}
	serving := c.serving(q)
	t := cmp.Or(serving, chain[0])
	d := t.usualDemand(q.sizes.mean())
	p := prospect{stopped: serving == nil || c.slots == 0, each: c.secondsForEach(q, t), seconds: d.seconds, share: 1}

	lim := t.bottleneck(d, p.each)
	usable := 1.0
	if lim.cost(d) > lim.paceCost(d) {
		usable -= float64(headroom(lim.concurrency)) / float64(lim.concurrency)
	}
	p.spare = max(0, usable-lim.ordinaryLoad(c.now)) / float64(1+c.otherModelsYieldingAt(lim, j.model()))
	p.busyFor = c.ordinaryBacklogAt(lim)
	if len(w.dues) > 0 {
		p.share = min(usable, lim.ordinary.sureShare(c.now, c.share(j), j.model()))
	}
	return p
}

// bottleneck returns the limiter that keeps calls so many seconds apart. In a pool with no tighter limit of its own, a member's stands for all.
func (t *target) bottleneck(d demand, each float64) *limiter {
	byCost := func(a, b *limiter) int { return cmp.Compare(a.cost(d), b.cost(d)) }
	if shared := slices.MaxFunc(t.limiters[poolLimiter:], byCost); shared.cost(d) >= each {
		return shared
	}
	return slices.MaxFunc(t.limiters[:], byCost)
}

// ordinaryBacklogAt returns for how many seconds the ordinary jobs that wait for a limiter will keep it busy.
func (c *Core) ordinaryBacklogAt(lim *limiter) float64 {
	all := &c.background
	if c.now >= all.busyForUntil {
		all.busyFor, all.busyForUntil = map[*limiter]float64{}, c.now+prospectLifetime
		for q, jobs := range c.surveyQueues(nil).byQueue {
			t := c.serving(q)
			if t != nil && !q.yields {
				each := c.secondsForEach(q, t)
				all.busyFor[t.bottleneck(t.usualDemand(q.sizes.mean()), each)] += float64(jobs) * each
			}
		}
	}
	return all.busyFor[lim]
}

func (c *Core) otherModelsYieldingAt(lim *limiter, model string) (count int) {
	for _, q := range c.activeQueues {
		if q.yields && q.jobs.Len() > 0 && q.targets[0].id.model != model && slices.Contains(q.targets[0].limiters[:], lim) {
			count++
		}
	}
	return count
}

// addOutlook completes the progress of a background job. If it is part of a batch, the outlook is the whole batch's.
func (c *Core) addOutlook(j *job, progress *status.JobProgress) {
	if id := backlogOf(j); id.batch != "" {
		progress.Outlook = new(c.backlogOutlook(c.background.backlogs.Get(id)))
	} else {
		progress.Outlook = new(c.outlook(j, c.background.deadlines.Get(j), float64(progress.Position), admission{}))
	}
	if j.queue == nil || !j.queue.yields || j.queue.parking != nil || progress.ETA == unknown {
		return
	}
	p := c.prospectOf(c.workloadOf(j))
	leavesIn := p.spareTurnsTake(float64(progress.Position - 1))
	if progress.Outlook.FinishIn != unknown { // a deadline may bring that forward
		leavesIn = min(leavesIn, max(0, progress.Outlook.FinishIn.Seconds()-p.seconds))
	}
	progress.ETA = unknown
	if !math.IsInf(leavesIn, 1) {
		progress.ETA = fromSeconds(leavesIn)
	}
}

// backlogStatus lists the largest backlogs.
func (c *Core) backlogStatus() (list []status.Backlog) {
	for _, b := range c.background.largest.Lowest(maxBacklogsListed) {
		owner := work.Owner{Key: b.id.key, User: b.newest.user.User}
		list = append(list, status.Backlog{Owner: owner, Outlook: c.backlogOutlook(b), Batch: b.id.batch, Jobs: b.jobs, Unsent: b.unsent})
	}
	return list
}

// BatchOutlook forecasts a batch that has jobs in the queue, or has had some lately and has more to send.
func (c *Core) BatchOutlook(now time.Time, name status.BatchName) status.Outlook {
	c.advance(now)
	b := c.background.backlogs.Get(backlogID{key: name.Key, batch: name.Batch})
	if b == nil {
		return status.Outlook{FinishIn: unknown}
	}
	return c.backlogOutlook(b)
}

func (c *Core) backlogOutlook(b *backlog) status.Outlook {
	j, w := b.newest, c.workloadOf(b.newest)
	if w == nil { // all that is left of the backlog is for other models
		return status.Outlook{FinishIn: unknown}
	}
	turns, unsent := float64(b.jobs), float64(b.unsent)
	if q := j.queue; q != nil && q.yields {
		// Its unsent jobs take turns with the other keys' jobs, and with the other batches of its own.
		s := c.share(j)
		keys, _ := q.jobs.WaitingWeights(s.Key)
		unsent = min(unsent*float64(w.batches)*max(1, keys/s.KeyWeight), float64(c.background.unsent.Get(j.model())+max(0, q.jobs.Len()-b.jobs)))
		turns = float64(q.jobs.Position(s, j))
	}
	return c.outlook(j, b.deadline, turns+unsent, c.admissionOf(j, b.unsent))
}

// outlook forecasts the finish of work that ends with a job like j, so many turns of spare capacity from now,
// and whose unsent jobs must be admitted first. Its deadline may be nil.
func (c *Core) outlook(j *job, d *deadline, turns float64, unsent admission) status.Outlook {
	w := c.workloadOf(j)
	p := c.prospectOf(w)
	o := status.Outlook{FinishIn: unknown}
	leavesIn := math.Inf(1)
	switch {
	case turns == 0:
		leavesIn = 0
	case j.yields():
		leavesIn = p.spareTurnsTake(turns)
	}
	if d != nil {
		jobs, urgent := w.dueBy(d.dueAt)
		o.DeadlineIn, o.Urgent = new(d.at-c.now), urgent > 0
		ifUrgent := min(float64(jobs)*p.each/p.share, p.spareTurnsTake(float64(jobs)))
		if j.yields() { // it does not hurry until it must
			ifUrgent = max(ifUrgent, (d.dueAt-c.now).Seconds()-p.seconds)
		} else if j.class.Value().batch == "" {
			ifUrgent = min(ifUrgent, turns*p.each)
		}
		leavesIn = min(leavesIn, ifUrgent)
	}
	start := c.stoppedFor(j, p)
	if start != unknown && !math.IsInf(leavesIn, 1) {
		o.FinishIn = start + fromSeconds(max(leavesIn, unsent.seconds)+p.seconds)
		if start == 0 && unsent.seconds > leavesIn {
			o.HeldTo = new(unsent.rate)
		}
	}
	o.AtRisk = d != nil && (o.FinishIn > *o.DeadlineIn || o.FinishIn == unknown && (o.Urgent || c.now > d.at))
	return o
}

// stoppedFor returns for how long jobs like one cannot leave at all.
func (c *Core) stoppedFor(j *job, p prospect) time.Duration {
	switch {
	case j.queue != nil && j.queue.parking != nil:
		return c.parkedFor(j.queue.parking)
	case j.running() == nil && (p.stopped || c.ownerPaused(j)):
		return unknown
	default:
		return 0
	}
}

// dueBy counts the jobs that are due at a moment or before, and the urgent ones among them.
func (w *workload) dueBy(at moment) (jobs, urgent int) {
	for _, d := range w.dues {
		if d.at > at {
			break
		}
		jobs, urgent = jobs+d.pending+d.urgent, urgent+d.urgent
	}
	return jobs, urgent
}
