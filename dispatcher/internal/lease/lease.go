// Package lease lets one dispatcher at a time be the active one.
//
// The lease is a key in a bucket whose entries expire. Its holder counts its
// time from when it sent each renewal and stops short of the bucket's TTL, so
// it has stopped before anyone else can start, whatever their clocks say.
package lease

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/tick"
)

const (
	key        = "dispatcher"
	ttl        = 3 * time.Second
	validFor   = 2600 * time.Millisecond
	renewEvery = 400 * time.Millisecond
	tryEvery   = 150 * time.Millisecond
	tryTimeout = time.Second
)

// Bucket is where the lease lives.
type Bucket struct {
	kv     jetstream.KeyValue
	holder string
}

// Open makes the bucket if it is not there. Holder names this process.
func Open(ctx context.Context, conn *broker.Conn, holder string) (*Bucket, error) {
	b := &Bucket{holder: holder}
	// The TTL is the bucket's, because an update drops a key's own. It is stored on disk so that epochs never repeat.
	cfg := jetstream.KeyValueConfig{Bucket: "SLUICE_LEASE", TTL: ttl, Replicas: conn.Replicas}
	err := broker.Retry(ctx, func(ctx context.Context) (err error) {
		b.kv, err = conn.JS.KeyValue(ctx, cfg.Bucket)
		if err != nil {
			b.kv, err = conn.JS.CreateKeyValue(ctx, cfg)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open the dispatcher's lease: %w", err)
	}
	return b, nil
}

// Lease is the right to be the active dispatcher, for one term.
type Lease struct {
	// Epoch is higher than that of every lease before. The first ever is 1.
	Epoch uint64

	bucket   *Bucket
	revision uint64
	expires  atomic.Pointer[time.Time]
}

// Acquire waits until the lease is free and takes it. It returns nil if ctx ends first.
func (b *Bucket) Acquire(ctx context.Context) *Lease {
	for {
		sent := time.Now()
		tryCtx, cancel := context.WithTimeout(ctx, tryTimeout)
		revision, err := b.kv.Create(tryCtx, key, []byte(b.holder))
		cancel()
		if err == nil {
			l := &Lease{Epoch: revision, bucket: b}
			l.extend(revision, sent)
			return l
		}
		if !broker.Sleep(ctx, tryEvery) {
			return nil
		}
	}
}

func (l *Lease) extend(revision uint64, sent time.Time) {
	l.revision = revision
	l.expires.Store(new(sent.Add(validFor)))
}

// Valid reports whether the holder may still act.
func (l *Lease) Valid() bool { return time.Now().Before(*l.expires.Load()) }

// Keep renews the lease, and returns when it has lapsed or ctx has ended.
func (l *Lease) Keep(ctx context.Context) {
	for tick.Wait(ctx, renewEvery) && l.Valid() {
		l.renew(context.WithoutCancel(ctx)) // cut short, it would leave Release without the revision
	}
}

func (l *Lease) renew(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	sent := time.Now()
	revision, err := l.bucket.kv.Update(ctx, key, []byte(l.bucket.holder), l.revision)
	if err == nil && l.Valid() {
		l.extend(revision, sent)
		return
	}
	// A renewal whose answer was lost has moved the revision on.
	if entry, err := l.bucket.kv.Get(ctx, key); err == nil && string(entry.Value()) == l.bucket.holder {
		l.revision = max(l.revision, entry.Revision())
	}
}

// Release frees the lease at once, for a standby. Call it after Keep has returned and the holder has stopped.
func (l *Lease) Release() {
	ctx, cancel := context.WithTimeout(context.Background(), tryTimeout)
	defer cancel()
	_ = l.bucket.kv.Delete(ctx, key, jetstream.LastRevision(l.revision)) // failing that, it expires
}
