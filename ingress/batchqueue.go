package ingress

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
)

// lineTokenWait lets a batch's line wait for its admission token, where a caller would be refused and come back.
const lineTokenWait = 2 * time.Second

// batchQueue is the ingress as a running batch sees it: a caller whose lines are admitted like any async job.
type batchQueue struct{ in *Ingress }

// callerOf returns the batch's maker under the policy now in force.
func (q batchQueue) callerOf(b *batch.Batch) (Caller, *apierror.Problem) {
	state := q.in.cfg.Control.State()
	caller := Caller{Policy: state.Policy, Key: state.Policy.Keys[b.Key], KeyGeneration: b.Generation, User: b.User, Tier: b.Tier}
	switch {
	case caller.Key == nil && (b.Key != "" || !state.Keyless), state.Generations[b.Key] != b.Generation:
		return caller, apierror.Newf(apierror.InvalidAPIKey, "The key that made the batch is not in the policy.")
	case caller.Key != nil && caller.Key.Expired(time.Now()):
		return caller, apierror.Newf(apierror.InvalidAPIKey, "The key that made the batch has expired.")
	}
	return caller, nil
}

func (q batchQueue) requestOf(b *batch.Batch, body []byte) Request {
	return Request{
		Endpoint: b.Endpoint, Body: body, Async: true, Forward: b.Forward, MaxWait: new(b.Expires.Sub(q.in.cfg.Conn.Clock.Now())),
		Background: true, Batch: b.ID, Deadline: b.Deadline,
	}
}

func (q batchQueue) Check(b *batch.Batch, body []byte) (model string, problem *apierror.Problem) {
	caller, problem := q.callerOf(b)
	if problem != nil {
		return "", nil //nolint:nilerr // the key may come back, so the batch waits for it when its lines are sent
	}
	if limit := caller.Policy.Queue.MaxBody; int64(len(body)) > limit {
		return "", tooLarge(limit)
	}
	parsed, problem := dialect.Read(b.Endpoint, body)
	if problem != nil {
		return "", problem
	}
	job, _, problem := newJob(caller, caller.identify(parsed.User), q.requestOf(b, body), parsed)
	if problem != nil {
		return "", problem
	}
	return job.Model, nil
}

func (q batchQueue) Admit(ctx context.Context, b *batch.Batch, job string, body []byte, remaining int) (*store.Record, *apierror.Problem) {
	caller, problem := q.callerOf(b)
	if problem != nil {
		return nil, problem
	}
	request := q.requestOf(b, body)
	request.lineJob, request.Remaining = job, remaining
	var admission Admission
	problem = q.in.admit(ctx, caller, request, &admission)
	if problem == nil && !admission.Replayed { // a line that has to wait is no caller who was refused
		q.in.countRequest(admission.identity.owner, true, nil)
	}
	return admission.Job, problem
}

func (q batchQueue) Queued(ctx context.Context, job string) bool {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	progress, err := bus.AskJobProgress.Ask(ctx, q.in.cfg.Conn.Bus, job)
	return err == nil && progress.Status == work.Queued
}

func (q batchQueue) ReserveAnswer(ctx context.Context, key string, bytes int64) (release func(), problem *apierror.Problem) {
	return q.in.answerMemory.of(key).take(ctx, bytes, memoryTimeout)
}

func (q batchQueue) ReserveRun(key string, bytes int64) (release func()) {
	return q.in.batchMemory.of(key).takeIfFree(bytes)
}

func (q batchQueue) Revoked(owner batch.Owner) bool {
	return owner.Generation < q.in.cfg.Control.State().Generations[owner.Key]
}
