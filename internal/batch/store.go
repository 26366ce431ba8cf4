// Package batch stores the files and batches of the Batch API.
//
// One stream has a record for each file and each batch, which changes by compare-and-set. Another has the files'
// contents, in chunks. A chunk is written before the record that counts it and is never changed, so a crash
// or a writer that has been replaced can leave only chunks that nobody reads.
//
// Every process follows the records into an [Index], from which lists are made.
package batch

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
)

// format is the version of everything that this package stores.
const format = 1

// The streams, for those who check them for damage.
const (
	RecordStream  = "SLUICE_BATCHES"
	ContentStream = "SLUICE_FILES"
)

const (
	recordSubject  = bus.Prefix + "batches."
	contentSubject = bus.Prefix + "files."
	// Keep is the longest that a file lasts, and how long a batch is listed after it has ended.
	Keep = 30 * 24 * time.Hour
	// idLength is that of an id without its prefix.
	idLength = 26
)

// ErrNotFound says that the owner has no such file or batch, or has it no longer.
var ErrNotFound = errors.New("not found")

// Owner is the key that a file or a batch belongs to, and that alone can see it. Key is empty on a keyless API.
type Owner struct {
	Key        string          `json:"key,omitempty"`
	Generation work.Generation `json:"key_generation,omitempty"`
}

func (o Owner) hash(more ...string) string {
	return store.SubjectHash(append([]string{work.Owner{Key: o.Key}.In(o.Generation).Key}, more...)...)
}

// Store has the files and batches. Its methods retry through elections and outages until their context ends.
type Store struct {
	conn *broker.Conn
	log  *slog.Logger

	records, contents jetstream.Stream
	index             atomic.Pointer[Index]
	changed           chan struct{}
	lostChunks        atomic.Uint64
}

// Open makes the streams if they are not there. The store has no Index until [Store.Follow] runs.
func Open(ctx context.Context, conn *broker.Conn, log *slog.Logger) (_ *Store, err error) {
	s := &Store{conn: conn, log: log, changed: make(chan struct{}, 1)}
	s.index.Store(newIndex())
	s.records, err = conn.OpenStream(ctx, streamConfig(RecordStream, recordSubject), format)
	if err != nil {
		return nil, err
	}
	if _, err := conn.OpenStream(ctx, store.InSmallFiles(streamConfig(ContentStream, contentSubject)), format); err != nil {
		return nil, err
	}
	err = broker.Retry(ctx, func(ctx context.Context) (err error) {
		s.contents, err = conn.BulkJS.Stream(ctx, ContentStream)
		return err
	})
	return s, err
}

// streamConfig sets no size limit, since a full stream would refuse results that have been paid for.
// Direct gets are off, since a replica can be stale.
func streamConfig(name, subject string) jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: name, Subjects: []string{subject + ">"}, Discard: jetstream.DiscardNew, AllowRollup: true, AllowMsgTTL: true}
}

func randomText(length int) string { return strings.ToLower(rand.Text()[:length]) }

// validID reports whether id could be one of ours, and so is safe in a subject.
func validID(id, prefix string) bool {
	rest, ok := strings.CutPrefix(id, prefix)
	return ok && len(rest) == idLength && strings.Trim(rest, "abcdefghijklmnopqrstuvwxyz0123456789") == ""
}

// A record is one stored message. It has either a file or a batch.
type record struct {
	Format int    `json:"format"`
	File   *File  `json:"file,omitempty"`
	Batch  *Batch `json:"batch,omitempty"`
}

func subjectOf(owner Owner, id string) string { return recordSubject + owner.hash() + "." + id }

func decode(data []byte) (r record, err error) {
	if err := json.Unmarshal(data, &r); err != nil {
		return r, fmt.Errorf("read a record of %s: %w", RecordStream, err)
	}
	if r.Format > format {
		return r, fmt.Errorf("a record of %s has format %d and this version reads up to %d: upgrade Sluice", RecordStream, r.Format, format)
	}
	return r, nil
}

// lifetime is 0 for a record that must stay until it is replaced.
func (r record) lifetime() time.Duration {
	switch {
	case r.File != nil && r.File.State == Removed:
		return tombstoneLifetime
	case r.Batch != nil && r.Batch.Closed:
		return Keep
	default:
		return 0
	}
}

// read returns an empty record, of sequence 0, if the subject has none.
func (s *Store) read(ctx context.Context, subject string) (r record, seq uint64, err error) {
	msg, err := s.records.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return r, 0, nil
	}
	if err != nil {
		return r, 0, err
	}
	r, err = decode(msg.Data)
	if err != nil {
		return r, 0, broker.Final(err)
	}
	return r, msg.Sequence, nil
}

func (s *Store) get(ctx context.Context, subject string) (r record, err error) {
	err = broker.Retry(ctx, func(ctx context.Context) (err error) {
		r, _, err = s.read(ctx, subject)
		return err
	})
	return r, err
}

// errUnchanged is what an edit returns if the record is right as it is.
var errUnchanged = errors.New("nothing to change")

// change edits a record by compare-and-set, and returns it as it is then stored. Edit gets an empty record if there
// is none. It may be called again, even on its own result, since a write that timed out may have taken effect.
func (s *Store) change(ctx context.Context, subject string, edit func(*record) error) (r record, err error) {
	err = broker.Retry(ctx, func(ctx context.Context) (err error) {
		var seq uint64
		r, seq, err = s.read(ctx, subject)
		if err != nil {
			return err
		}
		switch err := edit(&r); {
		case errors.Is(err, errUnchanged):
			return nil
		case err != nil:
			return broker.Final(err)
		}
		return s.write(ctx, subject, r, seq)
	})
	return r, err
}

func (s *Store) write(ctx context.Context, subject string, r record, replaces uint64) error {
	r.Format = format
	data, err := json.Marshal(r)
	if err != nil {
		return broker.Final(err)
	}
	options := []jetstream.PublishOpt{jetstream.WithExpectLastSequencePerSubject(replaces)}
	if lifetime := r.lifetime(); lifetime > 0 {
		options = append(options, broker.TTL(lifetime))
	}
	// A rollup leaves a tombstone, so no crash brings back the record that it replaces.
	msg := &nats.Msg{Subject: subject, Data: data, Header: nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}}}
	_, err = s.conn.JS.PublishMsg(ctx, msg, options...)
	return err
}
