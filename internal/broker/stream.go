package broker

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const formatKey = "sluice_format"

// DuplicateWindow is the shortest that a stream may have. Sluice's messages have no ids to compare, and a starting
// server reads all that is within the window: with its default of two minutes, that can be gigabytes of prompts.
const DuplicateWindow = 100 * time.Millisecond

// OpenStream returns a file-backed stream, and makes it if it is not there.
// It refuses one that a later version of Sluice made in a newer format.
func (c *Conn) OpenStream(ctx context.Context, cfg jetstream.StreamConfig, format int) (stream jetstream.Stream, err error) {
	cfg.Replicas, cfg.Storage, cfg.Duplicates = c.Replicas, jetstream.FileStorage, DuplicateWindow
	cfg.Metadata = map[string]string{formatKey: strconv.Itoa(format)}
	err = Retry(ctx, func(ctx context.Context) error {
		stream, err = c.JS.Stream(ctx, cfg.Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			stream, err = c.JS.CreateStream(ctx, cfg)
		}
		const replicasNeedCluster = 10074
		if api, ok := errors.AsType[*jetstream.APIError](err); ok && api.ErrorCode == replicasNeedCluster {
			return Final(fmt.Errorf("SLUICE_REPLICAS=%d needs a NATS cluster: %w", c.Replicas, err))
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open stream %s (is JetStream on, with room to store?): %w", cfg.Name, err)
	}
	stored := stream.CachedInfo().Config
	if found, _ := strconv.Atoi(stored.Metadata[formatKey]); found > format {
		return nil, fmt.Errorf("stream %s has format %d and this version reads up to %d: upgrade Sluice", cfg.Name, found, format)
	}
	if stored.Replicas < c.Replicas {
		return nil, fmt.Errorf("SLUICE_REPLICAS is %d but stream %s was made with %d: raise every SLUICE stream and bucket "+
			"with `nats stream edit --replicas`, or lower the setting", c.Replicas, cfg.Name, stored.Replicas)
	}
	if cfg.AllowMsgTTL && !stored.AllowMsgTTL {
		return c.allowLifetimes(ctx, stream.CachedInfo())
	}
	return stream, nil
}

// TTL gives a message a lifetime of at least d.
func TTL(d time.Duration) jetstream.PublishOpt { return jetstream.WithMsgTTL(WholeSeconds(d)) }

// WholeSeconds returns the next whole second above d, which is how the server counts lifetimes.
func WholeSeconds(d time.Duration) time.Duration { return d.Truncate(time.Second) + time.Second }

// IsFull reports whether a write failed for want of space, which no quick retry mends.
func IsFull(err error) bool {
	const accountFull, serverFull, storeFailed = 10002, 10023, 10077
	api, ok := errors.AsType[*jetstream.APIError](err)
	return errors.Is(err, errLowDisk) || ok && (api.ErrorCode == accountFull || api.ErrorCode == serverFull || api.ErrorCode == storeFailed)
}

// IsConflict reports whether a compare-and-set lost.
func IsConflict(err error) bool {
	const replicatedConflict = 10164 // also sent while another write to the subject is in flight
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || api.ErrorCode == replicatedConflict)
}
