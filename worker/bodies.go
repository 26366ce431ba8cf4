package worker

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/internal/store"
)

const (
	// regrantTimeout is how long a body waits for its job's next grant, after the last one expired.
	regrantTimeout = 5 * time.Second
	// prefetchTimeout is how long a body waits for the grant that the dispatcher has foretold.
	prefetchTimeout = time.Minute
)

// bodyLoader reads the requests that lie apart from their records, within a bound on memory.
// A body is read once, however many grants it takes to send it.
type bodyLoader struct {
	jobs *store.Jobs
	// Small bodies never wait for large ones, and no granted job waits for a prefetched one.
	small, large, prefetched lane

	mu     sync.Mutex
	bodies map[string]*loadedBody // by the blob's name
}

// A lane is a part of the loader's memory.
type lane struct {
	*semaphore.Weighted

	size int64
}

func newLane(size int64) lane { return lane{semaphore.NewWeighted(size), size} }

// cost lets a body that is larger than the lane take all of it, rather than wait in vain.
func (l lane) cost(job *store.Record) int64 { return min(job.BodySize(), l.size) }

// loadedBody is a request that is in memory, or on its way there.
type loadedBody struct {
	name  string
	ready chan struct{} // closed once data or err is set
	data  []byte
	err   error
	free  func() // gives its memory back; nil if it never got any

	users int
	kept  *time.Timer // while it runs, it counts as a user
}

func newBodyLoader(jobs *store.Jobs, bytes int64) *bodyLoader {
	return &bodyLoader{
		jobs: jobs, small: newLane(bytes / 4), large: newLane(bytes / 2), prefetched: newLane(bytes / 4),
		bodies: map[string]*loadedBody{},
	}
}

// load returns the body of a job that has a blob. Unless it fails, the body must be released.
func (l *bodyLoader) load(ctx context.Context, job *store.Record) (*loadedBody, error) {
	l.mu.Lock()
	body, found := l.bodies[job.Blob.Name]
	switch {
	case !found:
		body = l.addLocked(job)
	case body.kept != nil && body.kept.Stop(): // this user takes the timer's place
	default:
		body.users++
	}
	l.mu.Unlock()

	if !found {
		lane := l.small
		if job.BodySize() > store.LargeBody {
			lane = l.large
		}
		body.err = lane.Acquire(ctx, lane.cost(job))
		l.read(ctx, body, job, lane)
	}
	<-body.ready
	if body.err != nil {
		l.release(body)
		return nil, body.err
	}
	return body, nil
}

// prefetch loads a job's body ahead of its grant, if there is memory to spare.
func (l *bodyLoader) prefetch(ctx context.Context, job *store.Record) {
	l.mu.Lock()
	if l.bodies[job.Blob.Name] != nil || !l.prefetched.TryAcquire(l.prefetched.cost(job)) {
		l.mu.Unlock()
		return
	}
	body := l.addLocked(job)
	l.keepLocked(body, prefetchTimeout)
	l.mu.Unlock()
	l.read(ctx, body, job, l.prefetched)
	l.release(body)
}

func (l *bodyLoader) addLocked(job *store.Record) *loadedBody {
	body := &loadedBody{name: job.Blob.Name, ready: make(chan struct{}), users: 1}
	l.bodies[body.name] = body
	return body
}

// read fills a body that has its memory from a lane, unless it has an error instead.
func (l *bodyLoader) read(ctx context.Context, body *loadedBody, job *store.Record, from lane) {
	defer close(body.ready)
	if body.err == nil {
		body.free = func() { from.Release(from.cost(job)) }
		body.data, body.err = l.jobs.Body(ctx, job)
	}
}

// keep leaves a body in memory for its job's next grant.
func (l *bodyLoader) keep(body *loadedBody) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.keepLocked(body, regrantTimeout)
}

func (l *bodyLoader) keepLocked(body *loadedBody, timeout time.Duration) {
	body.users++
	body.kept = time.AfterFunc(timeout, func() { l.release(body) })
}

func (l *bodyLoader) release(body *loadedBody) {
	l.mu.Lock()
	defer l.mu.Unlock()
	body.users--
	if body.users > 0 {
		return
	}
	delete(l.bodies, body.name)
	body.data = nil
	if body.free != nil {
		body.free()
	}
}
