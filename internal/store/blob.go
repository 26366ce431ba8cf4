package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
)

const (
	blobStream  = "SLUICE_BLOBS"
	blobSubject = bus.Prefix + "blob."
	// maxChunkBytes keeps a chunk, with its headers, within a stock server's max_payload.
	maxChunkBytes = 512 << 10
	// maxBytesInFlight bounds the chunks that are on their way in one lane.
	maxBytesInFlight = 2 << 20
	// maxPlaces is well above the attempts that a worker runs at once.
	maxPlaces = 8192
	// LargeBody is the size above which a body takes long enough to move that others must not queue behind it.
	LargeBody = 256 << 10
)

// Blob is a body that lies apart from its record, in numbered chunks that expire by themselves.
// NATS's object store would cost a consumer for each read, and has no lifetime for single objects.
type Blob struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
	// Held says that the record was stored first, and the chunks may follow later or never: see heldBodies.
	Held bool `json:"held,omitempty"`
}

func newBlob(body []byte) *Blob { return &Blob{Name: rand.Text(), Size: int64(len(body))} }

func (b *Blob) subject(chunk string) string { return blobSubject + b.Name + "." + chunk }

// blobs writes, reads and deletes blobs, over the connection for bulk data.
type blobs struct {
	conn *broker.Conn
	// anyReplica reads a chunk as it is, where the stream allows that. A replica may not have it yet.
	// The leader's answer is certain, but comes in base64.
	anyReplica, leader jetstream.Stream
	reads, writes      lanes
	// places remembers where the blobs of one chunk were found, by name.
	places *lru.Cache[string, place]
}

// A place is a chunk's sequence in the stream. A power cut can give that to another chunk, so it holds only until the next reconnection.
type place struct{ seq, reconnects uint64 }

func (b *blobs) reconnects() uint64 { return b.conn.BulkJS.Conn().Stats().Reconnects }

// lanes bound the bytes in flight, for large bodies and for the others apart.
type lanes struct{ small, large *semaphore.Weighted }

func newLanes() lanes {
	return lanes{semaphore.NewWeighted(maxBytesInFlight), semaphore.NewWeighted(maxBytesInFlight)}
}

// move waits for a turn for one of a blob's chunks, and retries try as broker.Retry does.
func (l lanes) move(ctx context.Context, blob *Blob, try func(context.Context) error) error {
	lane, bytes := l.small, min(blob.Size, maxChunkBytes)
	if blob.Size > LargeBody {
		lane = l.large
	}
	if err := lane.Acquire(ctx, bytes); err != nil {
		return err
	}
	defer lane.Release(bytes)
	return broker.Retry(ctx, try)
}

func (b *blobs) write(ctx context.Context, blob *Blob, body []byte, ttl time.Duration) error {
	chunkBytes := maxChunkBytes
	if limit := int(b.conn.NATS.MaxPayload() / 2); limit > 0 {
		chunkBytes = min(chunkBytes, limit)
	}
	for n := 0; len(body) > 0; n++ {
		chunk := body[:min(len(body), chunkBytes)]
		body = body[len(chunk):]
		// A try that is repeated stores its chunk twice. At worst one copy stays until it expires.
		err := b.writes.move(ctx, blob, func(ctx context.Context) error {
			_, err := b.conn.BulkJS.Publish(ctx, blob.subject(strconv.Itoa(n)), chunk, broker.TTL(ttl))
			if broker.IsFull(err) {
				return broker.Final(err)
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("store body: %w", err)
		}
	}
	return nil
}

func (b *blobs) read(ctx context.Context, blob *Blob) (body []byte, err error) {
	for n := 0; int64(len(body)) < blob.Size; n++ {
		chunk, err := b.readChunk(ctx, blob, n)
		if err != nil || int64(len(chunk)) == blob.Size {
			return chunk, err
		}
		if body == nil {
			body = make([]byte, 0, blob.Size)
		}
		body = append(body, chunk...)
	}
	return body, nil
}

func (b *blobs) readChunk(ctx context.Context, blob *Blob, n int) (chunk []byte, err error) {
	subject := blob.subject(strconv.Itoa(n))
	err = b.reads.move(ctx, blob, func(ctx context.Context) error {
		reconnects := b.reconnects()
		msg, err := b.anyReplica.GetLastMsgForSubject(ctx, subject)
		if err != nil && ctx.Err() == nil {
			msg, err = b.leader.GetLastMsgForSubject(ctx, subject)
		}
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return broker.Final(ErrNotFound)
		}
		if err != nil {
			return err
		}
		chunk = msg.Data
		if int64(len(chunk)) == blob.Size {
			b.places.Add(blob.Name, place{msg.Sequence, reconnects})
		}
		return nil
	})
	return chunk, err
}

// delete goes by the blob's place if it can, because to purge a subject the server walks its whole list of files.
func (b *blobs) delete(ctx context.Context, blob *Blob) error {
	found, known := b.places.Peek(blob.Name)
	b.places.Remove(blob.Name)
	if known && found.reconnects == b.reconnects() && b.leader.DeleteMsg(ctx, found.seq) == nil {
		return nil
	}
	return b.leader.Purge(ctx, jetstream.WithPurgeSubject(blob.subject("*")))
}
