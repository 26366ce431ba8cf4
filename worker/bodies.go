package worker

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/internal/store"
)

const (
	// largeBodyMemory bounds the requests over 512 KB that a worker holds at once.
	largeBodyMemory = 512 << 20
	// parkFor is how long a large body waits for its job's next grant.
	parkFor = 5 * time.Second
)

// bodies loads requests within a bound on memory.
//
// Reading a large one takes longer than a grant stays good. So the grant goes
// back, the body is parked, and the dispatcher grants it to this worker again.
type bodies struct {
	jobs   *store.Jobs
	memory *semaphore.Weighted

	mu     sync.Mutex
	parked map[string]*parkedBody // by blob
}

type body struct {
	data []byte
	blob string // empty for a small one, which is not counted
	from *semaphore.Weighted
}

type parkedBody struct {
	body

	expiry *time.Timer
}

func newBodies(jobs *store.Jobs) *bodies {
	return &bodies{jobs: jobs, memory: semaphore.NewWeighted(largeBodyMemory), parked: map[string]*parkedBody{}}
}

func (b body) release() {
	if b.from != nil {
		b.from.Release(int64(len(b.data)))
	}
}

func (b *bodies) load(ctx context.Context, job *store.Record) (body, error) {
	if job.Blob == nil {
		data, err := b.jobs.Body(ctx, job)
		return body{data: data}, err
	}
	if parked, ok := b.unpark(job.Blob.Name); ok {
		return parked, nil
	}
	if err := b.memory.Acquire(ctx, job.Blob.Size); err != nil {
		return body{}, err
	}
	data, err := b.jobs.Body(ctx, job)
	if err != nil {
		b.memory.Release(job.Blob.Size)
		return body{}, err
	}
	return body{data: data, blob: job.Blob.Name, from: b.memory}, nil
}

// park takes a large body over, and returns what the caller is left to release.
func (b *bodies) park(loaded body) body {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, already := b.parked[loaded.blob]; already || loaded.blob == "" {
		return loaded
	}
	b.parked[loaded.blob] = &parkedBody{loaded, time.AfterFunc(parkFor, func() {
		expired, _ := b.unpark(loaded.blob)
		expired.release()
	})}
	return body{}
}

func (b *bodies) unpark(blob string) (body, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	parked, ok := b.parked[blob]
	if !ok {
		return body{}, false
	}
	parked.expiry.Stop()
	delete(b.parked, blob)
	return parked.body, true
}
