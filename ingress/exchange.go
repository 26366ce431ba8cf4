package ingress

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/requestlog"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/internal/work"
)

const jsonType = "application/json"

// exchange is one request and its answer.
type exchange struct {
	transport     transport
	requestHeader http.Header
	endpoint      api.Endpoint // empty unless the route makes a job
	dialect       dialect.Caller

	caller   Caller
	identity identity  // on a route that makes a job, known only once it is admitted
	args     arguments // on the other routes

	model  string // that a refused request asked for, if it was read so far
	hasJob bool   // it was admitted, so its ending is its job's

	wantsStream   bool
	streamStarted bool     // events of the answer have been sent
	releases      []func() // give back the memory of stored answers, once they are sent
}

func newExchange(endpoint api.Endpoint, requestHeader http.Header, t transport) *exchange {
	return &exchange{transport: t, requestHeader: requestHeader, endpoint: endpoint, dialect: dialect.ForCaller(endpoint)}
}

// serve is the one path that every request takes, whichever transport it came by.
func (in *Ingress) serve(ctx context.Context, r route, requestHeader http.Header, t transport) {
	x := newExchange(r.endpoint, requestHeader, t)
	defer func() {
		for _, release := range x.releases {
			release()
		}
	}()
	if problem := in.run(ctx, r, x); problem != nil {
		in.refuse(x, problem)
	}
}

// run finds out who is calling, and runs the route's operation.
func (in *Ingress) run(ctx context.Context, r route, x *exchange) (problem *apierror.Problem) {
	x.caller, problem = authenticate(in.cfg.Control.State(), x.requestHeader, x.transport)
	if problem != nil {
		if r.makesJob() {
			in.countRequest(work.Owner{}, false, problem)
		}
		return problem
	}
	if !r.makesJob() {
		x.args, problem = x.transport.arguments()
		if problem != nil {
			return problem
		}
		x.identity = x.caller.identify(x.args.User)
		x.setRequestID(requestlog.NewID())
	}
	return r.serve(in, ctx, x)
}

// refuse sends one of Sluice's own errors, in the form that the caller's API gives to errors.
func (x *exchange) refuse(problem *apierror.Problem) {
	if problem.RetryAfter > 0 {
		x.transport.header().Set("Retry-After", seconds(problem.RetryAfter))
	}
	if problem.RetryAfter > time.Minute { // SDKs ignore so long a wait, and would retry at once
		x.forbidRetry()
	}
	switch problem.Code {
	case apierror.ProviderUnavailable, apierror.WorkerLost, apierror.QueueTimeout, apierror.BudgetExceeded, apierror.RequestTimeout:
		x.forbidRetry()
	default:
	}
	x.transport.header().Set("Content-Type", jsonType)
	x.transport.fail(problem.HTTPStatus(), x.dialect.ErrorBody(problem), func() sse.Event {
		if cause := problem.Cause; cause != nil {
			return x.dialect.RefusalEvent(cause.Status, cause.Body)
		}
		return x.dialect.ErrorEvent(problem)
	})
}

// forbidRetry tells an SDK not to retry by itself. Sluice has retried or waited already, and the SDK would multiply that.
func (x *exchange) forbidRetry() { x.transport.header().Set("X-Should-Retry", "false") }

func sendJSON[T any](x *exchange, status int, value T) *apierror.Problem {
	body, err := json.Marshal(value)
	if err != nil {
		return apierror.Newf(apierror.StoreUnavailable, "The answer could not be written: %v.", err)
	}
	x.transport.header().Set("Content-Type", jsonType)
	x.transport.send(status, body)
	return nil
}
