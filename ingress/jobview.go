package ingress

import (
	"context"
	"encoding/json"
	"math"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
)

// jobView is a job as callers see it.
type jobView struct {
	ID         string      `json:"id"`
	Object     string      `json:"object"`
	Status     work.Status `json:"status"`
	Model      string      `json:"model"`
	User       string      `json:"user"`
	CreatedAt  int64       `json:"created_at"`
	Position   int         `json:"position,omitempty"`
	ETA        *float64    `json:"eta_seconds,omitempty"`
	WaitingFor status.Wait `json:"waiting_for,omitempty"`
	Cost       *float64    `json:"cost_usd,omitempty"`
	LeftOut    []string    `json:"left_out,omitempty"`
	Result     *resultView `json:"result,omitempty"`

	Priority       string `json:"priority,omitempty"`
	Deadline       int64  `json:"deadline,omitempty"`
	ExpectedFinish int64  `json:"expected_finish,omitempty"`
	DeadlineAtRisk bool   `json:"deadline_at_risk,omitempty"`
}

type resultView struct {
	Status int             `json:"status"`
	Body   json.RawMessage `json:"body"`
}

func (in *Ingress) sendJob(ctx context.Context, x *exchange, status int, job *store.Record) *apierror.Problem {
	if job.Deleted() { // while the caller waited
		return jobNotFound(job.ID)
	}
	view, problem := in.view(ctx, x, job)
	if problem != nil {
		return problem
	}
	x.transport.header().Set("Sluice-Job-Id", job.ID)
	x.setRequestID(job.RequestID())
	return sendJSON(x, status, view)
}

func (in *Ingress) view(ctx context.Context, x *exchange, job *store.Record) (jobView, *apierror.Problem) {
	view := jobView{ID: job.ID, Object: "job", Model: job.Model, User: job.User, CreatedAt: job.Created.Unix()}
	if job.Background {
		view.Priority = "background"
	}
	if job.FinishWithin > 0 {
		view.Deadline = job.Created.Add(job.FinishWithin).Round(time.Second).Unix()
	}
	result := job.Result
	if result == nil {
		progress := in.progress(ctx, job.ID)
		view.Status, view.Position, view.WaitingFor = progress.Status, progress.Position, progress.WaitingFor
		if progress.Status == work.Queued && progress.ETA >= 0 {
			view.ETA = new(math.Ceil(progress.ETA.Seconds()))
		}
		if outlook := progress.Outlook; outlook != nil {
			view.DeadlineAtRisk = outlook.AtRisk
			if outlook.FinishIn >= 0 {
				view.ExpectedFinish = in.cfg.Conn.Clock.Now().Add(outlook.FinishIn).Round(time.Second).Unix()
			}
		}
		return view, nil
	}
	view.Status, view.Model, view.Cost = result.JobStatus, result.ModelOr(job.Model), new(result.Cost.USD())
	if result.LeftOut != "" {
		view.LeftOut = strings.Split(result.LeftOut, ", ")
	}
	if result.Problem != nil {
		view.Result = &resultView{result.Problem.HTTPStatus(), dialect.ForCaller(job.Endpoint).ErrorBody(result.Problem)}
		return view, nil //nolint:nilerr // the job's failure is this answer's content
	}
	view.Result = &resultView{Status: result.Status}
	if !result.HasAnswer {
		return view, nil
	}
	body, problem := in.storedAnswer(ctx, x, job)
	view.Result.Body = body
	if !json.Valid(body) { // a stream's events, or a proxy's page
		view.Result.Body, _ = json.Marshal(string(body)) // a string always encodes
	}
	return view, problem
}

// progress asks the dispatcher how far an unfinished job has come. One that no dispatcher has seen yet is at the back of the queue.
func (in *Ingress) progress(ctx context.Context, id string) status.JobProgress {
	unseen := status.JobProgress{Status: work.Queued, Position: max(1, in.capacity.Jobs()), ETA: -1, WaitingFor: status.WaitDispatcher}
	if in.monitor.lostDispatcher() {
		return unseen
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	progress, err := bus.AskJobProgress.Ask(ctx, in.cfg.Conn.Bus, id)
	if err == nil && progress.Status != "" {
		return progress
	}
	if err == nil || in.monitor.hasDispatcher() {
		unseen.WaitingFor = ""
	}
	return unseen
}
