// Package store keeps jobs in JetStream, one subject for each.
//
// The queued record is created with expected sequence 0, so a repeated write
// makes no second job. The finished record replaces it by rollup and
// compare-and-set, so a job has exactly one result however many workers,
// cancellations and expiries race for it.
//
// Three more streams serve that one. Blobs hold all but the smallest bodies, so that a record is cheap to
// read however long its prompt. Lists name the finished async jobs of each user and key. And events wait for keys' webhooks.
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/memory"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/requestlog"
	"github.com/sluice/sluice/internal/tracing"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	jobStream  = "SLUICE_JOBS"
	jobSubject = bus.Prefix + "job."
)

// ErrNotFound says that no job has the id, or has it no longer.
var ErrNotFound = errors.New("no such job")

// Jobs is the job store. Its methods retry through elections and outages until their context ends.
type Jobs struct {
	conn    *broker.Conn
	log     *slog.Logger
	metrics *metrics.Metrics

	requests *requestlog.Log
	tracer   *tracing.Tracer

	// keyNamed returns nil for a key that this process does not know.
	keyNamed func(name string) *policy.Key

	jobs, finished jetstream.Stream
	events         jetstream.Stream
	blobs          *blobs
	fresh          *freshRecords
	held           heldBodies
	lostBodies     atomic.Uint64
}

// Open makes the store's streams if they are not there.
func Open(ctx context.Context, conn *broker.Conn, m *metrics.Metrics, log *slog.Logger) (_ *Jobs, err error) {
	s := &Jobs{conn: conn, log: log, metrics: m, fresh: newFreshRecords()}
	s.held = heldBodies{write: s.writeHeld, left: memory.HeldBodies.Bytes(), bodies: map[string]*heldBody{}}
	s.jobs, err = conn.OpenStream(ctx, streamConfig(jobStream, jobSubject), format)
	if err != nil {
		return nil, err
	}
	s.blobs, err = openBlobs(ctx, conn)
	if err != nil {
		return nil, err
	}
	s.finished, err = conn.OpenStream(ctx, streamConfig(finishedStream, finishedSubject), format)
	if err != nil {
		return nil, err
	}
	s.events, err = conn.OpenStream(ctx, streamConfig(EventStream, eventSubject), format)
	if err != nil {
		return nil, err
	}
	s.keyNamed = func(string) *policy.Key { return nil }
	_, err = s.Size(ctx) // the server's answer also sets conn.Clock
	return s, err
}

// UseKeys tells the store where to look keys up, whose settings say who hears that a job has finished. Call it before any does.
func (s *Jobs) UseKeys(keyNamed func(name string) *policy.Key) { s.keyNamed = keyNamed }

// Put stores a new job. If the id is taken it stores nothing, and returns the record that has it.
func (s *Jobs) Put(ctx context.Context, record *Record, body []byte) (earlier *Record, err error) {
	record.Format, record.Created = format, s.conn.Clock.Now()
	if err := s.attachRequest(ctx, record, body); err != nil {
		return nil, err
	}
	msg, err := record.message()
	if err != nil {
		return nil, err
	}
	fresh := s.fresh.add(record)
	err = broker.Retry(ctx, func(ctx context.Context) error {
		ack, err := s.conn.JS.PublishMsg(ctx, msg, jetstream.WithExpectLastSequencePerSubject(0))
		switch {
		case err == nil:
			record.Seq = ack.Sequence
		case broker.IsFull(err):
			return broker.Final(err)
		case broker.IsConflict(err):
			earlier, err = s.read(ctx, record.ID)
		}
		return err
	})
	if earlier != nil && earlier.Created.Equal(record.Created) { // it is this call's own write, from a try that timed out
		record.Seq, earlier = earlier.Seq, nil
	}
	if err == nil && earlier == nil {
		fresh.confirm(record.Seq)
	} else {
		fresh.confirm(0)
	}
	if earlier != nil || broker.IsFull(err) {
		s.deleteBlob(ctx, record.Blob)
	}
	record.body = nil // a waiting caller should not hold its prompt in memory
	if err != nil {
		return nil, fmt.Errorf("store job: %w", err)
	}
	return earlier, nil
}

// Get returns a job's record as it stands, or ErrNotFound.
func (s *Jobs) Get(ctx context.Context, id string) (record *Record, err error) {
	err = broker.Retry(ctx, func(ctx context.Context) error {
		record, err = s.read(ctx, id)
		if errors.Is(err, ErrNotFound) {
			return broker.Final(err)
		}
		return err
	})
	return record, err
}

// GetNew is Get for a job's first attempt. It saves the read if this process has only just stored the job.
func (s *Jobs) GetNew(ctx context.Context, id string) (*Record, error) {
	if record := s.fresh.take(ctx, id); record != nil {
		return record, nil
	}
	return s.Get(ctx, id)
}

func (s *Jobs) read(ctx context.Context, id string) (*Record, error) {
	msg, err := s.jobs.GetLastMsgForSubject(ctx, jobSubject+id)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, ErrNotFound
	}
	if err != nil {
		return nil, fmt.Errorf("read job %s: %w", id, err)
	}
	record, err := decodeRecord(msg.Header, msg.Data, msg.Sequence)
	if err != nil {
		return nil, broker.Final(err)
	}
	record.stored = msg.Time
	return record, nil
}
