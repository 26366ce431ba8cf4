package store

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/tick"
)

const (
	expireEvery = 2 * time.Second
	// expireGrace leaves to the server the results that it is about to expire by itself.
	expireGrace = 5 * time.Second
)

// ExpireResults removes the results that are older than keep says, until ctx ends. A result is stored with the
// lifetime that was in force then, so there is something to do only after that has been lowered.
func (s *Jobs) ExpireResults(ctx context.Context, keep func() time.Duration) {
	var after uint64
	for tick.Wait(ctx, expireEvery) {
		var err error
		after, err = s.expireResults(ctx, after, s.conn.Clock.Now().Add(-max(keep(), minRetention)-expireGrace))
		if err != nil {
			s.log.Debug("cannot remove old results; trying again", "error", err)
		}
	}
}

// expireResults removes the results after a sequence that were stored before a time, and returns the sequence that it has
// come to. It need not come back to a queued job that it passes, whose result will go at the stream's end.
func (s *Jobs) expireResults(ctx context.Context, after uint64, before time.Time) (uint64, error) {
	oldest, err := s.jobs.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(jobSubject+">"))
	if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && !oldest.Time.Before(before) {
		return after, nil
	}
	if err != nil {
		return after, err
	}
	err = s.conn.Scan(ctx, s.jobs, after, func(msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
		if !meta.Timestamp.Before(before) {
			return broker.ErrDone
		}
		if record := finishedRecord(msg, meta); record != nil && !record.BatchLine {
			if err := errors.Join(s.unlist(ctx, record), broker.Remove(ctx, s.jobs, record.Seq)); err != nil {
				return err
			}
			s.deleteBlob(ctx, record.Blob)
		}
		after = meta.Sequence.Stream
		return nil
	})
	return after, err
}

// finishedRecord decodes a message's headers. It returns nil for a queued job, and for a record that this version cannot read.
func finishedRecord(msg jetstream.Msg, meta *jetstream.MsgMetadata) *Record {
	if msg.Headers().Get(finishedHeader) == "" {
		return nil
	}
	record, err := decodeRecord(msg.Headers(), nil, meta.Sequence.Stream)
	if err != nil || record.Result == nil {
		return nil
	}
	return record
}
