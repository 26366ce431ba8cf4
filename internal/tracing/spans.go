package tracing

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/requestlog"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// A span is a part of a job that is over.
type span struct {
	name       string
	kind       trace.SpanKind
	start, end time.Time
	attributes attributes
	// errorType is empty unless it failed.
	errorType, cause string
}

type attributes []attribute.KeyValue

// text leaves out an empty value. One that is not UTF-8 would make the exporter fail its whole batch.
func (a *attributes) text(key, value string) {
	if value != "" {
		*a = append(*a, attribute.String(key, validText(value)))
	}
}

// count leaves out a zero.
func (a *attributes) count(key string, value int64) {
	if value != 0 {
		*a = append(*a, attribute.Int64(key, value))
	}
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func (t *Tracer) report(parent context.Context, job Job, s span) {
	// These go on every span, since some backends filter each by its own attributes alone.
	s.attributes.text("sluice.request.id", job.ID)
	s.attributes.text("sluice.key", job.Key)
	s.attributes.text("user.id", job.User)
	s.attributes.text("error.type", s.errorType)
	_, made := t.reporting.Start(parent, validText(s.name), trace.WithSpanKind(s.kind), trace.WithTimestamp(s.start), trace.WithAttributes(s.attributes...))
	if s.errorType != "" {
		made.SetStatus(codes.Error, validText(s.cause))
	}
	made.End(trace.WithTimestamp(s.end))
}

// Ending reports a request's own span. It has no GenAI attributes, or backends would count the call twice.
func (t *Tracer) Ending(job Job, e requestlog.Entry) {
	if !t.traces(job) {
		return
	}
	s := span{name: "sluice " + string(job.Endpoint), kind: trace.SpanKindServer, start: e.Created, end: e.At, cause: e.Cause}
	s.attributes.text("sluice.status", string(e.Status))
	s.attributes.text("sluice.model", e.Model)
	s.attributes.text("sluice.tier", e.Tier)
	s.attributes.count("http.response.status_code", int64(e.HTTPStatus))
	if e.Status != work.Succeeded && e.Status != work.Cancelled {
		s.errorType = cmp.Or(string(e.Code), strconv.Itoa(e.HTTPStatus))
	}
	t.report(withIDs(within(job.Parent, job.State), job.requestSpan()), job, s)
}

// Refusal reports the span of a request that made no job, unless there are too many.
func (t *Tracer) Refusal(request Job, r requestlog.Refusal, now time.Time) {
	if t == nil {
		return
	}
	request.Span = t.Begin(request)
	if request.Span != "" && t.refusals.Allow() {
		t.Ending(request, r.Entry(now))
	}
}

// Step reports a stay in the queue, and the attempt that ended it, if one did. The attempt's target may be unknown.
func (t *Tracer) Step(job Job, e requestlog.Entry, target *policy.Target) {
	if !t.traces(job) {
		return
	}
	request, a := within(job.Span, job.State), e.Attempt
	left := cmp.Or(a.Started, e.At)
	t.report(request, job, span{
		name: "queue", kind: trace.SpanKindInternal, start: left.Add(-e.Waited), end: left,
		attributes: attributes{attribute.StringSlice("sluice.waited_for", e.WaitedFor.Names())},
	})
	if a.Verdict == "" {
		return
	}
	s := modelCall(job, a, target)
	s.attributes.text("sluice.model", a.Model)
	s.attributes.text("sluice.provider", a.Provider)
	s.attributes.text("sluice.provider.request_id", a.RequestID)
	s.attributes.text("sluice.verdict", string(a.Verdict))
	s.attributes.count("sluice.attempt", int64(a.Number))
	s.attributes.count("http.response.status_code", int64(a.Status))
	switch {
	case a.Verdict == attempt.Answered || a.Verdict == attempt.Stopped:
	case a.Status >= 400:
		s.errorType, s.cause = strconv.Itoa(a.Status), a.Error
	default:
		s.errorType, s.cause = string(a.Verdict), a.Error
	}
	t.report(withIDs(request, job.attemptSpan(a.ID)), job, s)
}
