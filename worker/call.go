package worker

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
	"github.com/sluice/sluice/worker/internal/provider"
)

// loadTimeout bounds the reading of a job, after which its grant goes back.
const loadTimeout = 30 * time.Second

var errBodyLost = errors.New("the job is queued and its body is gone")

// call is one grant, from its arrival to its outcome.
type call struct {
	*Worker

	grant  attempt.Grant
	cancel context.CancelCauseFunc
	spoke  atomic.Bool
	job    *store.Record
	target *policy.Target
}

func (c *call) describe() attempt.Running {
	described := attempt.Running{Attempt: c.grant.Attempt, Job: c.grant.Job, Spoke: c.spoke.Load()}
	if c.grant.OtherModel {
		described.Fallback = c.grant.Model
	}
	return described
}

func (c *call) report(outcome attempt.Outcome) {
	outcome.Attempt, outcome.Job = c.grant.Attempt, c.grant.Job
	_ = bus.Outcomes.Publish(c.cfg.Conn.Bus, outcome) // the beats show if it is lost
}

func (c *call) run(ctx context.Context) attempt.Outcome {
	body, err := c.load(ctx)
	switch {
	case errors.Is(err, errBodyLost):
		return c.fail(apierror.Newf(apierror.StoreUnavailable, "The store has lost this job's request, as a power cut can make it. Send it again."))
	case errors.Is(err, store.ErrNotFound) || errors.Is(context.Cause(ctx), errUnwanted):
		return c.unsent(attempt.Outcome{Verdict: attempt.Stopped})
	case err != nil:
		return c.giveBack()
	}
	defer func() { body.release() }()

	current := c.policy()
	model := current.Model(c.grant.Model)
	if model == nil {
		failure := &attempt.Failure{Message: "a worker's policy has no such model; give every process the same policy"}
		return c.unsent(attempt.Outcome{Verdict: attempt.Faulted, Failure: failure})
	}
	c.target = model.Target(c.grant.Target)
	prepared, err := c.provider.Prepare(c.request(current, body.data))
	if err != nil {
		return c.fail(apierror.Newf(apierror.InvalidRequest, "The request cannot be sent to %s: %v.", c.grant.Model, err))
	}
	if !c.mayStillSend(c.grant) {
		body = c.bodies.park(body)
		return c.giveBack()
	}
	return c.send(ctx, prepared)
}

// fail ends a job that can never be sent, unless it has finished meanwhile.
func (c *call) fail(problem *apierror.Problem) attempt.Outcome {
	if _, err := c.cfg.Jobs.Withdraw(c.life, c.job, store.ResultOf(problem), nil, c.policy().Queue.KeepResults); err != nil {
		return c.giveBack()
	}
	return c.unsent(attempt.Outcome{Verdict: attempt.Stopped})
}

// load reads the job and its request. It is store.ErrNotFound if the job has finished meanwhile.
func (c *call) load(ctx context.Context) (request body, err error) {
	get := c.cfg.Jobs.Get
	if c.grant.Number == 1 {
		get = c.cfg.Jobs.GetNew
	}
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	if c.job, err = get(ctx, c.grant.Job); err != nil {
		return body{}, err
	}
	if c.job.Result != nil {
		return body{}, store.ErrNotFound
	}
	if request, err = c.bodies.load(ctx, c.job); errors.Is(err, store.ErrNotFound) {
		return body{}, errBodyLost
	}
	return request, err
}

func (c *call) request(current *policy.Policy, body []byte) provider.CallSpec {
	request := provider.CallSpec{
		Endpoint: c.job.Endpoint, Body: body, Stream: c.job.Stream, Size: c.job.Size,
		Name: c.grant.Model, Target: c.target, Resume: c.grant.Resume,
	}
	if len(c.job.Forward) > 0 {
		request.Header = http.Header{}
	}
	for _, header := range c.job.Forward {
		request.Header.Add(header.Name, header.Value)
	}
	// A kept stream is stored by the worker that ends it, which would lack another's half.
	if c.job.Stream && !c.job.Kept() {
		request.MayResume = slices.ContainsFunc(current.Chain(c.job.Model, policy.API(c.job.Endpoint.API())),
			func(name string) bool { return current.Model(name).Prefill })
	}
	return request
}

