package ingress

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/sluice/sluice/ingress/internal/bucket"
	"github.com/sluice/sluice/ingress/internal/capacity"
	"github.com/sluice/sluice/ingress/internal/replies"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
)

// recordBytes is about what a job's record takes up in the store, besides its body.
const recordBytes = 512

// Admission is what Admit decided.
type Admission struct {
	// Job is the stored job. It is nil if the request was refused.
	Job *store.Record
	// Replayed says that Job was made by an earlier request with the same idempotency key.
	Replayed bool
	// RateLimit is the bucket that refused the request, or else its emptiest. It is nil if no bucket had a say.
	RateLimit *RateLimit

	// Answer stands in for Job where a caller who waits asks for a count of tokens that Sluice estimates itself.
	Answer []byte

	identity identity
	model    string // that it asked for, if that could be read
	// These two are set only if the job's reply comes to this request. Release gives them up.
	buffer      *replies.Buffer
	reservation *capacity.Reservation
}

// Admit makes a request into a stored job, or says why not. It is the only way into the queue, and needs no transport.
//
// The Admission's RateLimit holds for a refused request too. Unless the request is async, call
// [Ingress.Release] when the wait for the job is over.
func (in *Ingress) Admit(ctx context.Context, caller Caller, request Request) (Admission, *apierror.Problem) {
	var admission Admission
	problem := in.admit(ctx, caller, request, &admission)
	bulk := request.Background || admission.identity.inBackground(caller.Policy) || request.Async && request.Batch != ""
	in.countRequest(admission.identity.owner, bulk, problem)
	if problem != nil {
		return Admission{RateLimit: admission.RateLimit, identity: admission.identity, model: admission.model}, problem
	}
	return admission, nil
}

// Release frees what this process holds for a caller who waits on a job. It does not cancel the job.
func (in *Ingress) Release(admission Admission) {
	if admission.buffer != nil {
		in.capacity.Release(admission.reservation)
		in.router.Close(admission.Job.ID)
	}
}

// admit has the steps of Admit, and fills in the admission as it goes. Steps that cost nothing or can be
// undone come first: an admission token cannot be given back, so it is taken just before the job is stored.
func (in *Ingress) admit(ctx context.Context, caller Caller, request Request, a *Admission) *apierror.Problem {
	parsed, problem := dialect.Read(request.Endpoint, request.Body)
	a.identity = caller.identify(parsed.User)
	if problem != nil {
		return problem
	}
	if name := cmp.Or(parsed.Model, defaultModel(caller.Policy, request.Endpoint)); validModelName(name) {
		a.model = strings.Clone(name) // or it would keep the body in memory
	}
	if tier := a.identity.unknownTier; tier != "" {
		in.unknownTiers.Do(func() {
			in.cfg.Log.Warn("a caller names a tier that is not in the policy; it gets free's rate, and the budgets and cap of its key's tier",
				"key", a.identity.owner.Key, "tier", fmt.Sprintf("%.64s", tier))
		})
	}
	job, body, problem := newJob(caller, a.identity, request, parsed)
	if problem != nil {
		return problem
	}

	if problem := in.checkBlocks(job); problem != nil {
		return problem
	}

	if job.Digest != "" { // a repeat adds no job, so it needs neither capacity nor an admission token
		earlier, problem := in.fetch(ctx, job.ID)
		if problem == nil {
			return a.replay(job, earlier)
		}
		if problem.Code != apierror.JobNotFound {
			return problem
		}
	}

	if err := in.cfg.Conn.CheckDiskSpace(); err != nil {
		return in.storeUnavailable(err)
	}
	buckets, ask := bucketsOf(caller.Key, a.identity), bucket.Ask{MaxWait: a.identity.tier.Wait, Deferred: job.Background || request.Batch != ""}
	if job.BatchLine {
		ask.MaxWait = max(ask.MaxWait, lineTokenWait)
	}
	a.RateLimit, problem = in.peekAdmissionTokens(buckets, ask)
	if problem != nil {
		return problem
	}
	if !job.Kept() && countsByEstimate(caller.Policy, job) {
		a.Answer = dialect.EstimateCount(body)
		a.RateLimit, problem = in.takeAdmissionTokens(ctx, buckets, ask)
		return problem
	}
	if problem := in.bindToAccount(ctx, caller.Policy, job, parsed); problem != nil {
		return problem
	}
	reservation, problem := in.reserve(ctx, caller, job, int64(len(body)+recordBytes))
	if problem != nil {
		return problem
	}
	a.RateLimit, problem = in.takeAdmissionTokens(ctx, buckets, ask)
	if problem == nil {
		problem = in.checkBlocks(job) // again, since it may have waited for its token
	}
	if problem == nil {
		problem = in.enqueue(job, body, a)
	}
	if problem != nil || a.Replayed {
		in.capacity.Release(reservation)
		return problem
	}

	in.capacity.Stored(reservation, job.Seq)
	if a.buffer != nil {
		a.reservation = reservation
	}
	in.cfg.Metrics.Admissions.WithLabelValues(a.identity.tier.Name).Inc()
	return nil
}

