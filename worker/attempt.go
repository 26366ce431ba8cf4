package worker

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/memory"
	"github.com/sluice/sluice/internal/requestlog"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/pkg/policy"
	"github.com/sluice/sluice/worker/internal/provider"
)

// runningAttempt is one attempt, from the arrival of its grant to its outcome.
type runningAttempt struct {
	worker *Worker
	grant  attempt.Grant
	cancel context.CancelCauseFunc
	// sentContent says that the caller has some of the answer. Heartbeats read it.
	sentContent atomic.Bool

	// These are set as the attempt goes on, and only its own goroutine uses them.
	job          *store.Record
	target       *policy.Target
	answerMemory *memory.Claim
	step         *requestlog.Entry // its call, once that has ended
	endedJob     bool
}

func (a *runningAttempt) describe() attempt.Running {
	described := attempt.Running{Attempt: a.grant.Attempt, Job: a.grant.Job, Target: a.grant.Target, SentContent: a.sentContent.Load()}
	if a.grant.OtherModel {
		described.Fallback = a.grant.Model
	}
	return described
}

// stop hangs up on the provider because nobody wants the answer any more. Every request to stop ends here.
func (a *runningAttempt) stop() { a.cancel(errUnwanted) }

func (a *runningAttempt) report(outcome attempt.Outcome) {
	outcome.Attempt, outcome.Job = a.grant.Attempt, a.grant.Job
	_ = bus.Outcomes.Send(a.worker.cfg.Conn.Bus, outcome) // heartbeats show if it is lost
}

// run loads the job, checks that the grant is still good, and makes the call.
func (a *runningAttempt) run(ctx context.Context) attempt.Outcome {
	body, err := a.load(ctx)
	switch {
	case errors.Is(err, errBodyLost):
		return a.fail(apierror.Newf(apierror.StoreUnavailable, "The store has lost this job's request, as a power cut can make it. Send it again."))
	case errors.Is(err, store.ErrNotFound) || errors.Is(context.Cause(ctx), errUnwanted):
		return a.unsent(attempt.Outcome{Verdict: attempt.Stopped})
	case err != nil:
		return a.giveBack()
	}
	defer body.done()

	current := a.worker.policy()
	model := current.Model(a.grant.Model)
	if model == nil {
		failure := &attempt.Failure{Message: "a worker's policy has no such model; give every process the same policy"}
		return a.unsent(attempt.Outcome{Verdict: attempt.Faulted, Failure: failure})
	}
	a.target = grantedTarget(model, a.grant)
	if a.target == nil || !a.job.Route().Serves(a.target) {
		return a.lackTarget(ctx)
	}
	a.answerMemory = a.worker.answerMemory.Claim()
	defer a.answerMemory.Release()
	spec := a.request(current, body.data)
	spec.Sent, spec.AnswerMemory = body.sent, a.answerMemory
	spec.Reload = func() []byte { return a.reload(ctx) }
	prepared, err := a.worker.provider.Prepare(spec)
	if unfit, ok := errors.AsType[*provider.UntranslatableError](err); ok {
		return a.unsent(attempt.Outcome{Verdict: attempt.Returned, Untranslatable: &unfit.Untranslatable})
	}
	if err != nil {
		return a.fail(apierror.Newf(apierror.InvalidRequest, "The request cannot be sent to %s: %v.", a.grant.Model, err))
	}
	if !a.worker.mayStillSend(a.grant) {
		body.keep()
		return a.giveBack()
	}
	defer a.reportStep()
	return a.send(ctx, prepared)
}

// fail ends a job that can never be sent, unless it has finished meanwhile.
func (a *runningAttempt) fail(problem *apierror.Problem) attempt.Outcome {
	if _, err := a.worker.cfg.Jobs.Withdraw(a.worker.life, a.job, store.ResultOf(problem), nil, a.worker.policy().Queue.KeepResults); err != nil {
		return a.giveBack()
	}
	return a.unsent(attempt.Outcome{Verdict: attempt.Stopped})
}

// giveBack leaves the job in the queue, for the dispatcher to grant again.
func (a *runningAttempt) giveBack() attempt.Outcome {
	return a.unsent(attempt.Outcome{Verdict: attempt.Returned})
}
