package spend

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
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
	return t, getObject(ctx, s.checkpoints, c.Object, t)
}

// resume returns the sequence after which a reader that has folded up to seq goes on.
// It is not ok if what comes next was purged, so that the reader must load a checkpoint.
func (s *store) resume(ctx context.Context, seq uint64) (_ uint64, ok bool, err error) {
	next, err := s.first(ctx, seq+1)
	if err != nil || next.Sequence <= seq+1 {
		return seq, true, err
	}
	h, err := s.head(ctx)
	if err != nil || h.Previous.Seq > seq {
		return seq, false, err
	}
	s.log.Error("messages are missing from the spend stream; what they recorded is not counted", "from", seq+1, "to", next.Sequence-1)
	return next.Sequence - 1, true, nil
}

// read folds all that was stored before the call. It also returns the head from which it started.
func (s *store) read(ctx context.Context, budget policy.Budget) (t *totals, h head, err error) {
	end, err := s.last(ctx, allSubjects)
	if err != nil {
		return nil, h, err
	}
	err = s.retry(ctx, func() (err error) {
		if t == nil {
			if t, h, err = s.load(ctx, budget); err != nil {
				return err
			}
		}
		if t.Seq >= end.Sequence {
			return nil
		}
		seq, ok, err := s.resume(ctx, t.Seq)
		if err != nil {
			return err
		}
		if !ok {
			t = nil
			return errGap
		}
		return s.tail(ctx, seq, func(m message) bool {
			t.fold(m)
			return m.seq < end.Sequence
		})
	})
	return t, h, err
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

// archiveClosed moves the sheets that can no longer change out of the totals.
func (s *store) archiveClosed(ctx context.Context, t *totals) error {
	for date, sheet := range t.Sheets {
		if date >= t.firstOpenDate() {
			continue
		}
		if err := putObject(ctx, s.archive, date, sheet); err != nil {
			return fmt.Errorf("archive the usage of %s: %w", date, err)
		}
		t.Archived = append(t.Archived, date)
		delete(t.Sheets, date)
	}
	t.Archived = t.unexpired(t.Stored)
	return nil
}

// unexpired returns the dates that are still in the archive.
func (t *totals) unexpired(now time.Time) []string {
	first := t.budget.Day(now.Add(-usageRetention))
	return slices.DeleteFunc(slices.Clone(t.Archived), func(date string) bool { return date < first })
}

func putObject[T totals | dailyUsage](ctx context.Context, bucket jetstream.ObjectStore, name string, value *T) error {
	var data bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&data, gzip.BestSpeed) // the level is valid
	if err := errors.Join(gob.NewEncoder(zip).Encode(value), zip.Close()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout(uint64(data.Len())))
	defer cancel()
	_, err := bucket.Put(ctx, jetstream.ObjectMeta{Name: name, Metadata: map[string]string{"format": strconv.Itoa(format)}}, &data)
	return err
}

func getObject[T totals | dailyUsage](ctx context.Context, bucket jetstream.ObjectStore, name string, value *T) error {
	asking, cancel := context.WithTimeout(ctx, transferTimeout(0))
	defer cancel()
	info, err := bucket.GetInfo(asking, name)
	if err != nil {
		return err
	}
	if v, _ := strconv.Atoi(info.Metadata["format"]); v > format {
		return errNewerFormat
	}
	ctx, cancel = context.WithTimeout(ctx, transferTimeout(info.Size))
	defer cancel()
	data, err := bucket.GetBytes(ctx, name)
	if err != nil {
		return err
	}
	zip, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	return gob.NewDecoder(zip).Decode(value)
}

// transferTime is how long an object may take, at a megabyte a second, before it is taken for lost.
func transferTimeout(size uint64) time.Duration {
	return 3*time.Second + time.Duration(size)*time.Microsecond
}
