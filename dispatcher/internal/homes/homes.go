// Package homes tells other dispatchers, and later runs of this one, which member of a pool has each conversation in its cache.
//
// A home that is lost costs one cold cache and nothing else. So nothing here is retried for long, and no failure reaches a job.
package homes

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/dispatcher/internal/core"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
)

const (
	streamName = "SLUICE_HOMES"
	subject    = bus.Prefix + "homes"
	format     = 1
	// maxBytes has room for more homes than the core remembers.
	maxBytes = 32 << 20

	writeInterval = time.Second
	writeTimeout  = time.Second
	maxUnwritten  = 20_000
	maxBatch      = 500

	catchUpTimeout = 2 * time.Second
	retryInterval  = 5 * time.Second
)

// A batch is one message of the stream.
type batch struct {
	Writer string      `json:"writer"`
	Homes  []core.Home `json:"homes"`
}

// Store writes one dispatcher's homes, and reads those of the others.
type Store struct {
	conn    *broker.Conn
	process string
	learn   func([]core.Home)
	log     *slog.Logger

	caughtUp     chan struct{}
	markCaughtUp func()

	mu        sync.Mutex
	unwritten []core.Home
}

// New returns a store that hands learn what other processes wrote, oldest first. It touches NATS only in Run.
func New(conn *broker.Conn, process string, learn func([]core.Home), log *slog.Logger) *Store {
	caughtUp := make(chan struct{})
	return &Store{conn: conn, process: process, learn: learn, log: log, caughtUp: caughtUp, markCaughtUp: sync.OnceFunc(func() { close(caughtUp) })}
}

// Add has homes written soon. It does not block.
func (s *Store) Add(homes []core.Home) {
	if len(homes) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unwritten = append(s.unwritten, homes[:min(len(homes), maxUnwritten-len(s.unwritten))]...)
}

// CatchUp waits, though not for long, until Run has read what was stored before it began.
func (s *Store) CatchUp(ctx context.Context) {
	select {
	case <-s.caughtUp:
	case <-time.After(catchUpTimeout):
	case <-ctx.Done():
	}
}

// Run reads and writes until ctx ends, and then writes what is left.
func (s *Store) Run(ctx context.Context) {
	var reading sync.WaitGroup
	defer reading.Wait()
	reading.Go(func() { s.follow(ctx) })
	for running := true; running; {
		running = broker.Sleep(ctx, writeInterval)
		s.write(context.WithoutCancel(ctx))
	}
}

func (s *Store) write(ctx context.Context) {
	s.mu.Lock()
	homes := s.unwritten
	s.unwritten = nil
	s.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	for part := range slices.Chunk(homes, maxBatch) {
		data, _ := json.Marshal(batch{s.process, part}) // plain data
		if _, err := s.conn.JS.Publish(ctx, subject, data); err != nil {
			s.log.Debug("could not store where conversations are", "error", err)
			return
		}
	}
}

func (s *Store) follow(ctx context.Context) {
	var read, end uint64
	var created time.Time
	follower := broker.Follower{
		Conn: s.conn, Stream: streamName, Prefetch: jetstream.PullMaxMessages(64), Heartbeat: 2 * time.Second, CreateTimeout: 5 * time.Second,
		Resume: func(ctx context.Context) (uint64, error) {
			info, err := s.open(ctx)
			if err != nil {
				s.markCaughtUp()
				s.log.Warn("a change of dispatcher may move conversations to other members of their pools", "error", err)
				broker.Sleep(ctx, retryInterval)
				return 0, err
			}
			if !info.Created.Equal(created) || info.State.LastSeq < read { // its numbers have started again
				created, read = info.Created, 0
			}
			end = info.State.LastSeq
			if info.State.Msgs == 0 {
				s.markCaughtUp()
			}
			return read, nil
		},
		Handle: func(msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
			// This process's own core is ahead of what it wrote.
			var b batch
			if err := json.Unmarshal(msg.Data(), &b); err == nil && b.Writer != s.process {
				s.learn(b.Homes)
			}
			read = meta.Sequence.Stream
			if read >= end {
				s.markCaughtUp()
			}
			return nil
		},
		ShouldRetry: func(error) bool { return true },
	}
	_ = follower.Run(ctx) // it ends only with ctx
}

func (s *Store) open(ctx context.Context) (*jetstream.StreamInfo, error) {
	stream, err := s.conn.OpenStream(ctx, jetstream.StreamConfig{
		Name: streamName, Subjects: []string{subject}, MaxAge: 2 * core.HomeRenewal, MaxBytes: maxBytes,
	}, format)
	if err != nil {
		return nil, err
	}
	return stream.CachedInfo(), nil
}
