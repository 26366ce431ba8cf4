// Package issued records which provider issued each id of stored state, and to which key.
//
// A worker writes the record before it passes the id on. An ingress reads it when a request names the id,
// to send the job to that provider, or to refuse another key. Only a hash of the id is stored.
package issued

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
)

const (
	// Stream holds the records.
	Stream = "SLUICE_ISSUED"
	// A subject goes on with a hash of the id and one of the key, since some servers give the same id more than once.
	subjectPrefix = bus.Prefix + "issued."
	keyHashLength = 8
	format        = 1

	// lifetime is as long as OpenAI keeps a response.
	lifetime = 30 * 24 * time.Hour
	// maxRecords bounds the stream, and so the NATS server's index of it: up to 400 bytes each. The oldest give way.
	maxRecords = 500_000
	// maxCached bounds the lookups that a process remembers, each for cacheLifetime.
	maxCached     = 50_000
	cacheLifetime = 10 * time.Minute
	// maxParallel bounds the reads or writes of one call that are in flight.
	maxParallel = 16
)

// Origin says where an id came from. It is zero for one that has no record.
type Origin struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
	Key      string `json:"key,omitempty"` // its name and generation, as work.Owner.In writes them; empty on a keyless API
}

// BelongsToAnother reports whether the id was given to some other key than the named one.
func (o Origin) BelongsToAnother(key string) bool { return o.Key != "" && o.Key != key }

// Records is one process's access to the records. It is safe for concurrent use.
type Records struct {
	js     jetstream.JetStream
	stream jetstream.Stream
	cache  *lru.Cache[address, cached]
}

type cached struct {
	origin Origin
	until  time.Time
}

// An address is where the record of an id and a key lies.
type address struct{ id, key string }

func addressOf(ref work.StateRef, key string) address {
	return address{store.SubjectHash(string(ref.Kind), ref.ID), store.SubjectHash(key)[:keyHashLength]}
}

func (a address) subject() string { return subjectPrefix + a.id + "." + a.key }

// Open makes the stream if it is not there.
func Open(ctx context.Context, conn *broker.Conn) (*Records, error) {
	stream, err := conn.OpenStream(ctx, jetstream.StreamConfig{
		Name: Stream, Subjects: []string{subjectPrefix + "*.*"}, MaxMsgsPerSubject: 1, MaxMsgs: maxRecords, MaxAge: lifetime,
	}, format)
	if err != nil {
		return nil, err
	}
	cache, _ := lru.New[address, cached](maxCached) // fails only for a size of 0
	return &Records{js: conn.JS, stream: stream, cache: cache}, nil
}

// Record stores the origin of some ids. It keeps trying until ctx ends.
func (r *Records) Record(ctx context.Context, origin Origin, refs []work.StateRef) error {
	data, err := json.Marshal(origin)
	if err != nil {
		return err
	}
	var writes errgroup.Group
	writes.SetLimit(maxParallel)
	for _, ref := range refs {
		at := addressOf(ref, origin.Key)
		r.cache.Remove(at)
		writes.Go(func() error {
			return broker.Retry(ctx, func(ctx context.Context) error {
				_, err := r.js.Publish(ctx, at.subject(), data)
				if broker.IsFull(err) {
					return broker.Final(err)
				}
				return err
			})
		})
	}
	return writes.Wait()
}

// Find returns the origin of each id that a key names: the key's own record if it has one, or else another key's.
// Agents replay their whole history on every turn, so only what is new to this process is read from the store.
func (r *Records) Find(ctx context.Context, key string, refs []work.StateRef) ([]Origin, error) {
	origins, now := make([]Origin, len(refs)), time.Now()
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(maxParallel)
	for i, ref := range refs {
		at := addressOf(ref, key)
		if known, ok := r.cache.Get(at); ok && now.Before(known.until) {
			origins[i] = known.origin
			continue
		}
		reads.Go(func() error {
			origin, err := r.read(ctx, at, key)
			if err != nil {
				return fmt.Errorf("read where an id came from: %w", err)
			}
			origins[i] = origin
			// A conversation or a container gets its record when it is first used. Encrypted content has one at once, or never.
			if origin.Provider != "" && origin.Key == key || origin.Provider == "" && ref.Kind == work.EncryptedState {
				r.cache.Add(at, cached{origin, now.Add(cacheLifetime)})
			}
			return nil
		})
	}
	return origins, reads.Wait()
}

func (r *Records) read(ctx context.Context, at address, key string) (Origin, error) {
	latest, err := r.readLast(ctx, address{at.id, "*"})
	if err != nil || !latest.BelongsToAnother(key) {
		return latest, err
	}
	own, err := r.readLast(ctx, at)
	if own.Provider == "" {
		return latest, err
	}
	return own, err
}

func (r *Records) readLast(ctx context.Context, at address) (origin Origin, err error) {
	err = broker.Retry(ctx, func(ctx context.Context) error {
		msg, err := r.stream.GetLastMsgForSubject(ctx, at.subject())
		switch {
		case errors.Is(err, jetstream.ErrMsgNotFound):
			return nil
		case err != nil:
			return err
		default:
			return broker.Final(json.Unmarshal(msg.Data, &origin))
		}
	})
	return origin, err
}
