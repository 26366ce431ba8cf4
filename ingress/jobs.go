package ingress

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
)

const (
	longestJobWait = 5 * time.Minute
	usualPage      = 100
	largestPage    = 1000
	// pageBytes ends a page early. It still has at least one job, however large.
	pageBytes = 8 << 20
)

// jobView is a job as callers see it.
type jobView struct {
	ID        string      `json:"id"`
	Object    string      `json:"object"`
	Status    work.Status `json:"status"`
	Model     string      `json:"model"`
	CreatedAt int64       `json:"created_at"`
	Position  int         `json:"position,omitempty"`
	ETA       *float64    `json:"eta_seconds,omitempty"`
	Cost      *float64    `json:"cost_usd,omitempty"`
	Result    *resultView `json:"result,omitempty"`
}

type resultView struct {
	Status int             `json:"status"`
	Body   json.RawMessage `json:"body"`
}

type jobPage struct {
	Object  string    `json:"object"`
	Data    []jobView `json:"data"`
	Next    string    `json:"next"`
	HasMore bool      `json:"has_more"`
}

// accept answers an async request.
func (in *Ingress) accept(ctx context.Context, x *exchange, job *store.Record) *apierror.Problem {
	location := "/v1/jobs/" + job.ID
	if x.namedInBody { // a GET has no body to name the user in
		location += "?user=" + url.QueryEscape(job.User)
	}
	x.header().Set("Location", location)
	x.header().Set("Preference-Applied", "respond-async")
	return in.sendJob(ctx, x, http.StatusAccepted, job)
}

func (in *Ingress) getJob(ctx context.Context, x *exchange) *apierror.Problem {
	var wait time.Duration
	job, problem := in.ownJob(ctx, x)
	if problem == nil && x.args.Wait != "" {
		wait, problem = parseWait("wait", x.args.Wait)
	}
	if problem == nil && wait > 0 {
		until := time.Now().Add(min(wait, longestJobWait))
		job, problem = in.await(ctx, job, func() time.Duration {
			if in.draining.Load() { // the caller polls again, elsewhere
				return 0
			}
			return time.Until(until)
		})
	}
	if problem != nil {
		return problem
	}
	return in.sendJob(ctx, x, http.StatusOK, job)
}

func (in *Ingress) cancelJob(ctx context.Context, x *exchange) *apierror.Problem {
	job, problem := in.ownJob(ctx, x)
	if problem != nil {
		return problem
	}
	storeCtx, cancel := in.storeContext(ctx, 0)
	defer cancel()
	if err := in.cancel(storeCtx, job, store.ResultOf(deleted)); err != nil {
		return in.storeDown(err)
	}
	if job, problem = in.fetch(ctx, job.ID); problem != nil { // it may have finished first
		return problem
	}
	return in.sendJob(ctx, x, http.StatusOK, job)
}

func (in *Ingress) listJobs(ctx context.Context, x *exchange) *apierror.Problem {
	cursor, err := strconv.ParseUint("0"+x.args.After, 10, 63)
	if err != nil {
		return apierror.Newf(apierror.InvalidRequest, `after must be the "next" of an earlier page, not %.40q.`, x.args.After)
	}
	limit := min(x.args.Limit, largestPage)
	if limit <= 0 {
		limit = usualPage
	}
	storeCtx, cancel := in.storeContext(ctx, pageBytes)
	defer cancel()
	page := jobPage{Object: "list", Data: []jobView{}}
	for size := int64(0); ; {
		job, next, err := in.cfg.Jobs.NextFinished(storeCtx, x.owner, cursor)
		if err != nil {
			return in.storeDown(err)
		}
		if page.HasMore = job != nil && (len(page.Data) == limit || size >= pageBytes); !page.HasMore {
			cursor = next
		}
		if job == nil || page.HasMore {
			page.Next = strconv.FormatUint(cursor, 10)
			return sendJSON(x, http.StatusOK, page)
		}
		view, problem := in.view(ctx, x, job)
		if problem != nil {
			return problem
		}
		page.Data, size = append(page.Data, view), size+job.BodySize()
	}
}

