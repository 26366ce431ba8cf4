package core

import (
	"math/bits"
	"time"

	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

// By the time that a job leaves, what held it up is over. A note on each job would cost too much, so the core
// notes when each obstacle was last in force, and a job has waited for those that were in force during its wait.

const (
	// minExplainedWait is the shortest wait that is given causes. Any job takes a moment to cross the queue.
	minExplainedWait = 10 * time.Millisecond
	// maxEndedWaits bounds each of the maps in waits.
	maxEndedWaits = 10_000
)

// waits has the obstacles that belong to no one target.
type waits struct {
	delayed       []*target // those that have a delay in force
	pauseEnded    map[work.Selector]moment
	budgetFreed   map[budget.ID]moment
	grantingSince moment // never, from the start of a term until its first Dispatch
}

// delays is what has kept jobs from a target.
type delays struct {
	inForce work.WaitCauses
	ended   [work.NumWaitCauses]moment
}

func noteEnd[K comparable](ended *map[K]moment, key K, now moment) {
	if *ended == nil || len(*ended) >= maxEndedWaits {
		*ended = map[K]moment{}
	}
	(*ended)[key] = now
}

// endDelays begins a Dispatch: what the last one left in force has held until now.
func (c *Core) endDelays() {
	c.waits.grantingSince = min(c.waits.grantingSince, c.now)
	for _, t := range c.waits.delayed {
		for causes := uint16(t.delays.inForce); causes != 0; causes &= causes - 1 {
			t.delays.ended[bits.TrailingZeros16(causes)] = c.now
		}
		t.delays.inForce = 0
	}
	clear(c.waits.delayed)
	c.waits.delayed = c.waits.delayed[:0]
}

// noteDelays ends a Dispatch, by noting why the jobs that are left cannot go to the model of their first choice.
func (c *Core) noteDelays() {
	for _, q := range c.activeQueues {
		for _, t := range q.targets[:q.firstFallback()] {
			if t.delays.inForce == 0 && q.jobs.Len() > 0 {
				t.delays.inForce = c.delayAt(t)
				c.waits.delayed = append(c.waits.delayed, t)
			}
		}
	}
}

// delayAt returns the first thing that keeps a target from taking an attempt now.
func (c *Core) delayAt(t *target) (causes work.WaitCauses) {
	switch _, pause := t.throttle.Pause(c.now); {
	case c.targetPaused(t):
		return work.WaitPause
	case t.breaker.State() != status.Closed:
		return work.WaitModelDown
	case c.slots == 0 || c.workerSlots.full():
		return work.WaitWorkers
	case pause > 0 || t.throttle.ReadyAt() > c.now:
		return work.WaitThrottled
	}
	for _, lim := range t.limiters {
		switch {
		case lim.full():
			return work.WaitConcurrency
		case lim.requests.ReadyAt() > c.now:
			return work.WaitRPM
		case lim.blockedRound == c.round:
			return work.WaitTPM
		case lim.concurrency > 0 && lim.running > 0 && len(c.skipped) > 0: // the slots that are left are kept for others
			causes = work.WaitConcurrency
		}
	}
	return causes
}

// waitBegan returns when a job was queued, or when its last attempt ended.
func (j *job) waitBegan() moment {
	if j.history != nil && j.history.attempts > 0 {
		return max(j.since, j.history.lastEnded)
	}
	return j.since
}

// waitedFor returns what a waiting job has waited for, since it was queued or last tried.
func (c *Core) waitedFor(j *job) (causes work.WaitCauses) {
	began := j.waitBegan()
	if c.now-began < minExplainedWait {
		return 0
	}
	add := func(cause work.WaitCauses, applies bool) {
		if applies {
			causes |= cause
		}
	}
	during := func(ended moment) bool { return ended > max(0, began) }
	add(work.WaitDispatcher, c.waits.grantingSince > began+minExplainedWait)
	add(work.WaitSpareCapacity, j.yields())
	add(work.WaitBackoff, j.history != nil && during(j.backoffEnds()))
	add(work.WaitPolicy, c.keyGone(j) || j.queue != nil && j.queue.parking != nil && j.queue.parking.obstacle.model != "")
	add(work.WaitPause, c.ownerPaused(j) ||
		during(c.waits.pauseEnded[work.Selector{Key: j.user.Key}]) || during(c.waits.pauseEnded[work.Selector{Key: j.user.Key, User: j.user.User}]))
	if len(c.holdWaits)+len(c.parked)+len(c.waits.budgetFreed) > 0 {
		for _, id := range budget.IDs(c.policy, j.user.Owner) {
			add(work.WaitBudget, c.holdWaits[id] != nil || during(c.waits.budgetFreed[id]))
		}
		add(work.WaitBudget, j.queue != nil && j.queue.parking != nil && j.queue.parking.obstacle.model == "")
	}
	chain := c.chain(j)
	for _, t := range chain {
		if t.id.model != chain[0].id.model && (j.queue == nil || len(j.queue.targets) == 0 || t.id.model != j.queue.targets[0].id.model) {
			continue // a fallback that it has not waited for
		}
		causes |= t.delays.inForce
		for bit, ended := range t.delays.ended {
			add(1<<bit, during(ended))
		}
	}
	return causes
}

// Waiting returns how long a job has waited since it was queued or last tried, and what for. It reports false unless the job is waiting.
func (c *Core) Waiting(now time.Time, id string) (wait status.Stay, ok bool) {
	c.advance(now)
	j := c.jobs.Get(id)
	if j == nil || j.running() != nil {
		return wait, false
	}
	return c.waitOf(j), true
}

func (c *Core) waitOf(j *job) status.Stay {
	return status.Stay{Took: c.now - j.waitBegan(), For: c.waitedFor(j)}
}

// Running describes the attempt that a job is making, and reports false if it makes none.
func (c *Core) Running(now time.Time, id string) (running status.RunningAttempt, ok bool) {
	c.advance(now)
	j := c.jobs.Get(id)
	if j == nil || j.running() == nil {
		return running, false
	}
	a := j.running()
	return status.RunningAttempt{
		ID: a.id, Number: j.history.attempts, Model: a.targetID.model, Provider: a.target.spec.Provider.Name, Took: c.now - a.started, Wait: a.wait,
	}, true
}

// Activity tells an operator what an unfinished job is doing.
func (c *Core) Activity(now time.Time, id string) (activity status.Activity) {
	if running, ok := c.Running(now, id); ok {
		activity.Running = &running
	}
	activity.Wait, _ = c.Waiting(now, id)
	return activity
}
