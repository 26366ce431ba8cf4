package store

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// maxFreshAge is short because the cache does not hear of a job that another process finishes.
	maxFreshAge     = time.Second
	maxFreshBytes   = 32 << 20 // of bodies
	maxFreshRecords = 1 << 16
)

// freshRecords caches the records that this process has only just stored. While the queue is short,
// a worker of the same process finds its job here, and need not read it back from the stream.
//
// A record is removed when it is used, so the cache's least recently used one is simply its oldest.
type freshRecords struct {
	now func() time.Time

	mu      sync.Mutex
	records *simplelru.LRU[string, *freshRecord] // by job id
	bytes   int
}

type freshRecord struct {
	record Record // its Seq stays 0 unless the write succeeds
	added  time.Time
	// written is closed when the write has ended. The job's grant can arrive before that.
	written chan struct{}
}

func newFreshRecords() *freshRecords {
	f := &freshRecords{now: time.Now}
	onRemove := func(_ string, entry *freshRecord) { f.bytes -= len(entry.record.body) }
	f.records, _ = simplelru.NewLRU(maxFreshRecords, onRemove) // it fails only for a size below 1
	return f
}

// add caches a record that is about to be written. The caller must confirm the entry, which is nil
// if the record was left out.
func (f *freshRecords) add(record *Record) *freshRecord {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.expireLocked()
	if record.Digest != "" {
		return nil // an idempotent job's id may turn out to be another request's
	}
	f.records.Remove(record.ID) // Add would replace it without a call to onRemove
	if f.bytes+len(record.body) > maxFreshBytes {
		return nil // the older records stay, since their jobs are the next to run
	}
	entry := &freshRecord{record: *record, added: f.now(), written: make(chan struct{})}
	f.records.Add(record.ID, entry)
	f.bytes += len(record.body)
	return entry
}

// confirm gives the sequence at which the record was stored, or 0 if it was not.
func (e *freshRecord) confirm(seq uint64) {
	if e != nil {
		e.record.Seq = seq
		close(e.written)
	}
}

// take returns a job's record once it is stored, and only to the first who asks. Otherwise it returns nil.
func (f *freshRecords) take(ctx context.Context, id string) *Record {
	entry := f.remove(id)
	if entry == nil {
		return nil
	}
	select {
	case <-entry.written:
		if entry.record.Seq != 0 {
			return &entry.record
		}
	case <-ctx.Done():
	}
	return nil
}

// remove drops a job's entry and returns it, or nil if there is none.
func (f *freshRecords) remove(id string) *freshRecord {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.expireLocked()
	entry, _ := f.records.Peek(id)
	f.records.Remove(id)
	return entry
}

func (f *freshRecords) expireLocked() {
	now := f.now()
	for {
		_, oldest, ok := f.records.GetOldest()
		if !ok || now.Sub(oldest.added) < maxFreshAge {
			return
		}
		f.records.RemoveOldest()
	}
}
