package ingress

import (
	"context"
	"time"

	"github.com/sluice/sluice/ingress/internal/bounds"
	"github.com/sluice/sluice/ingress/internal/mailbox"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
)

const (
	// storePatience outlasts the election of a stream's leader, and reconnectPatience a move to another node.
	storePatience     = 12 * time.Second
	reconnectPatience = 2 * time.Second
	// recordBytes is about what a record takes up besides its body.
	recordBytes = 512
)

// admission is a stored job, and what this process holds for it.
type admission struct {
	job  *store.Record
	seat *bounds.Seat // nil if the job is an earlier request's
	box  *mailbox.Box // nil unless the job's replies come to this request
}

// submit admits a request, and answers with the job or its result.
func (in *Ingress) submit(ctx context.Context, x *exchange) *apierror.Problem {
	raw, release, problem := x.readBody(ctx, x.policy.Queue.MaxBody, in.requestMemory.of(x.owner.Key))
	if problem != nil {
		return problem
	}
	job, body, problem := x.newJob(raw)
	var admitted admission
	if problem == nil {
		admitted, problem = in.admit(ctx, x, job, body)
	}
	release()
	if problem != nil {
		return problem
	}
	x.admitted = true
	in.traffic.count(x.owner, false)
	x.header().Set("Sluice-Job-Id", job.ID)
	if admitted.job != job {
		x.header().Set("Idempotent-Replayed", "true")
	}
	switch {
	case job.Async:
		return in.accept(ctx, x, admitted.job)
	case admitted.box == nil:
		return in.join(ctx, x, admitted.job, job.MaxWait)
	default:
		defer in.office.Close(job.ID)
		defer in.room.Leave(admitted.seat)
		return in.relay(ctx, x, job, admitted.box)
	}
}

func (in *Ingress) admit(ctx context.Context, x *exchange, job *store.Record, body []byte) (admission, *apierror.Problem) {
	if job.Digest != "" { // a repeat needs neither room nor a token
		earlier, problem := in.fetch(ctx, job.ID)
		if problem == nil {
			return admission{job: earlier}, checkRepeat(job, earlier)
		}
		if problem.Code != apierror.JobNotFound {
			return admission{}, problem
		}
	}
	if err := in.cfg.Conn.CheckDiskSpace(); err != nil {
		return admission{}, in.storeDown(err)
	}
	if problem := in.peekTokens(x); problem != nil {
		return admission{}, problem
	}
	seat, problem := in.room.reserve(ctx, x, len(body)+recordBytes)
	if problem != nil {
		return admission{}, problem
	}
	admitted := admission{job: job, seat: seat}
	if problem = in.takeTokens(ctx, x); problem == nil {
		problem = in.enqueue(&admitted, body)
	}
	if problem != nil || admitted.job != job {
		in.room.Leave(seat)
		return admission{job: admitted.job}, problem
	}
	in.room.Stored(seat, job.Seq)
	in.cfg.Metrics.Admissions.WithLabelValues(job.Tier).Inc()
	return admitted, nil
}

// enqueue stores the job. If a repeat got there first, the admission is left with that one's record.
func (in *Ingress) enqueue(a *admission, body []byte) *apierror.Problem {
	job := a.job
	if !job.Async {
		// The box is there before the job, whose answer can overtake the store's acknowledgement.
		if a.box = in.office.Open(job.ID, func(head work.AnswerHead) { in.abandon(job, head) }); a.box != nil {
			job.ReplyTo = in.cfg.ID
		}
	}
	if !job.Kept() {
		job.Holder = in.cfg.ID
	}
	ctx, cancel := in.storeContext(in.callers, len(body))
	defer cancel()
	earlier, err := in.cfg.Jobs.Put(ctx, job, body)
	if (err != nil || earlier != nil) && a.box != nil {
		in.office.Close(job.ID)
	}
	switch {
	case err != nil:
		if job.Digest == "" && !broker.IsFull(err) {
			in.cancelLater(job.ID, store.ResultOf(notAccepted)) // it may be stored after all, with nobody to want it
		}
		return in.storeDown(err)
	case earlier != nil:
		a.job = earlier
		return checkRepeat(job, earlier)
	}
	return nil
}

func checkRepeat(job, earlier *store.Record) *apierror.Problem {
	if earlier.Digest == job.Digest && earlier.Endpoint == job.Endpoint {
		return nil
	}
	return apierror.Newf(apierror.IdempotencyConflict, "This Idempotency-Key was used for another request. Send the same body, or use a new key.")
}

// storeContext bounds a wait for the store: briefly if NATS is out of reach, and with more time for a large body.
func (in *Ingress) storeContext(ctx context.Context, bytes int) (context.Context, context.CancelFunc) {
	if !in.cfg.Conn.NATS.IsConnected() {
		return context.WithTimeout(ctx, reconnectPatience)
	}
	return context.WithTimeout(ctx, storePatience+time.Duration(bytes>>20)*time.Second)
}

func (in *Ingress) storeDown(err error) *apierror.Problem {
	in.storeErrors.Do(func() { in.cfg.Log.Error("the store is unavailable", "error", err) })
	cause := "cannot be reached"
	if broker.IsFull(err) {
		cause = "has no room left on its disk"
	}
	return apierror.Newf(apierror.StoreUnavailable, "Sluice's store (NATS JetStream) %s. Try again shortly.", cause).After(2 * time.Second)
}
