package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/work"
)

// leastKept outlasts every retry of Put: once the finished record is gone, a retry would queue the job again.
const minRetention = 5 * time.Minute

// Finish replaces a queued record with its result, and reports whether this
// result is the one that counts. The answer is stored if end.HasAnswer, and a
// kept job's record lasts for keep.
func (s *Jobs) Finish(ctx context.Context, job *Record, end Result, answer []byte, keep time.Duration) (won bool, err error) {
	s.fresh.forget(job.ID)
	if end.By == "" {
		end.By = rand.Text()
	}
	if !job.Kept() {
		keep = 0
	}
	keep = max(keep, minRetention)
	if !end.HasAnswer {
		answer = nil
	}
	done := &Record{
		Job:    work.Job{Owner: job.Owner, ID: job.ID, Endpoint: job.Endpoint, Model: job.Model, Async: job.Async},
		Format: format, Created: job.Created, Stream: job.Stream, Digest: job.Digest, Result: &end,
	}
	// Its blob is written first and must expire last.
	for {
		if err = s.attachBody(ctx, done, answer, keep+time.Minute); !broker.IsFull(err) || !broker.Sleep(ctx, time.Second) {
			break
		}
	}
	if err != nil {
		return false, err
	}
	err = broker.Retry(ctx, func(ctx context.Context) (err error) {
		won, err = s.replace(ctx, job, done, keep)
		return err
	})
	switch {
	case err != nil:
		return false, fmt.Errorf("finish job %s: %w", job.ID, err)
	case !won:
		s.deleteBlob(ctx, done.Blob)
	default:
		s.announce(ctx, job, &end)
		s.deleteBlob(ctx, job.Blob)
	}
	return won, nil
}

func (s *Jobs) replace(ctx context.Context, job, done *Record, keep time.Duration) (won bool, err error) {
	if job.Async {
		if done.Result.Listed, err = s.list(ctx, job, keep); err != nil {
			return false, err
		}
	}
	msg, err := done.message()
	if err != nil {
		return false, broker.Final(err)
	}
	// A rollup, because replacing by a limit of one message for each subject
	// leaves no tombstone: a crash would bring the queued record back.
	msg.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
	_, err = s.conn.JS.PublishMsg(ctx, msg, jetstream.WithExpectLastSequencePerSubject(job.Seq), broker.TTL(keep))
	if !broker.IsConflict(err) {
		return err == nil, err
	}
	current, readErr := s.read(ctx, job.ID)
	switch {
	case errors.Is(readErr, ErrNotFound):
		return false, nil
	case readErr != nil:
		return false, readErr
	case current.Seq == job.Seq: // another write was in flight, and may yet fail
		return false, err
	default:
		return current.Result != nil && current.Result.By == done.Result.By, nil
	}
}

func (s *Jobs) announce(ctx context.Context, job *Record, end *Result) {
	if job.Kept() {
		_ = bus.Finishes(job.ID).Publish(s.conn.Bus, struct{}{}) // those who wait also poll
	}
	s.metrics.Jobs.WithLabelValues(string(end.JobStatus)).Inc()
	attrs := append(make([]slog.Attr, 0, 10),
		slog.String("job", job.ID), slog.String("status", string(end.JobStatus)),
		slog.String("key", job.Key), slog.String("user", job.User), slog.String("model", end.ModelOr(job.Model)),
		slog.Int64("wait_ms", end.Waited.Milliseconds()), slog.Int("attempts", end.Attempts), slog.Float64("cost_usd", end.Cost.USD()))
	if end.Problem != nil {
		attrs = append(attrs, slog.String("code", string(end.Problem.Code)))
	}
	if trace := job.trace(); trace != "" {
		attrs = append(attrs, slog.String("traceparent", trace))
	}
	s.log.LogAttrs(ctx, slog.LevelInfo, "job finished", attrs...)
}

// ModelOr returns the model that answered, or asked if none did.
func (e *Result) ModelOr(asked string) string {
	if e.Model != "" {
		return e.Model
	}
	return asked
}

// Withdraw finishes a job from outside any attempt, and tells its caller and the worker that may be running it.
func (s *Jobs) Withdraw(ctx context.Context, job *Record, end Result, answer []byte, keep time.Duration) (won bool, err error) {
	end.HasAnswer = len(answer) > 0
	if won, err = s.Finish(ctx, job, end, answer, keep); !won {
		return false, err
	}
	// Both messages only save time: the dispatcher follows the stream, and a waiting ingress polls.
	_ = bus.Withdrawals.Publish(s.conn.Bus, job.ID)
	if job.ReplyTo != "" {
		_ = s.conn.Bus.EndReply(job.ReplyTo, job.ID, &end.AnswerHead, answer)
	}
	return true, nil
}
