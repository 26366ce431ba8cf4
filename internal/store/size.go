package store

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
)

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

// state asks a stream's leader what it holds.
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
