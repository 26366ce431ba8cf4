package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/work"
)

// minRetention outlasts every retry of Put: once the finished record is gone, a retry would queue the job again.
const minRetention = 5 * time.Minute

// lineRetention is how long the result of a batch's line waits to be copied to the batch's output, which then deletes it.
// It does not follow keep_results, since a line whose result is gone would be sent and paid for again.
const lineRetention = 30 * 24 * time.Hour

// retention returns how long a job's finished record lasts, if kept results last for keep.
func (r *Record) retention(keep time.Duration) time.Duration {
	switch {
	case r.BatchLine:
		return lineRetention
	case r.Kept():
		return max(keep, minRetention)
	default:
		return minRetention
	}
}

// Finish replaces a queued record with its result, and reports whether this
// result is the one that counts. The answer is stored if result.HasAnswer, and a
// kept job's record lasts for retention.
func (s *Jobs) Finish(ctx context.Context, queued *Record, result Result, answer []byte, retention time.Duration) (won bool, err error) {
	s.fresh.remove(queued.ID)
	if result.By == "" {
		result.By = rand.Text()
	}
	retention = queued.retention(retention)
	if !result.HasAnswer {
		answer = nil
	}
	finished := &Record{
		Job: work.Job{
			Owner: queued.Owner, KeyGeneration: queued.KeyGeneration,
			ID: queued.ID, Endpoint: queued.Endpoint, Model: queued.Model, Async: queued.Async, BatchLine: queued.BatchLine,
		},
		Format: format, Created: queued.Created, Stream: queued.Stream, Digest: queued.Digest, Span: queued.Span, Result: &result,
	}
	if trace := queued.forwarded(TraceParent); trace != "" {
		finished.Forward = []Header{{TraceParent, trace}}
	}
	// The answer's blob is written before the record and must outlast it. It has been paid for,
	// so a full disk is waited out.
	for {
		err = s.attachBody(ctx, finished, answer, maxInlineAnswer, retention+time.Minute)
		if !broker.IsFull(err) || !broker.Sleep(ctx, time.Second) {
			break
		}
	}
	if err != nil {
		return false, err
	}
	event, err := s.addJobEvent(ctx, queued, &result)
	if err != nil {
		return false, err
	}
	err = broker.Retry(ctx, func(ctx context.Context) (err error) {
		won, err = s.replace(ctx, queued, finished, retention)
		return err
	})
	switch {
	case err != nil:
		return false, fmt.Errorf("finish job %s: %w", queued.ID, err)
	case !won:
		if event != 0 {
			_ = s.RemoveEvent(ctx, event) // or it stays as a stray
		}
		s.deleteBlob(ctx, finished.Blob)
		s.held.remove(queued.Blob) // the winner may be a process that cannot
	default:
		s.announce(ctx, queued, &result)
		s.deleteBlob(ctx, queued.Blob)
	}
	return won, nil
}

// replace tries once to swap the queued record for the finished one, by compare-and-set.
func (s *Jobs) replace(ctx context.Context, queued, finished *Record, retention time.Duration) (won bool, err error) {
	if err := s.list(ctx, queued, finished.Result, retention); err != nil {
		return false, err
	}
	err = s.overwrite(ctx, queued.Seq, finished, retention)
	if !broker.IsConflict(err) {
		return err == nil, err
	}
	current, readErr := s.read(ctx, queued.ID)
	won = readErr == nil && current.Result != nil && current.Result.By == finished.Result.By // by a try that timed out
	if won && s.landedLate(ctx, current) {
		finished.Result.Amends = current.Seq
		return true, s.overwrite(ctx, current.Seq, finished, retention) // so that the new entries count
	}
	_ = s.unlist(ctx, finished) // or they stay as strays
	switch {
	case errors.Is(readErr, ErrNotFound):
		return false, nil
	case readErr != nil:
		return false, readErr
	case current.Seq == queued.Seq: // another write was in flight, and may yet fail
		return false, err
	default:
		return won, nil
	}
}

// overwrite stores a finished record in place of its job's record at a sequence.
func (s *Jobs) overwrite(ctx context.Context, seq uint64, finished *Record, retention time.Duration) error {
	msg, err := finished.message()
	if err != nil {
		return broker.Final(err)
	}
	// A rollup, because replacing by a limit of one message for each subject
	// leaves no tombstone: a crash would bring the queued record back.
	msg.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
	_, err = s.conn.JS.PublishMsg(ctx, msg, jetstream.WithExpectLastSequencePerSubject(seq), broker.TTL(retention))
	return err
}

// Withdraw is Finish for a result that no attempt produced, as when a job is cancelled or expires.
// It also tells the waiting caller, and stops the worker that may be running the job.
func (s *Jobs) Withdraw(ctx context.Context, queued *Record, result Result, answer []byte, retention time.Duration) (won bool, err error) {
	result.HasAnswer = len(answer) > 0
	won, err = s.Finish(ctx, queued, result, answer, retention)
	if !won {
		return false, err
	}
	// Both messages only save time: the dispatcher follows the stream, and a waiting ingress polls.
	_ = bus.Withdrawals.Publish(s.conn.Bus, queued.ID)
	if queued.ReplyTo != "" {
		_ = s.conn.Bus.EndReply(queued.ReplyTo, queued.ID, &result.AnswerHead, answer)
	}
	return true, nil
}
