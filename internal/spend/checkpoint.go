package spend

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/pkg/policy"
)

// A head names the checkpoints in force. It is a message of the spend stream, replaced by compare-and-set,
// so a checkpoint that is half written, or written late by a deposed dispatcher, is never read.
type head struct {
	Format  int        `json:"v"`
	Current checkpoint `json:"current"`
	// Previous stands in if a power cut took Current. The stream is purged no further.
	Previous checkpoint `json:"previous"`

	seq uint64 // its own
}

// A checkpoint is stored totals. The zero value is the start of the stream.
type checkpoint struct {
	Object string `json:"object"`
	Seq    uint64 `json:"seq"`   // the last message that it counts
	After  uint64 `json:"after"` // where the bucket's stream ended before the object was put
}

func (s *store) head(ctx context.Context) (head, error) {
	msg, err := s.last(ctx, headSubject)
	if err != nil || msg.Sequence == 0 {
		return head{}, err
	}
	h := head{seq: msg.Sequence}
	err = json.Unmarshal(msg.Data, &h)
	if h.Format > format {
		return h, errNewerFormat
	}
	return h, err
}

// load returns the newest checkpoint that can be read, and a head whose Current is that one.
func (s *store) load(ctx context.Context, budget policy.Budget) (*totals, head, error) {
	h, err := s.head(ctx)
	if err != nil {
		return nil, h, err
	}
	t, err := s.get(ctx, budget, h.Current)
	if err != nil && !isPermanent(err) && ctx.Err() == nil {
		s.log.Warn("cannot read the newest spend checkpoint; reading the one before", "error", err)
		h.Current = h.Previous
		t, err = s.get(ctx, budget, h.Current)
	}
	if err != nil {
		return nil, h, fmt.Errorf("checkpoint in %s: %w", checkpointBucket, err)
	}
	return t, h, nil
}

func (s *store) get(ctx context.Context, budget policy.Budget, c checkpoint) (*totals, error) {
	t := newTotals(budget)
	if c.Object == "" {
		return t, nil
	}
	t.HasMonths = false // decoding leaves alone what the checkpoint lacks
	if err := getObject(ctx, s.checkpoints, c.Object, t); err != nil || t.HasMonths {
		return t, err
	}
	return t, s.addMonths(ctx, t)
}

// checkpointEvery is the least time between checkpoints.
const checkpointEvery = 30 * time.Second

// WriteCheckpoints writes checkpoints, archives past days and purges the stream, until ctx ends.
// The active dispatcher runs it, though a second does no harm.
//
// It folds the stream anew from the last checkpoint, so it never holds up the Follower's readers.
func (f *Follower) WriteCheckpoints(ctx context.Context) {
	for pause := checkpointEvery; broker.Sleep(ctx, pause); {
		began := time.Now()
		round, cancel := context.WithTimeout(ctx, 10*time.Minute)
		err := f.store.compact(round, f.budget())
		cancel()
		if err != nil && ctx.Err() == nil && !broker.IsConflict(err) {
			f.store.log.Warn("cannot checkpoint spend; the stream grows until it can", "error", err)
		}
		// Large totals get a tenth of the time; a long round that only waited for NATS must not put off the next for hours.
		pause = min(max(checkpointEvery, 10*time.Since(began)), 10*checkpointEvery)
	}
}

// compact writes a checkpoint, unless nothing has happened since the last.
func (s *store) compact(ctx context.Context, budget policy.Budget) error {
	h, err := s.head(ctx)
	if err != nil {
		return err
	}
	last, err := s.last(ctx, entrySubject)
	if err != nil || last.Sequence <= h.Current.Seq {
		return err
	}
	t, h, err := s.read(ctx, budget)
	if err != nil {
		return err
	}
	return s.save(ctx, t, h)
}

// save stores totals that were read from the given head, and removes what its checkpoint had made needless.
func (s *store) save(ctx context.Context, t *totals, from head) error {
	if err := s.archiveClosed(ctx, t); err != nil {
		return err
	}
	var objects jetstream.Stream
	err := broker.Retry(ctx, func(ctx context.Context) (err error) {
		objects, err = s.conn.JS.Stream(ctx, "OBJ_"+checkpointBucket)
		return err
	})
	if err != nil {
		return err
	}
	next := head{
		Format:   format,
		Current:  checkpoint{Object: rand.Text(), Seq: t.Seq, After: objects.CachedInfo().State.LastSeq},
		Previous: from.Current,
	}
	if err := putObject(ctx, s.checkpoints, next.Current.Object, t); err != nil {
		return err
	}
	data, err := json.Marshal(next)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second) // the next round makes up for a lost request
	defer cancel()
	if _, err := s.conn.JS.Publish(ctx, headSubject, data, jetstream.WithExpectLastSequencePerSubject(from.seq)); err != nil {
		return err
	}
	// Purging the bucket's stream, unlike deleting objects, also takes what a crash left half written.
	return errors.Join(purge(ctx, s.stream, next.Previous.Seq), purge(ctx, objects, next.Previous.After))
}

// purge removes the messages up to and including seq.
func purge(ctx context.Context, stream jetstream.Stream, seq uint64) error {
	if seq == 0 {
		return nil // the server would take it for "all"
	}
	return stream.Purge(ctx, jetstream.WithPurgeSequence(seq+1))
}
