// Package control holds the policy in force, and what operators change at run time:
// the policy file, created keys and pauses.
package control

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	bucket    = "SLUICE_CONTROL"
	recordKey = "state"

	// The record is polled, because a KV watch can take ten seconds to notice that its node is gone.
	pollEvery   = 200 * time.Millisecond
	pollTimeout = 700 * time.Millisecond

	// patience is how many reads in a row may fail before that is logged.
	patience = 10
)

// Control is one process's view. It is safe for concurrent use.
type Control struct {
	conn    *broker.Conn
	log     *slog.Logger
	current atomic.Pointer[published]

	// syncing is held around each read of the store, so that an older record never replaces a newer.
	syncing sync.Mutex
	seen    revision

	mu        sync.Mutex
	file      *policy.Policy
	fileError string
	record    record
}

type published struct {
	state   *State
	changed chan struct{}
}

// revision identifies a stored record. The time tells it from one of a bucket that was lost and made again.
type revision struct {
	seq      uint64
	storedAt int64
}

// Open returns once the created keys and the pauses are loaded. It keeps trying until ctx ends.
func Open(ctx context.Context, conn *broker.Conn, first *policy.Policy, log *slog.Logger) (*Control, error) {
	c := &Control{conn: conn, log: log, file: first}
	c.update(func() {})
	tries := 0
	err := broker.Retry(ctx, func(ctx context.Context) error {
		_, _, err := c.sync(ctx)
		if tries++; err != nil && tries == patience {
			log.Warn("waiting for JetStream", "error", err)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("load created keys and pauses: %w", err)
	}
	if err := c.checkPolicy(first); err != nil {
		return nil, err
	}
	return c, nil
}

// State returns what is in force.
func (c *Control) State() *State { return c.current.Load().state }

// Changed returns a channel that is closed at the next change. Take it before State, so as to miss none.
func (c *Control) Changed() <-chan struct{} { return c.current.Load().changed }

// SetPolicy puts a policy in force in place of the file's, unchecked.
func (c *Control) SetPolicy(p *policy.Policy) {
	c.update(func() { c.file, c.fileError = p, "" })
}

func (c *Control) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	next := &published{newState(c.file, c.record, c.fileError), make(chan struct{})}
	if old := c.current.Swap(next); old != nil {
		close(old.changed)
	}
}

// Run follows what other processes change, and returns nil when ctx ends.
// While NATS is away, what was last seen stays in force.
func (c *Control) Run(ctx context.Context) error {
	for failures := 0; broker.Sleep(ctx, pollEvery); {
		pollCtx, cancel := context.WithTimeout(ctx, pollTimeout)
		_, _, err := c.sync(pollCtx)
		cancel()
		if err == nil {
			failures = 0
		} else if failures++; failures == patience {
			c.log.Warn("cannot read created keys and pauses; the last seen stay in force", "error", err)
		}
	}
	return nil
}

// sync puts the latest record in force, and returns a copy of it with the sequence that replacing it must expect.
func (c *Control) sync(ctx context.Context) (record, uint64, error) {
	c.syncing.Lock()
	defer c.syncing.Unlock()
	// Only the stream's leader says which record is the latest; a KV get may be answered by a replica that lags.
	stream, err := c.stream(ctx)
	if err != nil {
		return record{}, 0, err
	}
	var latest revision
	if state := stream.CachedInfo().State; state.Msgs > 0 {
		latest = revision{state.LastSeq, state.LastTime.UnixNano()}
	}
	if latest != c.seen {
		r, err := readRecord(ctx, stream, latest.seq)
		if err != nil {
			return record{}, 0, err
		}
		c.seen = latest
		c.update(func() {
			r.Keyed = r.Keyed || c.record.Keyed // losing the store does not open the API either
			c.record = r
		})
	}
	_, r := c.sources()
	return r.clone(), latest.seq, nil
}

func (c *Control) sources() (*policy.Policy, record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.file, c.record
}

func (c *Control) stream(ctx context.Context) (jetstream.Stream, error) {
	stream, err := c.conn.JS.Stream(ctx, "KV_"+bucket)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return stream, err
	}
	_, err = c.conn.JS.CreateKeyValue(ctx, jetstream.KeyValueConfig{
		Bucket: bucket, Description: "Sluice: created keys and pauses",
		Storage: jetstream.FileStorage, Replicas: c.conn.Replicas,
	})
	if err != nil {
		return nil, fmt.Errorf("create bucket %s: %w", bucket, finalIfMisconfigured(err))
	}
	return c.conn.JS.Stream(ctx, "KV_"+bucket)
}

func finalIfMisconfigured(err error) error {
	const replicasNeedCluster = 10074
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && api.ErrorCode == replicasNeedCluster {
		return broker.Final(fmt.Errorf("SLUICE_REPLICAS above 1 needs a NATS cluster: %w", err))
	}
	return err
}

func readRecord(ctx context.Context, stream jetstream.Stream, seq uint64) (record, error) {
	if seq == 0 {
		return record{}, nil
	}
	msg, err := stream.GetMsg(ctx, seq)
	if err != nil {
		return record{}, fmt.Errorf("read bucket %s: %w", bucket, err)
	}
	r, err := decodeRecord(msg.Data)
	if err != nil {
		return record{}, broker.Final(err)
	}
	return r, nil
}
