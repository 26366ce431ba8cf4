package store

import (
	"cmp"
	"context"
	"log/slog"
	"strings"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/requestlog"
	"github.com/sluice/sluice/internal/tracing"
	"github.com/sluice/sluice/internal/work"
)

// ReportEndings has the store tell a log and a tracer how each job ends. Call it before any does.
func (s *Jobs) ReportEndings(requests *requestlog.Log, tracer *tracing.Tracer) {
	s.requests, s.tracer = requests, tracer
}

// announce tells those who wait, the metrics and the logs that a job has finished.
func (s *Jobs) announce(ctx context.Context, queued *Record, result *Result) {
	if queued.Kept() {
		ofOwner, ofKey := s.listsOf(queued)
		_ = bus.Finishes(queued.ID).Publish(s.conn.Bus, bus.Finish{OwnerList: string(ofOwner), KeyList: string(ofKey)}) // those who wait also poll
	}
	s.metrics.Jobs.WithLabelValues(string(result.JobStatus)).Inc()
	entry := queued.Entry(result)
	entry.At = s.conn.Clock.Now()
	if entry.Code == apierror.BudgetExceeded && result.Attempts == 0 {
		s.requests.AddUnpaid(&entry, result.Problem)
	} else {
		s.requests.Add(&entry)
	}
	s.tracer.Ending(queued.Traced(), entry)

	attrs := append(make([]slog.Attr, 0, 12),
		slog.String("job", queued.ID), slog.String("status", string(result.JobStatus)),
		slog.String("key", queued.Key), slog.String("user", queued.User), slog.String("model", result.ModelOr(queued.Model)),
		slog.Int64("wait_ms", result.Waited.Milliseconds()), slog.Int("attempts", result.Attempts), slog.Float64("cost_usd", result.Cost.USD()))
	if result.Problem != nil {
		attrs = append(attrs, slog.String("code", string(result.Problem.Code)))
	}
	if result.JobStatus != work.Succeeded {
		attrs = append(attrs, slog.String("cause", entry.Cause))
	}
	if trace := queued.Trace(); trace != "" {
		attrs = append(attrs, slog.String("traceparent", trace))
	}
	s.log.LogAttrs(ctx, slog.LevelInfo, "job finished", attrs...)
}

// Entry describes the job for the request log, all but the time of its ending. The result is nil if it has none yet.
func (r *Record) Entry(result *Result) (e requestlog.Entry) {
	if result != nil && result.Step != nil {
		e = *result.Step
	}
	e.ID, e.Owner, e.Created, e.Tier, e.Model, e.Endpoint = r.ID, r.Owner, r.Created, r.Tier, r.Model, r.Endpoint
	e.Async, e.Stream, e.Background, e.TraceID = r.Async, r.Stream, r.Background, TraceID(r.Trace())
	if result == nil {
		e.Status = work.Queued
		return e
	}
	e.Status, e.HTTPStatus, e.Cost, e.Cause = result.JobStatus, result.Status, result.Cost, cmp.Or(result.Cause, e.Attempt.Error)
	if p := result.Problem; p != nil {
		e.HTTPStatus, e.Code, e.Cause = p.HTTPStatus(), p.Code, cmp.Or(e.Cause, p.Summary(), string(p.Code))
	}
	return e
}

// TraceID returns the id of the trace that a valid traceparent header names, or "" for none.
func TraceID(traceParent string) string {
	_, rest, _ := strings.Cut(traceParent, "-")
	id, _, _ := strings.Cut(rest, "-")
	return id
}
