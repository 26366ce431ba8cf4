package client

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// Status is how far a job has come.
type Status string

// The statuses.
const (
	Queued    Status = "queued"
	Running   Status = "running"
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
	Expired   Status = "expired"
)

// Job is a stored request and, once it has ended, its result.
type Job struct {
	ID         string  `json:"id"`
	Status     Status  `json:"status"`
	Model      string  `json:"model"`
	CreatedAt  int64   `json:"created_at"`            // Unix seconds
	Position   int     `json:"position,omitempty"`    // while queued
	ETASeconds float64 `json:"eta_seconds,omitempty"` // while queued
	CostUSD    float64 `json:"cost_usd"`              // once it has ended
	Result     *Result `json:"result,omitempty"`

	User string `json:"user,omitempty"` // give it to [WithUser] to ask about a job from a list of all users
	// WaitingFor says what keeps a queued job from leaving: pace, throttled, backoff, model_down,
	// pause, budget, policy, workers or dispatcher. It is empty if that is not known yet.
	WaitingFor string `json:"waiting_for,omitempty"`

	// These are set on a background job that has not ended. The times are Unix seconds, and 0 if there is none.
	Priority       string `json:"priority,omitempty"`
	Deadline       int64  `json:"deadline,omitempty"`
	ExpectedFinish int64  `json:"expected_finish,omitempty"`  // of its whole batch, if it names one
	DeadlineAtRisk bool   `json:"deadline_at_risk,omitempty"` // it is expected to be late
}

// Done reports whether the job has ended, well or not.
func (j *Job) Done() bool { return j.Status != Queued && j.Status != Running }

// Result is the status and body that the call would have been answered with.
type Result struct {
	Status int             `json:"status"`
	Body   json.RawMessage `json:"body"`
}

// Page is a part of a list of async jobs.
type Page struct {
	Jobs    []Job  `json:"data"`
	Next    string `json:"next"` // the cursor for the jobs after these
	HasMore bool   `json:"has_more"`
}

type jobQuery struct {
	ID     string `json:"id,omitempty"`
	Wait   string `json:"wait,omitempty"`
	After  string `json:"after,omitempty"`
	Limit  int    `json:"limit,omitempty"`
	Users  string `json:"users,omitempty"`
	Status string `json:"status,omitempty"`
}

// Submit stores a request as an async job and returns at once. With
// [WithIdempotencyKey] it is safe to repeat when the outcome is unknown.
func (c *Client) Submit(ctx context.Context, endpoint Endpoint, body []byte, options ...Option) (*Job, error) {
	options = append(slices.Clip(options), WithHeader("Prefer", "respond-async"))
	return requestJSON[Job](ctx, c, string(endpoint), body, options)
}

// Job returns a job as soon as it has ended, or as it stands after wait, which may be 0.
// A job that failed is not an error: see its Status and Result.
func (c *Client) Job(ctx context.Context, id string, wait time.Duration, options ...Option) (*Job, error) {
	query := jobQuery{ID: id}
	if wait > 0 {
		query.Wait = wait.String()
	}
	return requestJSON[Job](ctx, c, "jobs.get", query.encode(), options)
}

// Cancel ends a queued or running job and returns it. A job that has already ended keeps its result.
func (c *Client) Cancel(ctx context.Context, id string, options ...Option) (*Job, error) {
	return requestJSON[Job](ctx, c, "jobs.cancel", jobQuery{ID: id}.encode(), options)
}

// DeleteResult frees the room that an ended job takes up, after which the job is not found.
// A job that has not ended is left alone, and gives an error with the code job_not_finished.
func (c *Client) DeleteResult(ctx context.Context, id string, options ...Option) error {
	_, err := c.request(ctx, "jobs.delete", jobQuery{ID: id}.encode(), options)
	return err
}

// List returns the page of the user's finished jobs after a cursor, which is empty for the first. A limit of 0 leaves the page's size to Sluice.
func (c *Client) List(ctx context.Context, after string, limit int, options ...Option) (*Page, error) {
	return requestJSON[Page](ctx, c, "jobs.list", jobQuery{After: after, Limit: limit}.encode(), options)
}

func (q jobQuery) encode() []byte {
	body, _ := json.Marshal(q) // strings and numbers always encode
	return body
}

func requestJSON[T Job | Page](ctx context.Context, c *Client, subject string, body []byte, options []Option) (*T, error) {
	reply, err := c.request(ctx, subject, body, options)
	if err != nil {
		return nil, err
	}
	value := new(T)
	if err := json.Unmarshal(reply.Data, value); err != nil {
		return nil, fmt.Errorf("sluice: cannot read the reply on %s%s: %w", subjectPrefix, subject, err)
	}
	return value, nil
}
