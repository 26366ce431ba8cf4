package store

import (
	"context"
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
)

// streamConfig is what the store's streams have in common. They have no size limits: a full one would drop acknowledged
// jobs or refuse their results, so ingress enforces the bounds. Direct gets are off, since a replica can be stale.
func streamConfig(name, subject string) jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: name, Subjects: []string{subject + ">"}, Discard: jetstream.DiscardNew, AllowRollup: true, AllowMsgTTL: true}
}

// To read or delete one message, the server loads the whole file that it is in. Files are 8 MB, and fair turns
// read a backlog in another order than it was written, so each body would cost 8 MB.
//
// No setting names that size. The server takes its smallest, 32 KB, for a stream that it expects to stay tiny, and
// its estimate is MaxMsgs × (MaxMsgSize + 290) in 64 bits. These two limits can never be reached, and make that
// product wrap round to 0. A body then has files of its own. A server that estimates otherwise only reads more.
const (
	smallFilesMaxMsgs    = 1 << 62
	smallFilesMaxMsgSize = 1<<20 - 290
)

// InSmallFiles makes a stream of large messages keep about one in each file.
func InSmallFiles(config jetstream.StreamConfig) jetstream.StreamConfig {
	config.MaxMsgs, config.MaxMsgSize = smallFilesMaxMsgs, smallFilesMaxMsgSize
	return config
}

func openBlobs(ctx context.Context, conn *broker.Conn) (*blobs, error) {
	config := InSmallFiles(streamConfig(blobStream, blobSubject))
	config.AllowDirect = true
	stream, err := conn.OpenStream(ctx, config, format)
	if err != nil {
		return nil, err
	}
	b := &blobs{conn: conn, reads: newLanes(), writes: newLanes()}
	b.places, _ = lru.New[string, place](maxPlaces) // it fails only for a size below 1
	err = broker.Retry(ctx, func(ctx context.Context) (err error) {
		if err := updateBlobStream(ctx, conn, stream.CachedInfo().Config); err != nil {
			return err
		}
		b.anyReplica, err = conn.BulkJS.Stream(ctx, blobStream)
		if err != nil {
			return err
		}
		b.leader, err = conn.BulkJS.Stream(ctx, blobStream)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", blobStream, err)
	}
	b.leader.CachedInfo().Config.AllowDirect = false // by which a handle chooses how to read
	return b, nil
}

// updateBlobStream brings up to date a stream that an earlier release made. Its files get small when the server next starts.
// With replicas its direct gets stay off, since a process of that release would take a stale miss for a lost body.
func updateBlobStream(ctx context.Context, conn *broker.Conn, config jetstream.StreamConfig) error {
	if config.MaxMsgs > 0 {
		return nil
	}
	config = InSmallFiles(config)
	config.AllowDirect, config.Duplicates = config.AllowDirect || config.Replicas == 1, broker.DuplicateWindow
	_, err := conn.JS.UpdateStream(ctx, config)
	return err
}