// reserve finds the job a place within the queue's capacity. Old counts may
// include jobs that have finished since, so a refusal is checked against fresh ones.
func (in *Ingress) reserve(ctx context.Context, caller Caller, job *store.Record, bytes int64) (*capacity.Reservation, *apierror.Problem) {
	try := func() (*capacity.Reservation, *apierror.Problem) {
		if job.Kept() {
			if problem := in.capacity.CheckResults(caller.Policy, job.Key); problem != nil {
				return nil, problem
			}
		}
		return in.capacity.Reserve(caller.Policy, caller.Key, &job.Job, bytes)
	}
	reservation, problem := try()
	if problem == nil {
		return reservation, nil
	}
	in.monitor.refresh(ctx)
	return try()
}

// enqueue stores the job. If a repeat of the request got there first, the admission gets that one's job.
func (in *Ingress) enqueue(job *store.Record, body []byte, a *Admission) *apierror.Problem {
	// The buffer is opened first, because the reply can overtake the store's acknowledgement.
	var buffer *replies.Buffer
	if !job.Async {
		buffer = in.router.Open(job.ID, func(head work.AnswerHead) { in.abandon(job, head) })
	}
	if buffer != nil {
		job.ReplyTo = in.cfg.ID
	}
	if !job.Kept() {
		job.Holder = in.cfg.ID
	}

	job.Span = in.cfg.Tracer.Begin(job.Traced())

	ctx, cancel := in.storeContext(in.serving, len(body))
	defer cancel()
	earlier, err := in.cfg.Jobs.Put(ctx, job, body)
	if err == nil && earlier == nil {
		a.Job, a.buffer = job, buffer
		return nil
	}

	if buffer != nil {
		in.router.Close(job.ID)
	}
	if err == nil {
		return a.replay(job, earlier)
	}
	if job.Digest == "" && !broker.IsFull(err) {
		// A write that timed out may have succeeded, and then the job would run with nobody to want it.
		in.cancelLater(job.ID, store.ResultOf(notAccepted))
	}
	return in.storeUnavailable(err)
}

// replay gives a request the job that its idempotency key has made already, if the two requests are the same.
func (a *Admission) replay(job, earlier *store.Record) *apierror.Problem {
	if earlier.Digest != job.Digest || earlier.Endpoint != job.Endpoint {
		return apierror.Newf(apierror.IdempotencyConflict, "This Idempotency-Key was used for another request. Send the same body, or use a new key.")
	}
	if earlier.Deleted() {
		return apierror.Newf(apierror.IdempotencyConflict, "The result of this Idempotency-Key was deleted. Use a new key, or wait five minutes, to run the request again.")
	}
	a.Job, a.Replayed = earlier, true
	return nil
}
