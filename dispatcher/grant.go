package dispatcher

import (
	"time"

	"github.com/sluice/sluice/dispatcher/internal/core"
	"github.com/sluice/sluice/dispatcher/internal/roster"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/spend"
)

const (
	// pacedFor is the δ of the pace: how long after its turn a call may still leave.
	pacedFor = 100 * time.Millisecond
	// longestGrant is δ for a model with no pace. It is well short of a takeover, so no two dispatchers' grants overlap.
	longestGrant = time.Second
	// mostLate is how much of δ may be spent on making up for a late timer.
	mostLate = 40 * time.Millisecond
)

// catchUpLocked replays the turns that a late timer missed, each at its own
// time. Without it a pace of one call a millisecond would lose most of them.
func (d *Dispatcher) catchUpLocked(now time.Time) {
	t := d.term
	for t != nil && t.wake.After(t.coreTime) && t.wake.Before(now) {
		at := t.wake
		if earliest := now.Add(-mostLate); at.Before(earliest) {
			at = earliest
		}
		d.dispatchLocked(now, at)
	}
}

func (d *Dispatcher) stepLocked(now time.Time) {
	t := d.term
	if t == nil {
		return
	}
	d.dispatchLocked(now, now)
	if !t.wake.IsZero() && !t.wake.Equal(t.timerAt) {
		t.timerAt = t.wake
		t.timer.Reset(t.wake.Sub(now))
	}
}

// dispatchLocked carries out what the core decides at a time, which is now or a little before.
func (d *Dispatcher) dispatchLocked(now, at time.Time) {
	t := d.term
	t.coreTime, t.wake = at, time.Time{}
	if !t.granting || !t.lease.Valid() {
		return
	}
	d.core.SetSlots(d.workers.Slots(now))
	step := d.core.Dispatch(at)
	t.wake = step.Wake
	for _, end := range step.Abandoned {
		d.endings.add(endingOf(end))
	}
	d.raiseAlerts(now, step)
	var unplaced []core.Grant
	for _, grant := range step.Grants {
		if !d.grantLocked(now, at, grant) {
			unplaced = append(unplaced, grant)
		}
	}
	for _, grant := range unplaced {
		d.core.Report(at, attempt.Outcome{Attempt: grant.Attempt, Job: grant.Job, Verdict: attempt.Returned})
	}
}

// grantLocked sends a grant on its way, and reports whether a worker had room for it.
func (d *Dispatcher) grantLocked(now, turn time.Time, grant core.Grant) bool {
	t := d.term
	a := d.workers.Assign(now, grant.Attempt, grant.Job, t.returned[grant.Job])
	delete(t.returned, grant.Job)
	deadline := turn.Add(goodFor(grant))
	if grant.Hold == 0 {
		if a != nil {
			d.sendLocked(a, grant, deadline)
		}
		return a != nil
	}

	// The hold is stored first, so that a dispatcher that takes over knows of it.
	stored := d.cfg.Spend.Write(spend.Entry{
		Kind: spend.Hold, Attempt: grant.Attempt, Owner: grant.Owner, Model: grant.Model, At: turn, Amount: grant.Hold,
	})
	t.holding.Go(func() {
		select {
		case <-stored:
		case <-t.ended:
		}
		d.apply(func(now time.Time) {
			if a != nil && d.term == t && d.workers.For(grant.Job) == a && t.lease.Valid() && now.Before(deadline) {
				d.sendLocked(a, grant, deadline)
				return
			}
			d.cfg.Spend.Write(spend.Entry{Kind: spend.Settle, Attempt: grant.Attempt, Held: true})
			d.reportLocked(now, attempt.Outcome{Attempt: grant.Attempt, Job: grant.Job, Verdict: attempt.Returned})
		})
	})
	return a != nil
}

// goodFor returns a grant's δ. It grows for a job whose grants keep coming
// back, or a slow disk or a distant worker would never send it at all.
func goodFor(grant core.Grant) time.Duration {
	if !grant.Paced {
		return longestGrant
	}
	return min(longestGrant, pacedFor<<min(4, max(0, grant.Returns-1)))
}

func (d *Dispatcher) sendLocked(a *roster.Attempt, grant core.Grant, deadline time.Time) {
	grant.SendBy, grant.OtherModel = d.workers.Send(a, deadline), grant.Fallback
	d.term.sent++
	_ = bus.Grants(a.Worker).Send(d.cfg.Conn.Bus, grant.Grant) // the beats show if it is lost
}

func (d *Dispatcher) stop(worker string, id attempt.ID) {
	_ = bus.Stops(worker).Send(d.cfg.Conn.Bus, id) // at worst the call runs to its end
}

func (d *Dispatcher) onOutcome(outcome attempt.Outcome) {
	d.apply(func(now time.Time) { d.reportLocked(now, outcome) })
}

// reportLocked also takes the outcomes of a term that has ended, since the next may be ours too.
func (d *Dispatcher) reportLocked(now time.Time, outcome attempt.Outcome) {
	t := d.term
	if t != nil && outcome.Attempt.Epoch != t.lease.Epoch {
		t.inherits[outcome.Attempt] = true
	}
	a := d.workers.End(outcome.Job, outcome.Attempt)
	if a == nil {
		return
	}
	if t != nil && outcome.Verdict == attempt.Returned {
		const mostRemembered = 10_000 // a job that is cancelled meanwhile never collects its entry
		if len(t.returned) >= mostRemembered {
			clear(t.returned)
		}
		t.returned[outcome.Job] = a.Worker
		t.sent--
	}
	d.core.Report(now, outcome)
}

func (d *Dispatcher) onBeat(beat attempt.Heartbeat) {
	d.apply(func(now time.Time) {
		missing, unknown := d.workers.Hear(now, beat)
		t := d.term
		if t == nil {
			return
		}
		for _, a := range missing {
			// Its real outcome may be in our own backlog, so this one queues behind it. If it is lost, a later beat repeats it.
			_ = bus.Outcomes.Publish(d.cfg.Conn.Bus, attempt.Outcome{Attempt: a.ID, Job: a.Job, Verdict: attempt.Interrupted, Spoke: a.Spoke})
		}
		for _, call := range unknown {
			switch {
			case call.Attempt.Epoch > t.lease.Epoch: // our successor's
			case call.Attempt.Epoch < t.lease.Epoch && !t.inherits[call.Attempt] && d.core.Adopt(now, call):
				d.workers.Adopt(beat.Worker, call)
			default: // it was given up for lost, or its job has finished
				d.stop(beat.Worker, call.Attempt)
			}
		}
		d.endRollCallLocked(now)
	})
}
