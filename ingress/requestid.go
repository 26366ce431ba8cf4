package ingress

import (
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/requestlog"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/tracing"
	"github.com/sluice/sluice/internal/work"
)

// setRequestID names the answer in both the headers that SDKs read: OpenAI's and Anthropic's.
func (x *exchange) setRequestID(id string) {
	header, value := x.transport.header(), []string{id}
	header["X-Request-Id"], header["Request-Id"] = value, value
}

// refuse sends one of Sluice's own errors. Unless it is how a job ended, it goes in the request log, under an id of its own.
func (in *Ingress) refuse(x *exchange, problem *apierror.Problem) {
	if !x.hasJob {
		in.noteRefusal(x, x.refusal(problem))
	}
	x.refuse(problem)
}

func (in *Ingress) noteRefusal(x *exchange, r requestlog.Refusal) {
	id := in.cfg.Requests.AddRefusal(r)
	x.setRequestID(id)
	if x.endpoint != "" {
		in.cfg.Tracer.Refusal(tracing.Job{
			Owner: r.Owner, ID: id, Endpoint: x.endpoint, Parent: x.requestHeader.Get(store.TraceParent), State: x.requestHeader.Get(store.TraceState),
		}, r, in.cfg.Conn.Clock.Now())
	}
}

func (x *exchange) refusal(problem *apierror.Problem) requestlog.Refusal {
	r := requestlog.Refusal{Owner: work.Owner{Key: x.caller.lapsedKey}, Model: x.model, Endpoint: x.endpoint, Problem: problem}
	who := x.identity
	if who.tier == nil && x.caller.Key != nil { // refused before its body was read
		who = x.caller.identify("")
	}
	if who.tier != nil {
		r.Owner, r.Tier = who.owner, who.tier.Name
	}
	if parent := x.requestHeader.Get(store.TraceParent); traceParent.MatchString(parent) {
		r.TraceID = store.TraceID(parent)
	}
	return r
}
