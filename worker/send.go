package worker

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/pkg/policy"
	"github.com/sluice/sluice/worker/internal/provider"
)

func (a *runningAttempt) request(current *policy.Policy, body []byte) provider.CallSpec {
	tier := current.UserTier(a.job.Key, a.job.Tier)
	request := provider.CallSpec{
		Endpoint: a.job.Endpoint, Body: body, Stream: a.job.Stream, Size: a.job.Size,
		Name: a.grant.Model, Target: a.target, Fallback: a.grant.OtherModel, Resume: a.grant.Resume,
		CapBinds:     tier.MaxTokens > 0 || a.grant.Hold > 0,
		NoDefaultCap: a.grant.NoDefaultCap, NoReasoning: a.grant.NoReasoning,
		Gate: a.worker.gate(a.grant),
	}
	if tier.MaxTokens > 0 && tier.Name != a.job.Tier { // its own tier has left the policy, or never was in it
		request.Body, request.Size = dialect.Recap(request.Endpoint, body, request.Size, tier.MaxTokens)
	}
	if a.grant.Hold > 0 && !a.grant.NoDefaultCap {
		request.DefaultCap = request.Size.DefaultCap(a.target)
	}
	parent := a.worker.cfg.Tracer.AttemptParent(a.job.Traced(), a.grant.Attempt)
	if len(a.job.Forward) > 0 || parent != "" {
		request.Header = http.Header{}
	}
	for _, header := range a.job.Forward {
		request.Header.Add(header.Name, header.Value)
	}
	if parent != "" {
		request.Header.Set(store.TraceParent, parent)
	}
	// A kept stream is stored by the worker that ends it, which would lack another's half.
	if a.job.Stream && !a.job.Kept() {
		request.MayResume = slices.ContainsFunc(a.job.Route().Chain(current, a.job.Model),
			func(name string) bool { return current.Model(name).Prefill })
	}
	return request
}

// send makes the call, and records its cost and, if it finishes the job, the result.
func (a *runningAttempt) send(ctx context.Context, prepared *provider.Call) attempt.Outcome {
	reply := a.newReply(prepared)
	sent := time.Now()
	response := prepared.Do(ctx, func(events []byte) error { return reply.stream(ctx, events) })
	a.noteCall(prepared, response, time.Since(sent))
	if response.CapTooLarge && !response.SentContent {
		a.worker.largeCaps.Do(func() {
			a.worker.cfg.Log.Warn("the provider refuses the cap that Sluice adds, so calls are sent twice; give the model a lower max_output", "model", a.grant.Model)
		})
		return a.unsent(attempt.Outcome{Verdict: attempt.RequestUnfit, CapTooLarge: true, Failure: response.Failure})
	}
	if response.Verdict == attempt.Returned {
		return a.unsent(attempt.Outcome{Verdict: attempt.Returned, Connecting: response.Connecting})
	}
	outcome := attempt.Outcome{
		Verdict: response.Verdict, Took: time.Since(sent), Usage: response.Usage, SentContent: response.SentContent,
		Cost:    prepared.Size().Cost(a.worker.policy(), a.target, response.Usage, response.Billing),
		Failure: response.Failure, Limit: response.Limit, Blameless: response.Blameless, ReasoningRefused: response.ReasoningRefused,
	}
	if response.Resume != nil && a.fitsInMessage(response.Resume) {
		outcome.Resume = response.Resume
		outcome.Resume.NextSeq = reply.writer.NextSeq()
	}
	if outcome.Verdict == attempt.Stopped && !errors.Is(context.Cause(ctx), errUnwanted) {
		outcome.Verdict = attempt.Interrupted
	}
	a.step.Attempt.Verdict, a.step.Attempt.Cost = outcome.Verdict, outcome.Cost
	a.recordMetrics(outcome, response.FirstToken)
	a.settle(outcome)
	if outcome.Verdict == attempt.Answered || outcome.Verdict == attempt.Refused {
		if err := reply.finish(response, outcome.Cost); err != nil {
			a.worker.cfg.Log.Error("could not record a result; the job will run again", "job", a.grant.Job, "error", err)
			outcome.Verdict = attempt.Interrupted
		}
	} else if errors.Is(context.Cause(ctx), errUnwanted) {
		a.addCostToResult(outcome.Cost)
	}
	return outcome
}

// fitsInMessage reports whether a stream's text fits in an outcome and in the next grant.
// JSON's escapes can make it six times as long, and an outcome that is too large is lost whole.
func (a *runningAttempt) fitsInMessage(resume *attempt.Resume) bool {
	const otherFields = 16 << 10
	text, err := json.Marshal(resume.Text)
	return err == nil && int64(len(text)) <= a.worker.cfg.Conn.Bus.MaxMessageSize()-otherFields
}
