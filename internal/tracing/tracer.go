// Package tracing makes OpenTelemetry spans of the request log's entries.
//
// A job outlives any one process, so no span is held open for it. The ingress only draws the id of the request's span,
// which is stored with the job. Each process then reports a span once it has seen that part end.
package tracing

import (
	"context"
	"encoding/binary"
	"math/rand/v2"

	"github.com/cespare/xxhash/v2"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/work"
)

const scope = "github.com/sluice/sluice"

// So many refusals get a span. More would crowd jobs' spans out of the exporter's queue.
const refusalsPerSecond, refusalBurst = 10, 100

// Job is what each of a job's spans needs to know of it.
type Job struct {
	work.Owner

	ID       string
	Endpoint api.Endpoint
	Stream   bool
	// Parent and State are the caller's traceparent and tracestate, if it sent them.
	Parent, State string
	// Span is the traceparent of the request's own span. It is empty unless the job is traced.
	Span string
}

// Tracer is one process's way to its collector. A nil Tracer makes no spans.
type Tracer struct {
	// sampling decides, by the environment's sampler, which requests are traced. Its spans go nowhere.
	sampling trace.Tracer
	// reporting exports all that it is given, since another process may have made that decision.
	reporting trace.Tracer
	provider  *sdk.TracerProvider
	refusals  *rate.Limiter
}

// New returns a Tracer that exports in the background, and drops spans rather than wait.
func New(exporter sdk.SpanExporter, process *resource.Resource) *Tracer {
	provider := sdk.NewTracerProvider(
		sdk.WithBatcher(exporter), sdk.WithResource(process), sdk.WithSampler(sdk.AlwaysSample()), sdk.WithIDGenerator(givenIDs{}))
	return &Tracer{
		sampling: sdk.NewTracerProvider().Tracer(scope), reporting: provider.Tracer(scope), provider: provider,
		refusals: rate.NewLimiter(refusalsPerSecond, refusalBurst),
	}
}

// Close exports the spans that are left.
func (t *Tracer) Close(ctx context.Context) error { return t.provider.Shutdown(ctx) }

// Begin decides whether a new job is traced, and returns its Span.
func (t *Tracer) Begin(job Job) string {
	if t == nil {
		return ""
	}
	_, span := t.sampling.Start(within(job.Parent, job.State), "", trace.WithSpanKind(trace.SpanKindServer))
	defer span.End()
	if !span.SpanContext().IsSampled() {
		return ""
	}
	return traceParentOf(span.SpanContext())
}

// AttemptParent returns the traceparent to send with an attempt's call, or "" if the attempt will have no span.
func (t *Tracer) AttemptParent(job Job, id attempt.ID) string {
	if !t.traces(job) {
		return ""
	}
	return traceParentOf(job.attemptSpan(id))
}

func (t *Tracer) traces(job Job) bool { return t != nil && job.Span != "" }

func (j Job) requestSpan() trace.SpanContext {
	return trace.SpanContextFromContext(within(j.Span, j.State))
}

// attemptSpan is computed, so that the dispatcher can report the very span that a worker named to the provider before it died.
func (j Job) attemptSpan(id attempt.ID) trace.SpanContext {
	return j.requestSpan().WithSpanID(spanID(xxhash.Sum64String(j.Span + id.String())))
}

func spanID(n uint64) (id trace.SpanID) {
	binary.BigEndian.PutUint64(id[:], max(1, n))
	return id
}

// within returns a context whose spans are children of a traceparent, or roots if that is not valid.
func within(traceParent, state string) context.Context {
	return propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": traceParent, "tracestate": state})
}

func traceParentOf(span trace.SpanContext) string {
	headers := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(trace.ContextWithSpanContext(context.Background(), span), headers)
	return headers["traceparent"]
}

// givenIDs gives a span the ids that withIDs has put in its context, or else a random one. Each root span has them given.
type givenIDs struct{}

func withIDs(ctx context.Context, span trace.SpanContext) context.Context {
	return context.WithValue(ctx, givenIDs{}, span)
}

func (g givenIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	span, _ := ctx.Value(g).(trace.SpanContext)
	return span.TraceID(), span.SpanID()
}

func (g givenIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	if _, id := g.NewIDs(ctx); id.IsValid() {
		return id
	}
	return spanID(rand.Uint64())
}
