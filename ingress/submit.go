package ingress

import (
	"context"
	"net/http"
	"net/url"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/requestlog"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
)

// submit serves every route that makes a job.
func (in *Ingress) submit(ctx context.Context, x *exchange) *apierror.Problem {
	keyName := ""
	if x.caller.Key != nil {
		keyName = x.caller.Key.Name
	}
	body, releaseBody, problem := in.readRequest(ctx, x, keyName)
	if problem != nil {
		in.countRequest(work.Owner{}, false, problem)
		return problem
	}
	request := parseRequest(x.endpoint, x.requestHeader, body)
	async, maxWait := request.Async, request.maxWait(x.caller.Policy)
	admission, problem := in.Admit(ctx, x.caller, request)
	releaseBody() // nothing below may use the request, or its body would stay in memory while the job waits

	x.identity, x.model = admission.identity, admission.model
	header := x.transport.header()
	if admission.RateLimit != nil {
		setRateLimitHeaders(header, *admission.RateLimit)
	}
	if problem != nil {
		return problem
	}
	if admission.Answer != nil {
		x.setRequestID(requestlog.NewID())
		header.Set("Content-Type", jsonType)
		x.transport.send(http.StatusOK, admission.Answer)
		return nil
	}
	defer in.Release(admission)
	x.wantsStream = admission.Job.Stream
	x.hasJob = true
	x.setRequestID(admission.Job.ID)
	header.Set("Sluice-Job-Id", admission.Job.ID)
	if admission.Replayed {
		header.Set("Idempotent-Replayed", "true")
	}
	switch {
	case async:
		return in.accept(ctx, x, admission.Job)
	case admission.buffer == nil: // the reply goes to another request with the same idempotency key
		return in.join(ctx, x, admission.Job, maxWait)
	default:
		return in.relay(ctx, x, admission.Job, admission.buffer)
	}
}

// readRequest returns the body of the job that a request asks for, and a function that gives its memory back.
func (in *Ingress) readRequest(ctx context.Context, x *exchange, keyName string) (body []byte, release func(), problem *apierror.Problem) {
	if x.endpoint.Spec().TakesID() {
		body, problem = in.readResponseCall(ctx, x, keyName)
		return body, func() {}, problem
	}
	return x.transport.readBody(ctx, x.caller.Policy.Queue.MaxBody, in.requestMemory.of(keyName))
}

// accept answers an async request with its job, and where to look it up.
func (in *Ingress) accept(ctx context.Context, x *exchange, job *store.Record) *apierror.Problem {
	location := "/v1/jobs/" + job.ID
	if x.identity.namedInBody { // a GET has no body to name the user in
		location += "?user=" + url.QueryEscape(job.User)
	}
	x.transport.header().Set("Location", location)
	x.transport.header().Set("Preference-Applied", "respond-async")
	return in.sendJob(ctx, x, http.StatusAccepted, job)
}
