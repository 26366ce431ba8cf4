package ingress

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/store"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
	// maxPageBytes ends a page early. It still has at least one job, however large.
	maxPageBytes = 8 << 20
)

type jobPage struct {
	Object  string    `json:"object"`
	Data    []jobView `json:"data"`
	Next    string    `json:"next"`
	HasMore bool      `json:"has_more"`
}

// pageRequest is a request for a page of jobs, checked.
type pageRequest struct {
	queued   bool // the jobs that have not finished, and not those that have
	allUsers bool // of a key that names its users
	after    uint64
	limit    int
	wait     time.Duration
}

func parsePageRequest(x *exchange) (r pageRequest, problem *apierror.Problem) {
	args, key := x.args, x.caller.Key
	after, err := strconv.ParseUint("0"+args.After, 10, 63)
	switch {
	case err != nil:
		problem = apierror.Newf(apierror.InvalidRequest, `after must be the "next" of an earlier page, not %.40q.`, args.After)
	case args.Status != "" && args.Status != "finished" && args.Status != "queued":
		problem = apierror.Newf(apierror.InvalidRequest, "status must be finished or queued, not %.40q.", args.Status)
	case args.Users != "" && args.Users != "all":
		problem = apierror.Newf(apierror.InvalidRequest, "users must be all, not %.40q. To list one user's jobs, give user.", args.Users)
	case args.Users != "" && key == nil: // where anyone may call, a user's id is all that keeps its jobs private
		problem = apierror.Newf(apierror.InvalidRequest, "users=all lists the jobs of a key, and this Sluice has no keys. Name one user, or ask the operator for a key.")
	case args.Wait != "" && args.Status == "queued":
		problem = apierror.Newf(apierror.InvalidRequest, "wait is for finished jobs. Leave it out to list the queued ones.")
	case args.Wait != "":
		r.wait, problem = parseWait("wait", args.Wait)
	}
	r.queued, r.allUsers = args.Status == "queued", args.Users != "" && key != nil && key.NamesUsers
	r.after, r.limit, r.wait = after, min(args.Limit, maxPageSize), min(r.wait, maxJobWait)
	if r.limit <= 0 {
		r.limit = defaultPageSize
	}
	return r, problem
}

func (in *Ingress) listJobs(ctx context.Context, x *exchange) *apierror.Problem {
	r, problem := parsePageRequest(x)
	if problem != nil {
		return problem
	}
	read := in.awaitFinished
	if r.queued {
		read = in.readQueued
	}
	page := jobPage{Object: "list", Data: []jobView{}}
	next, problem := read(ctx, x, r, &page)
	if problem != nil {
		return problem
	}
	page.Next = strconv.FormatUint(next, 10)
	return sendJSON(x, http.StatusOK, page)
}

// awaitFinished fills a page as soon as there is a job for it, and leaves it empty once the wait is over.
func (in *Ingress) awaitFinished(ctx context.Context, x *exchange, r pageRequest, page *jobPage) (next uint64, problem *apierror.Problem) {
	list := store.OwnerList(x.identity.owner, x.caller.KeyGeneration)
	if r.allUsers {
		list = store.KeyList(x.identity.owner.Key, x.caller.KeyGeneration)
	}
	watch, stop := in.watchFinish(string(list))
	defer stop()
	for timeUp := time.After(r.wait); ; {
		r.after, problem = in.readFinished(ctx, x, list, r, page)
		if problem != nil || len(page.Data) > 0 || r.wait == 0 {
			return r.after, problem
		}
		// A drain answers at once: the caller will ask again, at another ingress.
		due, problem := watch.next(ctx, timeUp, in.accepting.Done())
		if !due {
			return r.after, problem
		}
		// The key may have been revoked meanwhile, and must not learn of the jobs that finished since.
		if _, problem := authenticate(in.cfg.Control.State(), x.requestHeader, x.transport); problem != nil {
			return 0, problem
		}
	}
}

func (in *Ingress) readFinished(ctx context.Context, x *exchange, list store.List, r pageRequest, page *jobPage) (cursor uint64, _ *apierror.Problem) {
	storeCtx, cancel := in.storeContext(ctx, maxPageBytes)
	defer cancel()
	cursor = r.after
	for size := int64(0); ; {
		job, next, err := in.cfg.Jobs.NextFinished(storeCtx, list, cursor)
		if err != nil {
			return 0, in.storeUnavailable(err)
		}
		if job == nil {
			return next, nil
		}
		if len(page.Data) == r.limit || size >= maxPageBytes {
			page.HasMore = true
			return cursor, nil
		}
		view, problem := in.view(ctx, x, job)
		switch {
		case problem == nil:
			page.Data, size = append(page.Data, view), size+job.BodySize()
		case problem.Code != apierror.JobNotFound: // which means that it has just been deleted
			return 0, problem
		}
		cursor = next
	}
}

// readQueued fills a page with unfinished async jobs. The store has no index of them, so the dispatcher names them.
func (in *Ingress) readQueued(ctx context.Context, x *exchange, r pageRequest, page *jobPage) (cursor uint64, _ *apierror.Problem) {
	ctx, cancel := in.storeContext(ctx, 0)
	defer cancel()
	size, err := in.cfg.Jobs.Size(ctx)
	if err != nil {
		return 0, in.storeUnavailable(err)
	}
	query := status.UnfinishedQuery{Owner: x.identity.owner, Generation: x.caller.KeyGeneration, AllUsers: r.allUsers, After: r.after}
	for page.HasMore = true; page.HasMore && len(page.Data) < r.limit; {
		query.Limit = r.limit - len(page.Data)
		found, problem := in.askUnfinished(ctx, query, size.LastSeq)
		if problem != nil {
			return 0, problem
		}
		query.After, page.HasMore = found.Next, found.HasMore
		for _, id := range found.Jobs {
			job, problem := in.fetch(ctx, id)
			if problem != nil && problem.Code != apierror.JobNotFound {
				return 0, problem
			}
			if problem == nil && job.Result == nil {
				view, _ := in.view(ctx, x, job) // only a stored answer can fail to be read
				page.Data = append(page.Data, view)
			}
		}
	}
	return query.After, nil
}

// askUnfinished asks a dispatcher that has read the job stream up to a sequence, so that a job is listed as soon as it has its 202.
func (in *Ingress) askUnfinished(ctx context.Context, query status.UnfinishedQuery, through uint64) (status.Unfinished, *apierror.Problem) {
	for began := time.Now(); ; {
		askCtx, cancel := context.WithTimeout(ctx, askTimeout)
		found, err := bus.AskUnfinished.Ask(askCtx, in.cfg.Conn.Bus, query)
		cancel()
		// The stream's last records may have expired unseen, so the wait for them is short.
		if err == nil && (found.Seq >= through || time.Since(began) > askTimeout) {
			return found, nil
		}
		if !broker.Sleep(ctx, 20*time.Millisecond) {
			return found, apierror.Newf(apierror.StoreUnavailable, "No dispatcher answers, and only one can list the queued jobs. Try again.").After(time.Second)
		}
	}
}
