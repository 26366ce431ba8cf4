package dispatcher

import (
	"time"

	"github.com/sluice/sluice/dispatcher/internal/core"
	"github.com/sluice/sluice/dispatcher/internal/roster"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/spend"
)

// A grant expires soon after its turn. Otherwise grants that piled up in a stalled worker would reach the provider together.
const (
	// pacedGrantLifetime is how long after its turn a call to a paced model may still leave.
	pacedGrantLifetime = 50 * time.Millisecond
	// maxGrantLifetime is well short of a takeover, so that no two dispatchers' grants overlap.
	maxGrantLifetime = time.Second
)

// lifetime returns how long after its turn a grant stays good. It grows for a job whose
// grants keep coming back, or a slow disk or a distant worker would never send it at all.
func lifetime(grant core.Grant) time.Duration {
	if !grant.Paced {
		return maxGrantLifetime
	}
	return min(maxGrantLifetime, pacedGrantLifetime<<min(5, max(0, grant.Returns-1)))
}

// A storeDelay is how long holds always take to store. A delay that all calls share does not bunch them.
type storeDelay struct {
	least time.Duration
	at    time.Time
}

// allowance notes that a hold was stored, and returns how much longer its grant may live so that a slow store costs no turns.
// The delay falls at once but rises only with time, so holds that come together out of a stall get nothing.
func (s *storeDelay) allowance(turn, now time.Time) time.Duration {
	const riseEvery, maxRise = 25, 5 * time.Millisecond
	s.least, s.at = min(now.Sub(turn), s.least+min(now.Sub(s.at)/riseEvery, maxRise)), now
	return min(max(0, s.least-pacedGrantLifetime/2), pacedGrantLifetime)
}

// grantLocked picks a worker for a grant and sends it there. It reports whether any worker had a free slot.
func (d *Dispatcher) grantLocked(now, turn time.Time, grant core.Grant) bool {
	preferred, _ := d.term.loadedBy.Peek(grant.Job)
	d.term.loadedBy.Remove(grant.Job)
	assigned := d.workers.Assign(now, grant.Attempt, grant.Job, preferred)
	switch {
	case grant.Hold > 0:
		d.holdThenSendLocked(assigned, grant, turn)
	case assigned != nil:
		d.sendLocked(assigned, grant, turn.Add(lifetime(grant)))
	}
	if grant.Paced && grant.NextLarge != "" {
		d.prefetchLocked(now, grant.NextLarge)
	}
	return assigned != nil
}

// prefetchLocked has a worker load a job's body before its turn, since a paced grant may not last as long as that takes.
func (d *Dispatcher) prefetchLocked(now time.Time, job string) {
	if worker := d.workers.LeastBusy(now); worker != "" && !d.term.loadedBy.Contains(job) {
		d.term.loadedBy.Add(job, worker)
		_ = bus.Prefetches(worker).Send(d.bus, job) // it only saves time
	}
}

// holdThenSendLocked stores a grant's hold before it sends the grant, so that a dispatcher that takes over
// knows of all the money that may be spent. If the grant cannot be sent by then, it frees the hold again.
// That is always so when assigned is nil, but the core has counted the hold already.
func (d *Dispatcher) holdThenSendLocked(assigned *roster.Attempt, grant core.Grant, turn time.Time) {
	t := d.term
	stored := d.cfg.Spend.Write(holdEntry(d.control.Policy, grant, turn))
	t.storingHolds.Go(func() {
		select {
		case <-stored:
		case <-t.ended:
		}
		d.apply(func(now time.Time) {
			deadline := turn.Add(lifetime(grant) + t.holdDelay.allowance(turn, now))
			stillWanted := assigned != nil && d.workers.For(grant.Job) == assigned
			if stillWanted && d.term == t && t.lease.Valid() && now.Before(deadline) {
				d.sendLocked(assigned, grant, deadline)
				return
			}
			d.cfg.Spend.Write(spend.Entry{Kind: spend.Settle, Attempt: grant.Attempt, Held: true})
			d.reportLocked(now, returned(grant))
		})
	})
}

func (d *Dispatcher) sendLocked(assigned *roster.Attempt, grant core.Grant, deadline time.Time) {
	grant.SendBy, grant.OtherModel = d.workers.MarkSent(assigned, deadline), grant.Fallback
	if grant.Paced {
		grant.Tolerance = lifetime(grant)
	}
	d.term.sent++
	_ = bus.Grants(assigned.Worker).Send(d.bus, grant.Grant) // heartbeats show if it is lost
}

// returned is the outcome of a grant that never reached a worker.
func returned(grant core.Grant) attempt.Outcome {
	return attempt.Outcome{Attempt: grant.Attempt, Job: grant.Job, Verdict: attempt.Returned}
}

func (d *Dispatcher) stopAttempt(worker string, id attempt.ID) {
	_ = bus.Stops(worker).Send(d.bus, id) // at worst the call runs to its end
}
