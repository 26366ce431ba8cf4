package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/broker"
)

const (
	// A body this small stays in its record, where it costs no write, read or delete of its own.
	// An answer may be larger, because whoever reads a finished record wants the answer too.
	maxInlineRequest = 8 << 10
	maxInlineAnswer  = 32 << 10
	// blobGrace is how long a request's blob outlasts the job's wait, should a crash leave it behind.
	blobGrace = 24 * time.Hour
	// heldBodyTimeout is how long a reader waits for another process to write a body that it holds.
	heldBodyTimeout = 10 * time.Second
)

// attachRequest gives a new record its body.
func (s *Jobs) attachRequest(ctx context.Context, record *Record, body []byte) error {
	if len(body) > maxInlineRequest && record.Holder != "" {
		record.Blob = s.held.add(record, body)
		if record.Blob != nil {
			return nil
		}
	}
	return s.attachBody(ctx, record, body, maxInlineRequest, record.MaxWait+blobGrace)
}

// attachBody gives a record its body: inline if it is small enough, or else in a blob that lasts for ttl.
func (s *Jobs) attachBody(ctx context.Context, record *Record, body []byte, maxInline int, ttl time.Duration) error {
	if len(body) <= maxInline {
		record.body, record.Blob = body, nil
		return nil
	}
	record.body, record.Blob = nil, newBlob(body)
	err := s.blobs.write(ctx, record.Blob, body, ttl)
	if err != nil {
		s.deleteBlob(ctx, record.Blob)
	}
	return err
}

// Body returns a queued job's request, or a finished job's answer. It is ErrNotFound once the job has moved on.
func (s *Jobs) Body(ctx context.Context, record *Record) ([]byte, error) {
	if record.Blob == nil {
		return record.body, nil
	}
	body, err := s.blobs.read(ctx, record.Blob)
	for until := time.Now().Add(heldBodyTimeout); record.Blob.Held && errors.Is(err, ErrNotFound) && time.Now().Before(until); {
		if !broker.Sleep(ctx, 50*time.Millisecond) {
			return nil, ctx.Err()
		}
		body, err = s.blobs.read(ctx, record.Blob)
	}
	if errors.Is(err, ErrNotFound) {
		s.noteIfLost(ctx, record)
	}
	if err != nil {
		return nil, fmt.Errorf("read the body of job %s: %w", record.ID, err)
	}
	return body, nil
}

// deleteBlob removes a blob now, rather than when it expires.
func (s *Jobs) deleteBlob(ctx context.Context, blob *Blob) {
	if blob == nil {
		return
	}
	if neverWritten := s.held.remove(blob); neverWritten {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if err := s.blobs.delete(ctx, blob); err != nil {
		s.log.Warn("a body stays stored until it expires", "error", err)
	}
}
