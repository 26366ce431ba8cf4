package core

import (
	"maps"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/fair"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// reserveAfter is how long a job waits for other attempts' holds before money is reserved for it.
	reserveAfter = 10 * time.Second
	// maxUsersWaiting bounds how many of a key's users are tried, one by one, each time that a hold is settled.
	// Beyond it the whole key waits.
	maxUsersWaiting = 16
	// recheckHoldsEvery is how often waiting jobs look at their budgets unprompted, since no event announces a new day.
	recheckHoldsEvery = time.Second
	// reservationLasts ends a reservation whose job has stopped asking, as when it is paused or goes elsewhere.
	reservationLasts = 3 * recheckHoldsEvery
)

// A holdWait is the jobs that would fit in one budget, once running attempts have settled their holds.
type holdWait struct {
	waiters    []holdWaiter
	usersOfKey map[string]int
	ordinary   bool // not all of the jobs are background work
}

// A holdWaiter is a user, or a whole key, that is set aside in one queue.
type holdWaiter struct {
	owner  work.Owner
	source *fair.Queue[*job]
	resume func() // puts it back in the queue's order
}

// A reservation keeps a large job from starving while smaller ones overtake it. They may go on doing so,
// but together hold only what the budget has beyond the large job's needs. So when the holds that it found
// have been settled, it fits. Schedulers of batch systems call this backfilling.
type reservation struct {
	job        *job
	hold       policy.Money
	overtaking policy.Money // held by attempts that left after the reservation was made
	until      moment
}

// holdFor returns how much to hold for an attempt: the most that it can cost. If money held for other
// attempts is in the way, it sets the job's owner aside in source until that changes, and reports false.
func (c *Core) holdFor(j *job, t *target, source *fair.Queue[*job]) (hold policy.Money, ok bool) {
	applied := c.budgets(j)
	if applied.count == 0 {
		return 0, true
	}
	hold = j.sizeAt(t).MaxCost(t.spec)
	for _, b := range applied.all() {
		inTheWay := b.Held
		if r := c.reservationAgainst(j, b.ID); r != nil {
			inTheWay = max(inTheWay, r.hold+r.overtaking)
		}
		if hold > 0 && (b.Spent+inTheWay+hold > b.Limit || c.holdsTooMuchOf(b, j, applied.keyHeld, hold) || c.yieldsMoney(j, b.ID)) {
			c.waitForHolds(j, t, source, b.ID)
			return 0, false
		}
	}
	return hold, true
}

// yieldsMoney reports whether a job must leave what a budget has to the ordinary jobs that wait for it.
func (c *Core) yieldsMoney(j *job, id budget.ID) bool {
	return j.yields() && c.holdWaits[id] != nil && c.holdWaits[id].ordinary
}

// holdsTooMuchOf reports whether a further hold would give a key the last tenth of what is left of a budget
// that it shares with others who have called lately. As with slots, their calls would then wait for its calls to end.
func (c *Core) holdsTooMuchOf(b appliedBudget, j *job, held, further policy.Money) bool {
	if r := c.reservationAgainst(j, b.ID); r != nil && r.job.user.Key == j.user.Key {
		held = max(held, r.hold+r.overtaking) // or the key's small calls would keep its large one over the mark
	}
	left := b.Limit - b.Spent
	shared := b.Scope == budget.Team || b.Scope == budget.System
	return shared && held > 0 && held+further > left-left/reservedShare && c.workerSlots.occupants.keys.othersUntil(j.user.Key) > c.now
}

// reservationAgainst returns the reservation that another job has in a budget, or nil. A background job's binds only its like.
func (c *Core) reservationAgainst(j *job, id budget.ID) *reservation {
	if len(c.reservations) == 0 {
		return nil
	}
	if r := c.reservations[id]; r != nil && r.job != j && c.inForce(r) && (j.background() || !r.job.background()) {
		return r
	}
	return nil
}

func (c *Core) inForce(r *reservation) bool {
	return c.now < r.until && r.job.queue != nil && r.job.history.waitsForHolds
}

