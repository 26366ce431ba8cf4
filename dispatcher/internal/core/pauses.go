package core

import (
	"time"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// SetPauses replaces the operator's pauses. A paused model is like one whose
// breaker is open. The jobs of a paused key or user stay queued.
func (c *Core) SetPauses(now time.Time, paused []work.Selector) {
	c.advance(now)
	for selector := range c.pauses {
		noteEnd(&c.waits.pauseEnded, selector, c.now)
	}
	c.pauses = make(map[work.Selector]bool, len(paused))
	for _, selector := range paused {
		c.pauses[selector] = true
	}
	c.reviewPaused()
}

// reviewPaused lets paused keys and users compete again. One that is still paused is set aside again when its turn comes.
func (c *Core) reviewPaused() {
	for _, resume := range c.afterPauses {
		resume()
	}
	c.afterPauses = nil
}

// CancelQueued has the next calls of Dispatch abandon the selected queued jobs, and returns their ids.
// It looks at every job.
func (c *Core) CancelQueued(now time.Time, cancel status.Cancel) (ids []string) {
	c.advance(now)
	for _, j := range c.jobs.All() {
		spared := cancel.SpareBatches && j.class.Value().batchLine
		if j.running() == nil && !j.cancelled() && !spared && c.selects(cancel.Selector, j) {
			c.dequeue(j)
			j.ensureHistory().cancelled = true
			c.timers.Set(j, c.now)
			ids = append(ids, j.id)
		}
	}
	return ids
}

// keyGone reports whether a job's key has left the policy, and its budget with
// it. The job waits as if paused, since the key may be missing only by mistake.
func (c *Core) keyGone(j *job) bool { return j.user.Key != "" && c.policy.Keys[j.user.Key] == nil }

func (c *Core) keyPaused(j *job) bool {
	return c.keyGone(j) || c.pauses[work.Selector{Key: j.user.Key}]
}

func (c *Core) ownerPaused(j *job) bool {
	return c.keyPaused(j) || c.pauses[work.Selector{Key: j.user.Key, User: j.user.User}]
}

func (c *Core) targetPaused(t *target) bool {
	if len(c.pauses) == 0 {
		return false
	}
	provider := t.spec.Provider.Name
	paused := func(model string) bool {
		return c.pauses[work.Selector{Model: model}] || c.pauses[work.Selector{Model: model, Provider: provider}]
	}
	return c.pauses[work.Selector{Provider: provider}] || paused(t.id.model) || t.wildcard && paused(policy.Wildcard)
}
