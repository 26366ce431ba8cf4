package requestlog

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/pkg/policy"
)

// format is the version of everything that this package stores.
const format = 1

// A stream is one of the log's two. The server drops its oldest messages, by age and by its share of max_bytes.
type stream struct {
	name, subject string
	eighths       int64
}

var (
	batches  = stream{"SLUICE_REQUESTS", bus.Prefix + "requests.batch", 7}
	segments = stream{"SLUICE_REQUESTS_INDEX", bus.Prefix + "requests.index", 1}
)

// bound gives a stream's configuration the policy's limits.
func (s stream) bound(cfg jetstream.StreamConfig, bounds policy.RequestLog) jetstream.StreamConfig {
	cfg.MaxAge, cfg.MaxBytes = max(bounds.Keep, time.Second), bounds.MaxBytes/8*s.eighths
	return cfg
}

// publish stores a message, and first makes the stream if it is not there: never made, deleted, or lost.
func (l *Log) publish(ctx context.Context, s stream, data []byte, opts ...jetstream.PublishOpt) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	_, err := l.conn.BulkJS.Publish(ctx, s.subject, data, append(opts, jetstream.WithRetryAttempts(0))...)
	if !errors.Is(err, jetstream.ErrNoStreamResponse) {
		return err
	}
	// Direct gets skip base64. A message never changes, and a replica that lags lacks only the newest.
	cfg := s.bound(jetstream.StreamConfig{Name: s.name, Subjects: []string{s.subject}, AllowDirect: true}, l.bounds())
	if _, err := l.conn.OpenStream(ctx, cfg, format); err != nil {
		return err
	}
	_, err = l.conn.BulkJS.Publish(ctx, s.subject, data, opts...)
	return err
}

// open returns a stream with its present state, or nil if it is not there.
func (l *Log) open(ctx context.Context, s stream) (jetstream.Stream, error) {
	handle, err := l.conn.BulkJS.Stream(ctx, s.name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	}
	return handle, err
}

// span returns the sequences of a stream's first and last messages. The first is the greater if it has none.
func span(handle jetstream.Stream) (first, last uint64) {
	if handle == nil {
		return 1, 0
	}
	state := handle.CachedInfo().State
	return max(1, state.FirstSeq), state.LastSeq
}

// get returns one message, or nil if it has gone.
func get(ctx context.Context, handle jetstream.Stream, seq uint64) (msg *jetstream.RawStreamMsg, err error) {
	err = broker.Retry(ctx, func(ctx context.Context) error {
		msg, err = handle.GetMsg(ctx, seq)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		}
		return err
	})
	return msg, err
}

// getEach hands visit the messages of some sequences in turn, except those that have gone, until it returns false.
// It reads a few ahead, since a search may need thousands and the server may be a millisecond away.
func getEach(ctx context.Context, handle jetstream.Stream, seqs []uint64, visit func(*jetstream.RawStreamMsg) bool) error {
	const readAhead = 8
	type result struct {
		msg *jetstream.RawStreamMsg
		err error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var coming []chan result
	for len(seqs) > 0 || len(coming) > 0 {
		for ; len(seqs) > 0 && len(coming) < readAhead; seqs = seqs[1:] {
			done := make(chan result, 1)
			coming = append(coming, done)
			go func(seq uint64) {
				msg, err := get(ctx, handle, seq)
				done <- result{msg, err}
			}(seqs[0])
		}
		next := <-coming[0]
		coming = coming[1:]
		if next.err != nil || next.msg != nil && !visit(next.msg) {
			return next.err
		}
	}
	return nil
}

// descending lists the sequences from last down to first, which is at least 1.
func descending(last, first uint64) (seqs []uint64) {
	for seq := last; seq >= first; seq-- {
		seqs = append(seqs, seq)
	}
	return seqs
}