// takeHold holds money for an attempt, and counts it against the reservations that it overtakes.
func (c *Core) takeHold(a *runningAttempt, hold policy.Money) {
	owner := a.job.user.Owner
	c.budgetView.Hold(c.wall, a.id, owner, a.targetID.model, hold)
	a.hold = hold
	if len(c.reservations) == 0 {
		return
	}
	for _, id := range budget.IDs(c.policy, owner) {
		if r := c.reservationAgainst(a.job, id); r != nil {
			r.overtaking += hold
			a.overtook = append(a.overtook, r)
		}
	}
}

// endOvertaking takes an attempt that has ended out of the reservations that it overtook.
func (c *Core) endOvertaking(a *runningAttempt) {
	for _, r := range a.overtook {
		r.overtaking -= a.hold
	}
	if len(a.overtook) > 0 {
		c.endHoldWaitsOf(a.job.user.Owner)
	}
}

func (c *Core) waitForHolds(j *job, t *target, source *fair.Queue[*job], id budget.ID) {
	if len(c.holdWaits) == 0 {
		c.recheckHoldsAt = c.now + recheckHoldsEvery
	}
	wait := c.holdWaits[id]
	if wait == nil {
		wait = &holdWait{usersOfKey: map[string]int{}}
		c.holdWaits[id] = wait
	}
	wait.ordinary = wait.ordinary || !j.background()
	// Nobody is held up for a job that asks for more than the model can write: asking is free, and the provider may refuse it.
	// Nor for one that only seeks a fallback, since it still has its place in its own queue.
	size := j.sizeAt(t)
	if source == j.queue.jobs && (t.spec.MaxOutput == 0 || size.MaxOutput(t.spec) <= t.spec.MaxOutput) {
		c.reserveIfDue(j, id, size.MaxCost(t.spec))
		wait.usersOfKey[j.user.Key]++
	}
	if wait.usersOfKey[j.user.Key] > maxUsersWaiting {
		wait.waiters = append(wait.waiters, holdWaiter{work.Owner{Key: j.user.Key}, source, source.SuspendKey(c.share(j))})
	} else {
		wait.waiters = append(wait.waiters, holdWaiter{j.user.Owner, source, source.SuspendUser(c.share(j))})
	}
}

// reserveIfDue makes or renews a reservation for a job that has waited long enough, unless another job has one.
func (c *Core) reserveIfDue(j *job, id budget.ID, hold policy.Money) {
	h := j.ensureHistory()
	if !h.waitsForHolds {
		h.waitsForHolds, h.waitingSince = true, c.now
	}
	if c.now-h.waitingSince < reserveAfter || c.reservationAgainst(j, id) != nil {
		return
	}
	if r := c.reservations[id]; r == nil || r.job != j {
		c.reservations[id] = &reservation{job: j}
	}
	c.reservations[id].hold, c.reservations[id].until = hold, c.now+reservationLasts
}

// MoneyChanged says that a hold of an owner was settled, or that its spend was corrected.
func (c *Core) MoneyChanged(now time.Time, owner work.Owner) {
	c.advance(now)
	c.endHoldWaitsOf(owner)
	c.unparkAffordable(owner)
}

func (c *Core) endHoldWaitsOf(owner work.Owner) {
	if len(c.holdWaits) > 0 {
		for _, id := range budget.IDs(c.policy, owner) {
			c.endHoldWait(id)
		}
	}
}

func (c *Core) endHoldWait(id budget.ID) {
	if wait := c.holdWaits[id]; wait != nil {
		for _, waiter := range wait.waiters {
			waiter.resume()
		}
		delete(c.holdWaits, id)
		noteEnd(&c.waits.budgetFreed, id, c.now)
	}
}

func (c *Core) endHoldWaits() {
	for id := range c.holdWaits {
		c.endHoldWait(id)
	}
}

// tickHolds lets jobs that wait for holds look again when it is time.
func (c *Core) tickHolds() {
	if c.now >= c.recheckHoldsAt {
		c.endHoldWaits()
	}
}

func (c *Core) wakeForHolds() {
	if len(c.holdWaits) > 0 {
		c.wakeAt(c.recheckHoldsAt)
	}
}

func (c *Core) sweepReservations() {
	maps.DeleteFunc(c.reservations, func(_ budget.ID, r *reservation) bool { return !c.inForce(r) })
}
