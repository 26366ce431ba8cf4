// Package store keeps jobs in JetStream, one subject for each.
//
// The queued record is created with expected sequence 0, so a repeated write
// makes no second job. The finished record replaces it by rollup and
// compare-and-set, so a job has exactly one result however many workers,
// cancellations and expiries race for it.
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/metrics"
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

	jobs, blobs, finished jetstream.Stream
	fresh                 freshRecords
}

// Open makes the store's streams if they are not there.
func Open(ctx context.Context, conn *broker.Conn, m *metrics.Metrics, log *slog.Logger) (*Jobs, error) {
	s := &Jobs{conn: conn, log: log, metrics: m}
	for _, stream := range []struct {
		handle        *jetstream.Stream
		name, subject string
	}{
		{&s.jobs, jobStream, jobSubject},
		{&s.blobs, blobStream, blobSubject},
		{&s.finished, finishedStream, finishedSubject},
	} {
		// No limits: at one, a stream drops acknowledged jobs or refuses their
		// results. Ingress enforces the bounds. No direct gets: they can be stale.
		var err error
		*stream.handle, err = conn.OpenStream(ctx, jetstream.StreamConfig{
			Name:        stream.name,
			Subjects:    []string{stream.subject + ">"},
			Discard:     jetstream.DiscardNew,
			AllowRollup: true,
			AllowMsgTTL: true,
		}, format)
		if err != nil {
			return nil, err
		}
	}
	_, err := s.Size(ctx) // sets the clock
	return s, err
}

// Put stores a new job. If the id is taken it stores nothing, and returns the record that has it.
func (s *Jobs) Put(ctx context.Context, job *Record, body []byte) (earlier *Record, err error) {
	job.Format, job.Created = format, s.conn.Clock.Now()
	if err := s.attachBody(ctx, job, body, job.MaxWait+blobGrace); err != nil {
		return nil, err
	}
	msg, err := job.message()
	if err != nil {
		return nil, err
	}
	s.fresh.expect(job)
	err = broker.Retry(ctx, func(ctx context.Context) error {
		ack, err := s.conn.JS.PublishMsg(ctx, msg, jetstream.WithExpectLastSequencePerSubject(0))
		switch {
		case err == nil:
			job.Seq = ack.Sequence
		case broker.IsFull(err):
			return broker.Final(err)
		case broker.IsConflict(err):
			earlier, err = s.read(ctx, job.ID)
		}
		return err
	})
	if earlier != nil && earlier.Created.Equal(job.Created) { // our own, from a try that timed out
		job.Seq, earlier = earlier.Seq, nil
	}
	s.fresh.confirm(job, err == nil && earlier == nil)
	if earlier != nil {
		s.deleteBlob(ctx, job.Blob)
	}
	job.body = nil // a waiting caller should not hold its prompt in memory
	if err != nil {
		return nil, fmt.Errorf("store job: %w", err)
	}
	return earlier, nil
}

// Get returns a job's record as it stands, or ErrNotFound.
func (s *Jobs) Get(ctx context.Context, id string) (job *Record, err error) {
	err = broker.Retry(ctx, func(ctx context.Context) error {
		if job, err = s.read(ctx, id); errors.Is(err, ErrNotFound) {
			return broker.Final(err)
		}
		return err
	})
	return job, err
}

// GetNew is Get for a job's first attempt. It saves the read if this process has only just stored the job.
func (s *Jobs) GetNew(ctx context.Context, id string) (*Record, error) {
	if job := s.fresh.take(ctx, id); job != nil {
		return job, nil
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
	job, err := decodeRecord(msg.Header, msg.Data, msg.Sequence)
	if err != nil {
		return nil, broker.Final(err)
	}
	return job, nil
}

// Size is how much the store holds, results included.
type Size struct {
	Records int
	Bytes   int64
	LastSeq uint64
}

// Size measures the store.
func (s *Jobs) Size(ctx context.Context) (size Size, err error) {
	err = broker.Retry(ctx, func(ctx context.Context) error {
		jobs, err := s.state(ctx, jobStream)
		if err != nil {
			return err
		}
		blobs, err := s.state(ctx, blobStream)
		size = Size{Records: int(jobs.Msgs), Bytes: int64(jobs.Bytes + blobs.Bytes), LastSeq: jobs.LastSeq}
		return err
	})
	return size, err
}

func (s *Jobs) state(ctx context.Context, name string) (jetstream.StreamState, error) {
	asked := time.Now()
	// A handle of its own, because Info on a shared one races with its other users.
	stream, err := s.conn.JS.Stream(ctx, name)
	if err != nil {
		return jetstream.StreamState{}, fmt.Errorf("measure %s: %w", name, err)
	}
	info := stream.CachedInfo()
	if info.Cluster != nil && info.Cluster.Leader == "" && info.Config.Replicas > 1 {
		return jetstream.StreamState{}, fmt.Errorf("measure %s: it has no leader", name)
	}
	if name == jobStream {
		s.conn.Clock.Observe(asked, info.TimeStamp)
	}
	return info.State, nil
}
