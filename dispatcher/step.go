package dispatcher

import (
	"time"

	"github.com/sluice/sluice/dispatcher/internal/core"
	"github.com/sluice/sluice/internal/apierror"
)

// maxCatchUp is how far into the past a missed turn may be replayed. It comes out of the grant's lifetime.
const maxCatchUp = 30 * time.Millisecond

// apply is how every event reaches the core: it runs the event under the lock,
// and then carries out whatever the core decides because of it.
func (d *Dispatcher) apply(event func(now time.Time)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	d.catchUpLocked(now)
	// Checked before every event, so that no job can overtake a pause or a key that this process has confirmed.
	if state := d.cfg.Control.State(); state != d.control {
		d.control = state
		d.spend.SetPolicy(state.Policy)
		d.core.SetPolicy(now, state.Policy)
		d.core.SetGenerations(now, state.Generations)
		d.core.SetPauses(now, state.Pauses)
	}
	event(now)
	d.stepLocked(now)
}

// wake lets the core act on the passing of time, or on a new policy.
func (d *Dispatcher) wake() { d.apply(func(time.Time) {}) }

// catchUpLocked replays the turns that a late timer missed, each at its own
// time. Without it a pace of one call a millisecond would lose most of them.
func (d *Dispatcher) catchUpLocked(now time.Time) {
	t := d.term
	for t != nil && t.wakeAt.After(t.coreTime) && t.wakeAt.Before(now) {
		at := t.wakeAt
		if earliest := now.Add(-maxCatchUp); at.Before(earliest) {
			at = earliest
		}
		d.dispatchLocked(now, at)
	}
}

// stepLocked carries out what is due now, and sets the timer for what is due next.
func (d *Dispatcher) stepLocked(now time.Time) {
	t := d.term
	if t == nil {
		return
	}
	d.dispatchLocked(now, now)
	if !t.wakeAt.IsZero() && !t.wakeAt.Equal(t.timerAt) {
		t.timerAt = t.wakeAt
		t.timer.Reset(t.wakeAt.Sub(now))
	}
}

// dispatchLocked carries out what the core decides at a time, which is now or a little before.
func (d *Dispatcher) dispatchLocked(now, at time.Time) {
	t := d.term
	t.coreTime, t.wakeAt = at, time.Time{}
	if !t.granting || !t.lease.Valid() {
		return
	}
	d.core.SetSlots(d.workers.Slots(now))
	d.core.SetTranslating(at, d.workers.AllTranslate())
	step := d.core.Dispatch(at)
	t.wakeAt = step.Wake
	for _, job := range step.Abandoned {
		d.noteWait(job.Job, job.LastWait)
		d.results.add(resultOf(job))
		if job.Problem != nil && job.Problem.Code == apierror.BudgetExceeded {
			t.unpaid++
		}
	}
	d.homes.Add(step.Homes)
	d.raiseAlertsLocked(now, step)
	var unassigned []core.Grant
	for _, grant := range step.Grants {
		assigned := d.grantLocked(now, at, grant)
		if !assigned {
			unassigned = append(unassigned, grant)
		}
	}
	for _, grant := range unassigned {
		d.core.Report(at, returned(grant))
	}
}
