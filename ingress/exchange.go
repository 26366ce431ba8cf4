package ingress

import (
	"context"
	"encoding/json"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/pkg/policy"
)

const jsonType = "application/json"

// A door is the way that one request came in, and its answer goes out.
type door interface {
	// guard refuses a request that a keyless API must not serve.
	guard(p *policy.Policy) *apierror.Problem
	// readBody returns the request's body, and a function that gives its memory back.
	readBody(ctx context.Context, most int64, room allowance) (body []byte, release func(), problem *apierror.Problem)
	arguments() (arguments, *apierror.Problem)

	// header is the answer's, and counts until something has been sent.
	header() http.Header
	// send gives a whole answer.
	send(status int, body []byte)
	// stream gives whole server-sent events, after a 200 if they are the first.
	stream(events []byte, last bool) error
	keepAlive(filler []byte) error
	// fail gives an error: as a status and a body if it still can, else as an event.
	fail(status int, body []byte, event func() sse.Event)
}

// arguments are those of the operations that have no request body of their own.
type arguments struct {
	ID    string `json:"id"`
	Wait  string `json:"wait"`
	After string `json:"after"`
	Limit int    `json:"limit"`
	User  string `json:"user"`
}

// An operation serves a caller whose key has been checked. It has answered unless it returns a problem.
type operation func(*Ingress, context.Context, *exchange) *apierror.Problem

// route is an operation, and its names at the two doors.
type route struct {
	method, path string
	subject      string       // after sluice.v1.; empty for none
	endpoint     api.Endpoint // empty unless it makes a job
	serve        operation
}

func routes() []route {
	return []route{
		{http.MethodPost, "/v1/chat/completions", "chat.completions", api.Chat, (*Ingress).submit},
		{http.MethodPost, "/v1/chat", "", api.Chat, (*Ingress).submit},
		{http.MethodPost, "/v1/embeddings", "embeddings", api.Embeddings, (*Ingress).submit},
		{http.MethodPost, "/v1/responses", "responses", api.Responses, (*Ingress).submit},
		{http.MethodPost, "/v1/messages", "messages", api.Messages, (*Ingress).submit},
		{http.MethodPost, "/v1/messages/count_tokens", "messages.count_tokens", api.CountTokens, (*Ingress).submit},
		{http.MethodGet, "/v1/models", "models", "", (*Ingress).listModels},
		{http.MethodGet, "/v1/models/{id...}", "", "", (*Ingress).getModel},
		{http.MethodGet, "/v1/jobs", "jobs.list", "", (*Ingress).listJobs},
		{http.MethodGet, "/v1/jobs/{id}", "jobs.get", "", (*Ingress).getJob},
		{http.MethodDelete, "/v1/jobs/{id}", "jobs.cancel", "", (*Ingress).cancelJob},
		{http.MethodGet, "/v1/quota", "quota", "", (*Ingress).getQuota},
	}
}

// exchange is one request and its answer.
type exchange struct {
	door
	caller

	request  http.Header
	endpoint api.Endpoint
	dialect  dialect.Caller
	args     arguments
	admitted bool
	releases []func() // of the memory that stored answers take until they are sent
	spoke    bool     // events of the answer have been sent
}

func newExchange(endpoint api.Endpoint, request http.Header, d door) *exchange {
	x := &exchange{door: d, request: request, endpoint: endpoint}
	if endpoint == "" {
		endpoint = api.Chat // whose errors are the plain form
	}
	x.dialect = dialect.ForCaller(endpoint)
	return x
}

// serve is the one path that every request takes, whichever door it came by.
func (in *Ingress) serve(ctx context.Context, r route, request http.Header, d door) {
	x := newExchange(r.endpoint, request, d)
	defer func() {
		for _, release := range x.releases {
			release()
		}
	}()
	problem := x.authenticate(in.cfg.Control.State())
	if problem == nil && r.endpoint == "" {
		x.args, problem = d.arguments()
		x.identify(x.args.User)
	}
	if problem == nil {
		problem = r.serve(in, ctx, x)
	}
	if problem == nil {
		return
	}
	if r.endpoint != "" && !x.admitted {
		in.cfg.Metrics.Refusals.WithLabelValues(string(problem.Code)).Inc()
		in.traffic.count(x.owner, true)
	}
	x.refuse(problem)
}

func (x *exchange) refuse(problem *apierror.Problem) {
	if problem.RetryAfter > 0 {
		x.header().Set("Retry-After", seconds(problem.RetryAfter))
	}
	if problem.RetryAfter > time.Minute { // SDKs ignore so long a wait, and would retry at once
		x.forbidRetry()
	}
	switch problem.Code {
	case apierror.ProviderUnavailable, apierror.WorkerLost, apierror.QueueTimeout, apierror.BudgetExceeded, apierror.RequestTimeout:
		x.forbidRetry()
	default:
	}
	x.header().Set("Content-Type", jsonType)
	x.fail(problem.HTTPStatus(), x.dialect.ErrorBody(problem), func() sse.Event { return x.dialect.ErrorEvent(problem) })
}

// forbidRetry keeps an SDK from multiplying the retries and the waiting that Sluice has done already.
func (x *exchange) forbidRetry() { x.header().Set("X-Should-Retry", "false") }

func sendJSON[T any](x *exchange, status int, value T) *apierror.Problem {
	body, err := json.Marshal(value)
	if err != nil {
		return apierror.Newf(apierror.StoreUnavailable, "The answer could not be written: %v.", err)
	}
	x.header().Set("Content-Type", jsonType)
	x.send(status, body)
	return nil
}

func seconds(d time.Duration) string { return strconv.Itoa(int(math.Ceil(d.Seconds()))) }

// parseWait reads a duration such as 30s, or a number of seconds.
func parseWait(name, text string) (time.Duration, *apierror.Problem) {
	wait, err := time.ParseDuration(text)
	if _, numberErr := strconv.ParseFloat(text, 64); numberErr == nil {
		wait, err = time.ParseDuration(text + "s")
	}
	if err != nil || wait < 0 {
		return 0, apierror.Newf(apierror.InvalidRequest, "%s must be a duration such as 30s or 5m, not %.40q.", name, text)
	}
	return wait, nil
}
