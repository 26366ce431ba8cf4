package core

import (
	"time"

	"github.com/sluice/sluice/dispatcher/internal/fair"
	"github.com/sluice/sluice/internal/attempt"
)

// grant starts a candidate's attempt: it charges the fair order and the limiters, holds its money, and adds it to the Step.
func (c *Core) grant(cand *candidate) {
	c.stepWork++
	j, t := cand.job, cand.target
	hold, ok := c.holdFor(j, t, cand.source) // another queue of this round may have made a reservation in its budget
	if !ok {
		return
	}
	c.lastAttempt.N++
	a := &runningAttempt{id: c.lastAttempt, need: cand.need, share: cand.share, demand: t.demand(c.now, j), source: cand.source}
	a.wait = c.waitOf(j)
	a.costTarget = cand.queue.targets[0]
	if cand.source == cand.queue.overdue {
		a.costTarget = cand.queue.targets[cand.queue.firstFallback()]
	} else {
		c.chargeAcrossQueues(cand, a)
	}
	a.charged = cand.source.Serve(cand.share, j)
	if cand.queue.lineFor != nil {
		c.usePaidTurn(j, a)
	}
	if t.inPool() {
		c.noteMemberAttempt(j, t, a)
	}
	for i, lim := range t.limiters {
		if lim.paced {
			lim.recent.add(c.now, lim.paceCost(a.demand))
		}
		a.turns[i] = lim.requests.Take(c.now)
		lim.tokens.Take(c.now, cand.need)
		if j.yields() {
			lim.tokens.EndSaving()
		}
	}
	if c.background.workloads.Len() > 0 && !j.background() {
		c.noteOrdinaryUse(t, a)
	}
	a.mark, a.pass = t.throttle.Take(c.now), t.breaker.Bypass()
	if t.coverage.Covers(j.user.Owner) {
		a.pass = t.breaker.Take(c.now)
	}
	c.start(j, t, a)
	j.history.attempts++

	if hold > 0 {
		c.takeHold(a, hold)
	}
	past := j.historyAt(a.targetID)
	var lastWait time.Duration
	if j.history.attempts > 1 {
		lastWait = max(1, a.wait.Took)
	}
	c.step.Grants = append(c.step.Grants, Grant{
		Grant: attempt.Grant{
			Attempt: a.id, Job: j.id, Model: a.targetID.model, Target: t.spec.Name, Number: j.history.attempts,
			Waited: c.now - j.since, Spent: j.history.spent, Hold: hold, Resume: j.history.resume,
			NoDefaultCap: past != nil && past.refusedCap,
			NoReasoning:  past != nil && past.noReasoning,
			LastWait:     lastWait, WaitedFor: a.wait.For,
			OnlyTarget: t.inPool() || j.class.Value().account != "",
		},
		Owner:     j.user.Owner,
		Tier:      j.class.Value().tier,
		Size:      a.size,
		Spec:      t.spec,
		Fallback:  a.targetID.model != j.model(),
		Paced:     t.limiters[targetLimiter].paced || t.limiters[providerLimiter].paced || t.limiters[poolLimiter].paced || !t.throttle.Calm(c.now),
		Returns:   j.history.returns,
		NextLarge: largeHead(cand.source),
	})
}

func largeHead(q *fair.Queue[*job]) (id string) {
	if j, ok := q.Head(); ok && j.class.Value().large {
		return j.id
	}
	return ""
}
