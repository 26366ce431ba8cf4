package store

import (
	"context"
	"sync"
	"time"
)

// A job is fresh for one to two freshFor, and each half of that holds at most freshBytes.
const (
	freshFor   = 500 * time.Millisecond
	freshBytes = 16 << 20
)

// freshRecords hands a job from ingress to a worker of the same process, which
// saves reading it back while the queue is short.
type freshRecords struct {
	mu           sync.Mutex
	young, older map[string]*freshRecord
	youngSince   time.Time
	youngBytes   int
}

type freshRecord struct {
	job    Record
	stored chan struct{} // a grant can overtake the store's acknowledgement
}

func (f *freshRecords) expect(job *Record) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ageLocked()
	// Idempotent jobs are left out: the id may turn out to be another request's.
	if job.Digest == "" && f.youngBytes+len(job.body) <= freshBytes {
		f.young[job.ID] = &freshRecord{job: *job, stored: make(chan struct{})}
		f.youngBytes += len(job.body)
		job.fresh = f.young[job.ID]
	}
}

func (f *freshRecords) confirm(job *Record, stored bool) {
	if entry := job.fresh; entry != nil {
		if stored {
			entry.job.Seq = job.Seq
		}
		job.fresh = nil
		close(entry.stored)
	}
}

// take returns a fresh job, once only, or nil.
func (f *freshRecords) take(ctx context.Context, id string) *Record {
	entry := f.forget(id)
	if entry == nil {
		return nil
	}
	select {
	case <-entry.stored:
		if entry.job.Seq != 0 {
			return &entry.job
		}
	case <-ctx.Done():
	}
	return nil
}

func (f *freshRecords) forget(id string) *freshRecord {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ageLocked()
	if entry, ok := f.young[id]; ok {
		delete(f.young, id)
		f.youngBytes -= len(entry.job.body)
		return entry
	}
	entry := f.older[id]
	delete(f.older, id)
	return entry
}

func (f *freshRecords) ageLocked() {
	age := time.Since(f.youngSince)
	if age < freshFor {
		return
	}
	f.older = f.young
	if age >= 2*freshFor {
		f.older = nil
	}
	f.young, f.youngSince, f.youngBytes = map[string]*freshRecord{}, time.Now(), 0
}
