package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
)

const (
	blobStream  = "SLUICE_BLOBS"
	blobSubject = bus.Prefix + "blob."
	// blobGrace is how long a request's blob outlasts the job's wait, should a crash leave it behind.
	blobGrace = 24 * time.Hour
	// maxInlineBytes keeps a record, with its headers, within a stock server's max_payload.
	maxInlineBytes = 512 << 10
)

// Blob is a body too large for one message, stored in numbered chunks that
// expire by themselves. NATS's object store would cost a consumer for each
// read, and has no lifetime for single objects.
type Blob struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}

func (b *Blob) subject(chunk string) string { return blobSubject + b.Name + "." + chunk }

// attachBody gives a record its body: inline if that fits in one message, or else in a blob that lasts for ttl.
func (s *Jobs) attachBody(ctx context.Context, record *Record, body []byte, ttl time.Duration) error {
	maxBytes := maxInlineBytes
	if limit := int(s.conn.NATS.MaxPayload() / 2); limit > 0 {
		maxBytes = min(maxBytes, limit)
	}
	if len(body) <= maxBytes {
		record.body, record.Blob = body, nil
		return nil
	}
	record.body, record.Blob = nil, &Blob{Name: rand.Text(), Size: int64(len(body))}
	n := 0
	for chunk := range slices.Chunk(body, maxBytes) {
		err := broker.Retry(ctx, func(ctx context.Context) error {
			_, err := s.conn.JS.Publish(ctx, record.Blob.subject(strconv.Itoa(n)), chunk,
				jetstream.WithMsgID(record.Blob.Name+strconv.Itoa(n)), broker.TTL(ttl))
			if broker.IsFull(err) {
				return broker.Final(err)
			}
			return err
		})
		if err != nil {
			s.deleteBlob(ctx, record.Blob)
			return fmt.Errorf("store large body: %w", err)
		}
		n++
	}
	return nil
}

// Body returns a queued job's request, or a finished job's answer. It is ErrNotFound once the job has moved on.
func (s *Jobs) Body(ctx context.Context, record *Record) ([]byte, error) {
	if record.Blob == nil {
		return record.body, nil
	}
	body := make([]byte, 0, record.Blob.Size)
	for n := 0; int64(len(body)) < record.Blob.Size; n++ {
		err := broker.Retry(ctx, func(ctx context.Context) error {
			chunk, err := s.blobs.GetLastMsgForSubject(ctx, record.Blob.subject(strconv.Itoa(n)))
			if errors.Is(err, jetstream.ErrMsgNotFound) {
				return broker.Final(ErrNotFound)
			}
			if err == nil {
				body = append(body, chunk.Data...)
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("read large body of job %s: %w", record.ID, err)
		}
	}
	return body, nil
}

// deleteBlob removes a blob now, rather than when it expires.
func (s *Jobs) deleteBlob(ctx context.Context, blob *Blob) {
	if blob == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if err := s.blobs.Purge(ctx, jetstream.WithPurgeSubject(blob.subject("*"))); err != nil {
		s.log.Warn("a large body stays stored until it expires", "error", err)
	}
}
