package ingress

import (
	"context"
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/store"
)

const maxJobWait = 5 * time.Minute

type deletedObject struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Deleted bool   `json:"deleted"`
}

func (in *Ingress) getJob(ctx context.Context, x *exchange) *apierror.Problem {
	watch, stop := in.watchFinish(x.args.ID)
	defer stop()
	var wait time.Duration
	job, problem := in.findOwnJob(ctx, x)
	if problem == nil && x.args.Wait != "" {
		wait, problem = parseWait("wait", x.args.Wait)
	}
	if problem == nil && wait > 0 {
		// A drain answers at once: the caller will poll again, at another ingress.
		job, problem = in.await(ctx, watch, job, min(wait, maxJobWait), in.accepting.Done())
	}
	if problem != nil {
		return problem
	}
	return in.sendJob(ctx, x, http.StatusOK, job)
}

func (in *Ingress) cancelJob(ctx context.Context, x *exchange) *apierror.Problem {
	job, problem := in.findOwnJob(ctx, x)
	if problem != nil {
		return problem
	}
	storeCtx, cancel := in.storeContext(ctx, 0)
	defer cancel()
	costs := job.Result == nil && in.mayHaveCost(ctx, x.caller.Policy, job)
	if err := in.cancel(storeCtx, job, store.ResultOf(deleted)); err != nil {
		return in.storeUnavailable(err)
	}
	job, problem = in.fetch(ctx, job.ID) // it may have finished before it could be cancelled
	if problem != nil {
		return problem
	}
	if costs {
		job = in.awaitCost(ctx, job)
	}
	return in.sendJob(ctx, x, http.StatusOK, job)
}

// deleteResult is apart from cancelJob, because a cancellation that comes just too late must leave the result to be read.
func (in *Ingress) deleteResult(ctx context.Context, x *exchange) *apierror.Problem {
	job, problem := in.findOwnRecord(ctx, x)
	if problem != nil {
		return problem
	}
	if job.Result == nil {
		x.forbidRetry() // SDKs retry a 409
		return apierror.Newf(apierror.JobNotFinished, "The job has no result yet. Wait for it to finish, or cancel it first.")
	}
	storeCtx, cancel := in.storeContext(ctx, 0)
	defer cancel()
	if err := in.cfg.Jobs.DeleteResult(storeCtx, job); err != nil {
		return in.storeUnavailable(err)
	}
	return sendJSON(x, http.StatusOK, deletedObject{ID: job.ID, Object: "job", Deleted: true})
}

// findOwnJob finds the job that the caller names, unless its result was deleted.
func (in *Ingress) findOwnJob(ctx context.Context, x *exchange) (*store.Record, *apierror.Problem) {
	job, problem := in.findOwnRecord(ctx, x)
	if problem == nil && job.Deleted() {
		return nil, jobNotFound(job.ID)
	}
	return job, problem
}

// findOwnRecord reports another owner's job as not found, so that ids reveal nothing.
func (in *Ingress) findOwnRecord(ctx context.Context, x *exchange) (*store.Record, *apierror.Problem) {
	if !store.ValidID(x.args.ID) {
		return nil, jobNotFound(x.args.ID)
	}
	job, problem := in.fetch(ctx, x.args.ID)
	if problem == nil && (job.Owner != x.identity.owner || job.KeyGeneration != x.caller.KeyGeneration) {
		return nil, jobNotFound(x.args.ID)
	}
	return job, problem
}

func jobNotFound(id string) *apierror.Problem {
	return apierror.Newf(apierror.JobNotFound,
		"You have no job %.60q. Ask with the key and X-User-Id that made it; a result is kept only for keep_results, or until it is deleted.", id)
}
