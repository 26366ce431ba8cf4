package store

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"time"
	"unique"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
)

// KeptResults counts the bytes that each key's kept results take up. It reads them off the job stream,
// so every process comes to the same count, and none has to store it.
type KeptResults struct {
	store *Jobs
	stop  func()

	mu      sync.Mutex
	results []keptResult // in the stream's order
	bytes   map[string]int64
	pruned  time.Time
	seen    uint64 // the last sequence read
	atEnd   bool   // nothing came after it then
}

type keptResult struct {
	seq             uint64
	key             unique.Handle[string]
	bytes           int64
	stored, expires int64 // in Unix seconds
}

// CountKeptResults follows the job stream until Stop. That costs about as much as a standby dispatcher.
func (s *Jobs) CountKeptResults() *KeptResults {
	k := &KeptResults{store: s, bytes: map[string]int64{}}
	follower := broker.Follower{
		Conn: s.conn, Stream: jobStream, HeadersOnly: true,
		Prefetch: jetstream.PullMaxMessages(4096), Heartbeat: 2 * time.Second, CreateTimeout: resumeTimeout,
		Resume: k.startOver, Handle: k.count, ShouldRetry: func(error) bool { return true },
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = follower.Run(ctx) }) // every failure is retried
	k.stop = func() {
		cancel()
		running.Wait()
	}
	return k
}

// Stop ends the counting.
func (k *KeptResults) Stop() { k.stop() }

// ByKey returns the bytes of the results that are younger than keep, once it has read as far as a sequence.
func (k *KeptResults) ByKey(ctx context.Context, through uint64, keep time.Duration) (map[string]int64, error) {
	// The last records may have expired, so having been at the end for a moment is as good.
	for waited := false; !k.reached(through, waited); waited = true {
		if !broker.Sleep(ctx, 10*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Since(k.pruned) >= time.Second {
		k.pruneLocked(k.store.conn.Clock.Now(), keep)
	}
	byKey := make(map[string]int64, len(k.bytes))
	for key, bytes := range k.bytes {
		if bytes > 0 {
			byKey[key] = bytes
		}
	}
	return byKey, nil
}

func (k *KeptResults) reached(seq uint64, orEnd bool) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.seen >= seq || orEnd && k.atEnd
}

func (k *KeptResults) pruneLocked(now time.Time, keep time.Duration) {
	k.pruned = time.Now()
	oldest := now.Add(-max(keep, minRetention)).Unix()
	k.results = slices.DeleteFunc(k.results, func(r keptResult) bool {
		gone := r.bytes == 0 || r.expires < now.Unix() || r.stored < oldest
		if gone {
			k.bytes[r.key.Value()] -= r.bytes
		}
		return gone
	})
}

// startOver forgets all after a fault, since the stream may have lost or replaced what was counted.
func (k *KeptResults) startOver(context.Context) (after uint64, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.results, k.bytes, k.seen, k.atEnd = nil, map[string]int64{}, 0, false
	return 0, nil
}

func (k *KeptResults) count(msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
	record := finishedRecord(msg, meta)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.seen, k.atEnd = meta.Sequence.Stream, meta.NumPending == 0
	if record == nil || !record.Kept() {
		return nil
	}
	if earlier := cmp.Or(record.Result.Replaces, record.Result.Amends); earlier != 0 {
		i, found := slices.BinarySearchFunc(k.results, earlier, func(r keptResult, seq uint64) int { return cmp.Compare(r.seq, seq) })
		if found {
			k.bytes[record.Key] -= k.results[i].bytes
			k.results[i].bytes = 0
		}
	}
	if !record.Deleted() {
		result := keptResult{
			seq: record.Seq, key: unique.Make(record.Key), bytes: storedBytes(msg.Headers(), record),
			stored: meta.Timestamp.Unix(), expires: meta.Timestamp.Add(broker.Lifetime(msg.Headers())).Unix(),
		}
		k.results = append(k.results, result)
		k.bytes[result.key.Value()] += result.bytes
	}
	return nil
}

// storedBytes is about what a record that was read without its body adds to the store's Size.
func storedBytes(header nats.Header, record *Record) int64 {
	const overhead = 220 // the subject, the other headers, and the server's framing
	bytes, _ := strconv.ParseInt(header.Get(nats.MsgSize), 10, 64)
	if record.Blob != nil {
		bytes += record.Blob.Size
	}
	return bytes + int64(len(header.Get(recordHeader))) + overhead
}
