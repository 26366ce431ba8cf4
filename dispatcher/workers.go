package dispatcher

import (
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/bus"
)

func (d *Dispatcher) onOutcome(outcome attempt.Outcome) {
	d.apply(func(now time.Time) { d.reportLocked(now, outcome) })
}

// reportLocked passes an outcome to the core. It does so between terms too, since the next term may be this dispatcher's again.
func (d *Dispatcher) reportLocked(now time.Time, outcome attempt.Outcome) {
	t := d.term
	if t != nil && outcome.Attempt.Epoch != t.lease.Epoch {
		t.endedInherited[outcome.Attempt] = true
	}
	ended := d.workers.End(outcome.Job, outcome.Attempt)
	if ended == nil {
		return
	}
	if t != nil && outcome.Verdict == attempt.Returned {
		t.loadedBy.Add(outcome.Job, ended.Worker)
		t.sent--
	}
	d.core.Report(now, outcome)
}

// onHeartbeat compares what a worker says it runs with what it was granted, and puts any difference right.
func (d *Dispatcher) onHeartbeat(heartbeat attempt.Heartbeat) {
	d.apply(func(now time.Time) {
		missing, unknown := d.workers.Hear(now, heartbeat)
		if d.term == nil {
			return
		}
		for _, running := range heartbeat.Running {
			if running.SentContent {
				d.core.Streaming(now, running.Attempt)
			}
		}
		for _, a := range missing {
			// The real outcome may be waiting in this process's subscription, so this one is sent to queue behind it.
			// If it is lost, a later heartbeat repeats it.
			_ = bus.Outcomes.Publish(d.bus, attempt.Outcome{Attempt: a.ID, Job: a.Job, Verdict: attempt.Interrupted, SentContent: a.SentContent})
		}
		for _, running := range unknown {
			d.adoptOrStopLocked(now, heartbeat.Worker, running)
		}
		d.checkRollCallLocked(now)
	})
}

// adoptOrStopLocked deals with an attempt that a worker runs and the roster lacks.
func (d *Dispatcher) adoptOrStopLocked(now time.Time, worker string, running attempt.Running) {
	t := d.term
	if running.Attempt.Epoch > t.lease.Epoch {
		return // a successor granted it, and this term is as good as over
	}
	if running.Attempt.Epoch < t.lease.Epoch && !t.endedInherited[running.Attempt] {
		adopted := d.core.Adopt(now, running)
		if adopted {
			d.workers.Adopt(worker, running)
			return
		}
	}
	d.stopAttempt(worker, running.Attempt) // it was given up for lost, or its job has finished
}
