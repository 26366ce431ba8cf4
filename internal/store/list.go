package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/work"
)

// Each owner has a subject that lists its finished async jobs. An entry is
// written just before each try at the finished record, which names the entry
// that counts. So a crash between the two leaves a stray entry, never a job
// that no list shows.
const (
	finishedStream  = "SLUICE_FINISHED"
	finishedSubject = bus.Prefix + "finished."
	// entryTimeout is how long after its entry a finished record may still land.
	entryTimeout = 5 * time.Second
)

func listSubject(owner work.Owner) string {
	return finishedSubject + SubjectHash(owner.Key, owner.User)
}

// list adds a job to its owner's list, and returns the entry's sequence.
func (s *Jobs) list(ctx context.Context, record *Record, retention time.Duration) (entry uint64, err error) {
	ack, err := s.conn.JS.Publish(ctx, listSubject(record.In(record.KeyGeneration)), []byte(record.ID), broker.TTL(retention))
	if err != nil {
		return 0, fmt.Errorf("list job: %w", err)
	}
	return ack.Sequence, nil
}

// NextFinished returns the owner's first async job to finish after a cursor,
// and the cursor that follows it. The job is nil when there is none yet.
func (s *Jobs) NextFinished(ctx context.Context, owner work.Owner, after uint64) (*Record, uint64, error) {
	for {
		var entry *jetstream.RawStreamMsg
		err := broker.Retry(ctx, func(ctx context.Context) (err error) {
			entry, err = s.finished.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(listSubject(owner)))
			if errors.Is(err, jetstream.ErrMsgNotFound) {
				return nil
			}
			return err
		})
		if entry == nil {
			return nil, after, err
		}
		record, err := s.Get(ctx, string(entry.Data))
		switch {
		case errors.Is(err, ErrNotFound): // the result has expired
		case err != nil:
			return nil, after, err
		case record.Result != nil && record.Result.Listed == entry.Sequence:
			return record, entry.Sequence, nil
		case record.Result == nil && s.conn.Clock.Now().Sub(entry.Time) < entryTimeout:
			// The job is finishing, so the cursor must not pass it.
			return nil, after, nil
		}
		after = entry.Sequence
	}
}
