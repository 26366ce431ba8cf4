package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/work"
)

// Deleted reports whether the record only stands in for a result that its owner has deleted.
func (r *Record) Deleted() bool { return r.Result != nil && r.Result.Replaces != 0 }

// DeleteResult frees what a finished job takes up. A small record stands in for it for minRetention,
// or a late retry of Put would queue the job again.
func (s *Jobs) DeleteResult(ctx context.Context, finished *Record) error {
	if finished.Deleted() {
		return nil
	}
	standIn := *finished
	standIn.body, standIn.Blob = nil, nil
	standIn.Result = &Result{
		// The problem is for processes of earlier releases, which show the record as any other.
		AnswerHead: work.AnswerHead{Problem: apierror.Newf(apierror.JobNotFound, "The result was deleted.")},
		JobStatus:  finished.Result.JobStatus, By: finished.Result.By, Replaces: finished.Seq,
	}
	msg, err := standIn.message()
	if err != nil {
		return err
	}
	msg.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
	err = broker.Retry(ctx, func(ctx context.Context) error {
		_, err := s.conn.JS.PublishMsg(ctx, msg, jetstream.WithExpectLastSequencePerSubject(finished.Seq), broker.TTL(minRetention))
		if !broker.IsConflict(err) {
			return err
		}
		current, readErr := s.read(ctx, finished.ID)
		if errors.Is(readErr, ErrNotFound) || readErr == nil && current.Seq != finished.Seq {
			return nil // it has expired, or another try has deleted it
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("delete the result of job %s: %w", finished.ID, err)
	}
	s.deleteBlob(ctx, finished.Blob)
	return s.unlist(ctx, finished)
}
