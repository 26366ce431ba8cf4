package dispatcher

import (
	"context"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/liveness"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/tick"
)

const checksPerHoldSweep = int(holdSweepInterval / liveness.CheckInterval)

// watchProcesses finds the processes that have died, and clears up after them.
func (d *Dispatcher) watchProcesses(ctx context.Context) {
	nc := d.cfg.Conn.NATS
	for checks := 0; tick.Wait(ctx, liveness.CheckInterval); checks++ {
		connected, reconnects := nc.IsConnected(), nc.Stats().Reconnects
		d.apply(func(now time.Time) {
			d.monitor.Check(now, connected, reconnects)
			d.removeDeadWorkersLocked(now)
			d.removeDeadIngressesLocked(now)
			if d.term == nil {
				return
			}
			d.checkRollCallLocked(now)
			if checks%checksPerHoldSweep == 0 && d.term.granting {
				d.sweepHoldsLocked(now)
			}
		})
	}
}

func (d *Dispatcher) onProcessStatus(process status.Process) {
	d.apply(func(now time.Time) {
		d.ingresses.hear(now, process)
		if process.NewPolicy { // a worker may have been given a new key, which this process need not hold
			d.core.ProbeSoon(now)
		}
		if process.Gone {
			d.workers.Leave(process.ID)
		}
	})
}

func (d *Dispatcher) removeDeadWorkersLocked(now time.Time) {
	lost := d.workers.RemoveDead(d.monitor.Cutoff(now))
	if len(lost) > 0 {
		d.cfg.Log.Warn("a worker has gone silent; its jobs go to another", "worker", lost[0].Worker, "jobs", len(lost))
	}
	for _, a := range lost {
		d.noteLostAttemptLocked(now, a.Job)
		d.core.Report(now, attempt.Outcome{Attempt: a.ID, Job: a.Job, Verdict: attempt.Lost, SentContent: a.SentContent})
	}
}

func (d *Dispatcher) removeDeadIngressesLocked(now time.Time) {
	cutoff := d.monitor.Cutoff(now)
	if d.term == nil { // a standby remembers the orphans, to cancel them if it takes over
		d.ingresses.forgetIdle(cutoff)
		return
	}
	for _, job := range d.ingresses.takeOrphans(cutoff) {
		d.noteLastWaitLocked(now, job)
		d.core.Remove(now, job)
		d.results.add(pendingResult{job: job, result: callerGone})
	}
}
