package submit

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/pkg/client"
)

const (
	watchEvery   = time.Second
	watchTimeout = 5 * time.Second
)

// sentJobs are the jobs that a run is waiting for.
type sentJobs struct {
	mu     sync.Mutex
	byLine map[int]sentJob
}

type sentJob struct {
	id    string
	owner *Gateway
}

// add notes a line's job until remove is called.
func (s *sentJobs) add(line int, job sentJob) (remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byLine == nil {
		s.byLine = map[int]sentJob{}
	}
	s.byLine[line] = job
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.byLine, line)
	}
}

func (s *sentJobs) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.byLine)
}

// ends returns the oldest job, which is stuck if any is, and the newest, which is queued if any is.
func (s *sentJobs) ends() []sentJob {
	s.mu.Lock()
	defer s.mu.Unlock()
	lines := slices.Collect(maps.Keys(s.byLine))
	if len(lines) == 0 {
		return nil
	}
	return slices.Compact([]sentJob{s.byLine[slices.Min(lines)], s.byLine[slices.Max(lines)]})
}

// watch keeps the progress up to date with what the gateway says of the run's jobs, until ctx ends.
func (r *run) watch(ctx context.Context) {
	for sleep(ctx, watchEvery) == nil {
		job := r.sample(ctx)
		if ctx.Err() == nil {
			r.progress.update(time.Now(), job, r.sent.count())
		}
	}
}

// sample returns an unfinished job that speaks for the run, if possible a queued one. It may return nil.
func (r *run) sample(ctx context.Context) (sample *client.Job) {
	ctx, cancel := context.WithTimeout(ctx, watchTimeout)
	defer cancel()
	for _, sent := range r.sent.ends() {
		job, err := sent.owner.poll(ctx, sent.id, 0)
		if err == nil && !job.Done() { // the job's own wait reports an error
			sample = job
			if job.WaitingFor != "" {
				break
			}
		}
	}
	return sample
}
