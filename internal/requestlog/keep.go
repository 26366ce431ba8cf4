package requestlog

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/tick"
)

const (
	keepInterval = 2 * time.Second
	// keepTimeout bounds one round of keeping. A long backlog is indexed over several.
	keepTimeout = 30 * time.Second
	// minIndexedBytes is the max_bytes below which the whole log is read as quickly as an index, for which it has no room.
	minIndexedBytes = 2 << 20
)

// Keep holds the log to the policy's bounds and extends its index, until ctx ends. One process at a time should run it.
func (l *Log) Keep(ctx context.Context) {
	k := keeper{Log: l}
	for l != nil && tick.Wait(ctx, keepInterval) {
		if err := k.round(ctx); err != nil && ctx.Err() == nil {
			l.failures.Do(func() { l.log.Warn("could not bound or index the request log; jobs are not affected", "error", err) })
		}
	}
}

// A keeper has the segment that is not complete yet. Nothing is lost with it, since it is made from the batches.
type keeper struct {
	*Log

	building segmentBuilder
	entries  []Entry // kept to save allocations

	// newest is the index's last segment, as read at newestSeq from the stream that was made at indexMade.
	newest    segment
	newestSeq uint64
	indexMade time.Time
}

func (k *keeper) round(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, keepTimeout)
	defer cancel()
	log, err := k.applyBounds(ctx, batches)
	if err != nil || log == nil {
		return err
	}
	index, err := k.applyBounds(ctx, segments)
	if err != nil || !k.On() || k.bounds().MaxBytes < minIndexedBytes || k.conn.CheckDiskSpace() != nil {
		return err
	}
	return k.extendIndex(ctx, log, index)
}

// applyBounds opens a stream, and gives it the policy's limits. While the disk is short of space, it gives half of its own to jobs.
func (k *keeper) applyBounds(ctx context.Context, s stream) (jetstream.Stream, error) {
	const negligibleBytes = 1 << 20
	handle, err := k.open(ctx, s)
	if handle == nil || err != nil {
		return nil, err
	}
	info := handle.CachedInfo()
	switch want := s.bound(info.Config, k.bounds()); {
	case !k.On() && info.State.Msgs > 0:
		return handle, handle.Purge(ctx)
	case info.State.Bytes > negligibleBytes && broker.IsFull(k.conn.CheckDiskSpace()):
		return handle, handle.Purge(ctx, jetstream.WithPurgeKeep(info.State.Msgs/2))
	case want.MaxAge != info.Config.MaxAge || want.MaxBytes != info.Config.MaxBytes:
		return k.conn.BulkJS.UpdateStream(ctx, want)
	}
	return handle, nil
}

func (k *keeper) extendIndex(ctx context.Context, log, index jetstream.Stream) error {
	if log.CachedInfo().State.LastTime.Equal(k.building.lastStored) {
		return nil // nothing is new
	}
	indexed, err := k.indexedThrough(ctx, log, index)
	if err != nil {
		return err
	}
	first, last := span(log)
	if k.building.first <= indexed || !stillEndsWith(ctx, log, &k.building.segment) {
		k.building = segmentBuilder{}
	}
	seqs := descending(last, max(first, indexed+1, k.building.last+1))
	slices.Reverse(seqs)
	var storeErr error
	err = getEach(ctx, log, seqs, func(msg *jetstream.RawStreamMsg) bool {
		if !k.building.fits(msg.Sequence) {
			storeErr = k.publish(ctx, segments, k.building.encode())
			if storeErr != nil {
				return false
			}
			k.building = segmentBuilder{gathered: k.building.gathered[:0]}
		}
		k.entries, _ = decodeBatch(msg.Data, k.entries) // a damaged one has nothing to find
		k.building.add(msg.Sequence, msg.Time, k.entries)
		return true
	})
	if err != nil {
		return err
	}
	return storeErr
}

// indexedThrough returns the last batch that the index covers. It empties an index of other batches than the log now has.
func (k *keeper) indexedThrough(ctx context.Context, log, index jetstream.Stream) (uint64, error) {
	first, last := span(index)
	if first > last {
		return 0, nil
	}
	if k.newestSeq != last || !k.indexMade.Equal(index.CachedInfo().Created) {
		msg, err := get(ctx, index, last)
		if err != nil || msg == nil {
			return 0, cmp.Or[error](err, jetstream.ErrMsgNotFound)
		}
		k.newest, _ = decodeSegment(msg.Data)
		k.newestSeq, k.indexMade = last, index.CachedInfo().Created
	}
	if stillEndsWith(ctx, log, &k.newest) {
		return k.newest.last, nil
	}
	k.building = segmentBuilder{}
	return 0, index.Purge(ctx)
}

// stillEndsWith reports whether the log has not lost a segment's last batch, but to age or size.
// After a power cut or the loss of the stream, that sequence is given out again.
func stillEndsWith(ctx context.Context, log jetstream.Stream, s *segment) bool {
	first, last := span(log)
	if s.last < first || s.last > last {
		return s.last < first
	}
	msg, _ := get(ctx, log, s.last) // if that cannot be told now, the next round tells
	return msg == nil || msg.Time.UnixMicro() == s.lastStored.UnixMicro()
}