// ownJob finds the job that the caller names. Another's is as good as not there.
func (in *Ingress) ownJob(ctx context.Context, x *exchange) (*store.Record, *apierror.Problem) {
	if !store.ValidID(x.args.ID) {
		return nil, jobNotFound(x.args.ID)
	}
	job, problem := in.fetch(ctx, x.args.ID)
	if problem == nil && job.Owner != x.owner {
		return nil, jobNotFound(x.args.ID)
	}
	return job, problem
}

func jobNotFound(id string) *apierror.Problem {
	return apierror.Newf(apierror.JobNotFound,
		"You have no job %.60q. Ask with the key and X-User-Id that made it; a result is kept only for keep_results.", id)
}

func (in *Ingress) fetch(ctx context.Context, id string) (*store.Record, *apierror.Problem) {
	storeCtx, cancel := in.storeContext(ctx, 0)
	defer cancel()
	job, err := in.cfg.Jobs.Get(storeCtx, id)
	return job, in.readProblem(ctx, id, err)
}

func (in *Ingress) storedAnswer(ctx context.Context, x *exchange, job *store.Record) ([]byte, *apierror.Problem) {
	release, problem := in.answerMemory.of(x.owner.Key).take(ctx, job.BodySize(), memoryPatience)
	if problem != nil {
		return nil, problem
	}
	x.releases = append(x.releases, release)
	storeCtx, cancel := in.storeContext(ctx, int(job.BodySize()))
	defer cancel()
	body, err := in.cfg.Jobs.Body(storeCtx, job)
	return body, in.readProblem(ctx, job.ID, err)
}

func (in *Ingress) readProblem(ctx context.Context, id string, err error) *apierror.Problem {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, store.ErrNotFound):
		return jobNotFound(id)
	case ctx.Err() != nil:
		return gone(ctx)
	default:
		return in.storeDown(err)
	}
}

func (in *Ingress) sendJob(ctx context.Context, x *exchange, status int, job *store.Record) *apierror.Problem {
	view, problem := in.view(ctx, x, job)
	if problem != nil {
		return problem
	}
	x.header().Set("Sluice-Job-Id", job.ID)
	return sendJSON(x, status, view)
}

func (in *Ingress) view(ctx context.Context, x *exchange, job *store.Record) (jobView, *apierror.Problem) {
	view := jobView{ID: job.ID, Object: "job", Model: job.Model, CreatedAt: job.Created.Unix()}
	end := job.Result
	if end == nil {
		place := in.place(ctx, job.ID)
		if view.Status, view.Position = place.Status, place.Position; place.Status == work.Queued && place.ETA >= 0 {
			view.ETA = new(math.Ceil(place.ETA.Seconds()))
		}
		return view, nil
	}
	view.Status, view.Model, view.Cost = end.JobStatus, end.ModelOr(job.Model), new(end.Cost.USD())
	if end.Problem != nil {
		view.Result = &resultView{end.Problem.HTTPStatus(), dialect.ForCaller(job.Endpoint).ErrorBody(end.Problem)}
		return view, nil //nolint:nilerr // the job's failure is this answer's content
	}
	view.Result = &resultView{Status: end.Status}
	if !end.HasAnswer {
		return view, nil
	}
	body, problem := in.storedAnswer(ctx, x, job)
	if view.Result.Body = body; !json.Valid(body) { // a stream's events, or a proxy's page
		view.Result.Body, _ = json.Marshal(string(body)) // a string always encodes
	}
	return view, problem
}

// place asks where a job stands. One that no dispatcher has seen yet is at the back.
func (in *Ingress) place(ctx context.Context, id string) status.JobProgress {
	if in.room.hasDispatcher() {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		if place, err := bus.AskJobProgress.Ask(ctx, in.cfg.Conn.Bus, id); err == nil && place.Status != "" {
			return place
		}
	}
	return status.JobProgress{Status: work.Queued, Position: max(1, in.room.Jobs()), ETA: -1}
}