func (c *call) send(ctx context.Context, prepared *provider.Call) attempt.Outcome {
	reply := c.newReply()
	sent := time.Now()
	result := prepared.Do(ctx, reply.stream)
	outcome := attempt.Outcome{
		Verdict: result.Verdict, Took: time.Since(sent), Usage: result.Usage, Spoke: result.Spoke,
		Cost:    c.target.Price.Cost(result.Usage.Input, result.Usage.Cached, result.Usage.Output),
		Failure: result.Failure, Limit: result.Limit, Blameless: result.Blameless,
	}
	if result.Resume != nil && c.canCarry(result.Resume) {
		outcome.Resume = result.Resume
		outcome.Resume.NextSeq = reply.writer.NextSeq()
	}
	if outcome.Verdict == attempt.Stopped && !errors.Is(context.Cause(ctx), errUnwanted) {
		outcome.Verdict = attempt.Interrupted
	}
	c.observe(outcome, result.FirstToken)
	c.settle(outcome)
	if outcome.Verdict == attempt.Answered || outcome.Verdict == attempt.Refused {
		if err := reply.finish(result, outcome.Cost); err != nil {
			c.cfg.Log.Error("could not record a result; the job will run again", "job", c.grant.Job, "error", err)
			outcome.Verdict = attempt.Interrupted
		}
	}
	return outcome
}

// canCarry reports whether a stream's text fits in an outcome and in the next grant.
// JSON's escapes can make it six times as long, and an outcome that is too large is lost whole.
func (c *call) canCarry(resume *attempt.Resume) bool {
	const otherFields = 16 << 10
	text, err := json.Marshal(resume.Text)
	return err == nil && int64(len(text)) <= c.cfg.Conn.Bus.MaxMessageSize()-otherFields
}

// settle records what the attempt cost. Where a budget or a stored result
// depends on it, the answer waits until it is stored; but a store that is
// choosing a leader does not hold the answer up.
func (c *call) settle(outcome attempt.Outcome) {
	if outcome.Usage == (work.Usage{}) && c.grant.Hold == 0 {
		return
	}
	stored := c.cfg.Spend.Write(c.settlement(outcome))
	if c.grant.Hold > 0 || outcome.Cost > 0 && c.job.Kept() {
		select {
		case <-stored:
		case <-time.After(time.Second):
		}
	}
}

func (c *call) settlement(outcome attempt.Outcome) spend.Entry {
	entry := spend.Entry{
		Kind: spend.Settle, Attempt: c.grant.Attempt, Model: c.grant.Model, At: c.cfg.Conn.Clock.Now(),
		Amount: outcome.Cost, Usage: outcome.Usage, Held: c.grant.Hold > 0,
	}
	if c.job != nil { // otherwise the hold names the owner
		entry.Owner = c.job.Owner
	}
	return entry
}

func (c *call) giveBack() attempt.Outcome {
	return c.unsent(attempt.Outcome{Verdict: attempt.Returned})
}

// unsent frees the money that was held for a call that never left.
func (c *call) unsent(outcome attempt.Outcome) attempt.Outcome {
	if c.grant.Hold > 0 {
		c.cfg.Spend.Write(c.settlement(outcome))
	}
	return outcome
}

func (c *call) observe(outcome attempt.Outcome, firstToken time.Duration) {
	m, model := c.cfg.Metrics, c.target.Model
	m.Attempts.WithLabelValues(model, string(outcome.Verdict)).Inc()
	m.ProviderDuration.WithLabelValues(model).Observe(outcome.Took.Seconds())
	m.Tokens.WithLabelValues(model, "input").Add(float64(outcome.Usage.Input))
	m.Tokens.WithLabelValues(model, "cached_input").Add(float64(outcome.Usage.Cached))
	m.Tokens.WithLabelValues(model, "output").Add(float64(outcome.Usage.Output))
	m.Cost.WithLabelValues(model).Add(outcome.Cost.USD())
	if c.grant.Number == 1 {
		m.QueueWait.WithLabelValues(model).Observe(c.grant.Waited.Seconds())
	}
	if c.grant.OtherModel {
		m.Fallbacks.WithLabelValues(model).Inc()
	}
	if c.job.Stream && firstToken > 0 {
		m.FirstToken.WithLabelValues(model).Observe(firstToken.Seconds())
	}
	if failure := outcome.Failure; failure != nil {
		// Not the provider's message: it may quote the prompt.
		c.cfg.Log.Debug("attempt failed", "job", c.grant.Job, "model", c.grant.Model, "outcome", outcome.Verdict, "status", failure.Status)
	}
}
