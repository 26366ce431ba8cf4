package admin

import (
	"time"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/requestlog"
	"github.com/sluice/sluice/internal/work"
)

// Request is what became of one request, or of several refusals that were merged.
type Request struct {
	ID         string        `json:"id"`
	Status     work.Status   `json:"status"`
	HTTPStatus int           `json:"http_status,omitempty"`
	Code       apierror.Code `json:"code,omitempty"`
	Cause      string        `json:"cause,omitempty"`
	Count      int           `json:"count"`

	Key        string       `json:"key,omitempty"`
	User       string       `json:"user,omitempty"`
	Tier       string       `json:"tier,omitempty"`
	Endpoint   api.Endpoint `json:"endpoint,omitempty"`
	Model      string       `json:"model,omitempty"` // as asked for
	Async      bool         `json:"async,omitempty"`
	Stream     bool         `json:"stream,omitempty"`
	Background bool         `json:"background,omitempty"`
	TraceID    string       `json:"trace_id,omitempty"`

	CreatedAt   time.Time `json:"created_at"`
	EndedAt     time.Time `json:"ended_at,omitzero"`
	Seconds     float64   `json:"seconds"`
	WaitSeconds float64   `json:"wait_seconds"`
	WaitedFor   []string  `json:"waited_for"`
	Usage       Tokens    `json:"usage"`
	CostUSD     float64   `json:"cost_usd"`

	Attempts        []Attempt `json:"attempts"`
	AttemptsOmitted int       `json:"attempts_omitted,omitempty"` // after the first
	LastWait        *Wait     `json:"last_wait,omitempty"`        // one that no attempt has followed
}

// Attempt is one call to a provider, with the wait before it.
type Attempt struct {
	Model             string          `json:"model"`
	Provider          string          `json:"provider"`
	Status            int             `json:"status"` // the provider's; 0 if it gave none
	Verdict           attempt.Verdict `json:"verdict"`
	ProviderRequestID string          `json:"provider_request_id,omitempty"`
	Error             string          `json:"error,omitempty"`
	StartedAt         time.Time       `json:"started_at"`
	Seconds           float64         `json:"seconds"`
	FirstTokenSeconds float64         `json:"first_token_seconds,omitempty"`
	WaitSeconds       float64         `json:"wait_seconds"`
	WaitedFor         []string        `json:"waited_for"`
	Usage             Tokens          `json:"usage"`
	CostUSD           float64         `json:"cost_usd"`
}

// Wait is one stay in the queue.
type Wait struct {
	Seconds   float64  `json:"seconds"`
	WaitedFor []string `json:"waited_for"`
}

// Tokens is what a request or an attempt used.
type Tokens struct {
	Input      int64 `json:"input_tokens"`
	Cached     int64 `json:"cached_tokens"`
	CacheWrite int64 `json:"cache_write_tokens"`
	Output     int64 `json:"output_tokens"`
	Reasoning  int64 `json:"reasoning_tokens"`
	Estimated  bool  `json:"estimated"`
}

func showRequest(r *requestlog.Request) Request {
	shown := Request{
		ID: r.ID, Status: r.Status, HTTPStatus: r.HTTPStatus, Code: r.Code, Cause: r.Cause, Count: max(1, r.Count),
		Key: r.Key, User: r.User, Tier: r.Tier, Endpoint: r.Endpoint, Model: r.Model, Async: r.Async, Stream: r.Stream, Background: r.Background,
		TraceID: r.TraceID, CreatedAt: r.Created.UTC(), Seconds: inSeconds(r.At.Sub(r.Created)),
		WaitSeconds: inSeconds(r.AllWaits.Took), WaitedFor: r.AllWaits.For.Names(), Usage: Tokens(r.Usage), CostUSD: max(r.Cost, r.Spent).USD(),
		Attempts: []Attempt{}, AttemptsOmitted: r.Omitted,
	}
	if r.Status != work.Queued && r.Status != work.Running {
		shown.EndedAt = r.At.UTC()
	}
	if r.LastWait.Took > 0 {
		shown.LastWait = &Wait{inSeconds(r.LastWait.Took), r.LastWait.For.Names()}
	}
	for _, step := range r.Steps {
		a := step.Attempt
		shown.Attempts = append(shown.Attempts, Attempt{
			Model: a.Model, Provider: a.Provider, Status: a.Status, Verdict: a.Verdict, ProviderRequestID: a.RequestID, Error: a.Error,
			StartedAt: a.Started.UTC(), Seconds: inSeconds(a.Took), FirstTokenSeconds: inSeconds(a.FirstToken),
			WaitSeconds: inSeconds(step.Waited), WaitedFor: step.WaitedFor.Names(), Usage: Tokens(a.Usage), CostUSD: a.Cost.USD(),
		})
	}
	return shown
}

func inSeconds(d time.Duration) float64 { return float64(max(0, d).Microseconds()) / 1e6 }
