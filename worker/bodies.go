package worker

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/internal/store"
)

const (
	// maxLargeBodyMemory bounds the requests over 512 KB that a worker holds at once.
	maxLargeBodyMemory = 512 << 20
	// prefetchTimeout is how long a large body waits for its job's next grant.
	prefetchTimeout = 5 * time.Second
)

// bodyLoader loads requests within a bound on memory.
//
// Reading a large one takes longer than a grant stays good. So the grant goes
// back, the body stays here as prefetched, and the dispatcher grants the job to this worker again.
type bodyLoader struct {
	jobs   *store.Jobs
	memory *semaphore.Weighted

	mu         sync.Mutex
	prefetched map[string]*prefetchedBody // by blob
}

// requestBody is a loaded request, which must be released.
type requestBody struct {
	data []byte
	blob string // empty for a small one, which is not counted
	from *semaphore.Weighted
}

type prefetchedBody struct {
	body   requestBody
	expiry *time.Timer
}

func newBodyLoader(jobs *store.Jobs) *bodyLoader {
	return &bodyLoader{jobs: jobs, memory: semaphore.NewWeighted(maxLargeBodyMemory), prefetched: map[string]*prefetchedBody{}}
}

func (b requestBody) release() {
	if b.from != nil {
		b.from.Release(int64(len(b.data)))
	}
}

func (b *bodyLoader) load(ctx context.Context, job *store.Record) (requestBody, error) {
	if job.Blob == nil {
		data, err := b.jobs.Body(ctx, job)
		return requestBody{data: data}, err
	}
	prefetched, ok := b.take(job.Blob.Name)
	if ok {
		return prefetched, nil
	}
	if err := b.memory.Acquire(ctx, job.Blob.Size); err != nil {
		return requestBody{}, err
	}
	data, err := b.jobs.Body(ctx, job)
	if err != nil {
		b.memory.Release(job.Blob.Size)
		return requestBody{}, err
	}
	return requestBody{data: data, blob: job.Blob.Name, from: b.memory}, nil
}

// keep holds a large body for its job's next grant, and returns what the caller is left to release.
func (b *bodyLoader) keep(loaded requestBody) requestBody {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, already := b.prefetched[loaded.blob]; already || loaded.blob == "" {
		return loaded
	}
	b.prefetched[loaded.blob] = &prefetchedBody{loaded, time.AfterFunc(prefetchTimeout, func() {
		expired, _ := b.take(loaded.blob)
		expired.release()
	})}
	return requestBody{}
}

func (b *bodyLoader) take(blob string) (requestBody, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	prefetched, ok := b.prefetched[blob]
	if !ok {
		return requestBody{}, false
	}
	prefetched.expiry.Stop()
	delete(b.prefetched, blob)
	return prefetched.body, true
}
