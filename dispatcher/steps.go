package dispatcher

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/requestlog"
	"github.com/sluice/sluice/internal/status"
)

// Workers note their own attempts in the request log. The dispatcher notes what no worker can: a wait that led to none, and a lost attempt.

// noteLastWaitLocked notes what a job was waiting for, if it ends in the queue. Call it before the core forgets the job.
func (d *Dispatcher) noteLastWaitLocked(now time.Time, job string) {
	if wait, ok := d.core.Waiting(now, job); ok && d.term != nil {
		d.noteWait(job, wait)
	}
}

func (d *Dispatcher) noteWait(job string, wait status.Stay) {
	if wait.Took < time.Millisecond { // it ends because of its last attempt
		return
	}
	d.noteStep(requestlog.Entry{ID: job, At: d.cfg.Conn.Clock.Now(), Waited: wait.Took, WaitedFor: wait.For})
}

// noteLostAttemptLocked notes the attempt of a job whose worker has died. Call it before the core hears of that.
func (d *Dispatcher) noteLostAttemptLocked(now time.Time, job string) {
	if running, ok := d.core.Running(now, job); ok && d.term != nil {
		step := requestlog.StepOf(job, running, d.cfg.Conn.Clock.Now())
		step.Attempt.Verdict, step.Attempt.Error = attempt.Lost, "its worker died or froze"
		d.noteStep(step)
	}
}

func (d *Dispatcher) noteStep(step requestlog.Entry) {
	d.cfg.Requests.Add(&step)
	select {
	case d.stepsToTrace <- step:
	default:
	}
}

// maxStepsToTrace bounds the steps that wait for traceSteps. When a long queue is cancelled, the rest get no span.
const maxStepsToTrace = 1024

// traceSteps makes spans of the noted steps. It reads each job's record for its trace, which the core would have to keep for every job.
func (d *Dispatcher) traceSteps(ctx context.Context) {
	for {
		select {
		case step := <-d.stepsToTrace:
			if job, err := d.cfg.Jobs.Get(ctx, step.ID); err == nil {
				d.cfg.Tracer.Step(job.Traced(), step, nil)
			}
		case <-ctx.Done():
			return
		}
	}
}
