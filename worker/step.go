package worker

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/requestlog"
	"github.com/sluice/sluice/worker/internal/provider"
)

// noteCall describes a call that has ended, for the request log. One that never left is no attempt.
func (a *runningAttempt) noteCall(call *provider.Call, report provider.Report, took time.Duration) {
	if report.Verdict == attempt.Returned {
		return
	}
	now, grant := a.worker.cfg.Conn.Clock.Now(), &a.grant
	a.step = &requestlog.Entry{ID: grant.Job, At: now, Waited: cmp.Or(grant.LastWait, grant.Waited), WaitedFor: grant.WaitedFor, Attempt: requestlog.Attempt{
		ID: grant.Attempt, Number: grant.Number, Model: grant.Model, Provider: a.target.Provider.Name,
		Started: now.Add(-took), Took: took, FirstToken: report.FirstToken,
		Verdict: report.Verdict, Status: call.Status(), RequestID: call.RequestID(), Usage: report.Usage,
	}}
	if f := report.Failure; f != nil {
		a.step.Attempt.Error = cmp.Or(f.Summary, f.Message)
	}
}

// reportStep gives the attempt's call to the tracer and the request log.
func (a *runningAttempt) reportStep() {
	if a.step == nil {
		return
	}
	a.worker.cfg.Tracer.Step(a.job.Traced(), *a.step, a.target)
	if !a.endedJob { // or the job's ending has it
		a.worker.cfg.Requests.Add(a.step)
	}
}
