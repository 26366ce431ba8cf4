package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/test/proc"
)

// A job is a caller's record of a 202.
type job struct {
	id, key, message string
	documentBytes    int // of a message that comes before its own
	// first is the result as a caller first saw it, while faults were still being injected.
	first *client.Job
}

// callers submit jobs through whichever ingress answers, and follow the lists of finished jobs.
type callers struct {
	t         *testing.T
	ingresses []*proc.Sluice
	jobs      []job
	batches   []batch
	given     int
	turn      atomic.Int64
	sending   sync.WaitGroup

	cursors map[string]string // by key
	seen    map[string]client.Job
}

var keys = []string{"open", "capped"}

func newCallers(t *testing.T, ingresses []*proc.Sluice, jobs int) *callers {
	c := &callers{t: t, ingresses: ingresses, jobs: make([]job, jobs), cursors: map[string]string{}, seen: map[string]client.Job{}}
	t.Cleanup(c.sending.Wait)
	return c
}

// retry repeats a request, at each ingress in turn, for as long as it gets no answer or a 503.
func (c *callers) retry(key string, send func(context.Context, proc.Caller) proc.Reply) (reply proc.Reply) {
	for deadline := time.Now().Add(proc.WaitTimeout); time.Now().Before(deadline) && c.t.Context().Err() == nil; {
		ctx, cancel := context.WithTimeout(c.t.Context(), 15*time.Second)
		reply = send(ctx, c.ingresses[c.turn.Add(1)%2].Caller().With("Authorization", "Bearer "+key+"-secret"))
		cancel()
		if reply.Err == nil && reply.Status != http.StatusServiceUnavailable {
			break
		}
		time.Sleep(20 * time.Millisecond)
	}
	return reply
}

// submitUpTo sends the jobs below a number in the background, a little faster than they can leave.
func (c *callers) submitUpTo(end int) {
	const senders, pause = 8, 25 * time.Millisecond
	for sender := range senders {
		start := c.given + sender
		c.sending.Go(func() {
			for n := start; n < end && !c.t.Failed(); n += senders {
				c.submit(n)
				time.Sleep(pause)
			}
		})
	}
	c.given = end
}

// documentBytes gives some jobs a body that lies apart from their record, in one chunk or in several.
func documentBytes(n int) int {
	switch {
	case n%150 == 3:
		return 2 << 20
	case n%25 == 2:
		return 400 << 10
	case n%4 == 0:
		return 50 << 10
	default:
		return 0
	}
}

func (j job) request() string {
	return fmt.Sprintf(`{"model":"m","messages":[{"role":"system","content":"%s"},{"role":"user","content":%q}]}`,
		strings.Repeat("abc ", j.documentBytes/4), j.message)
}

func (c *callers) submit(n int) {
	j := job{key: "open", message: fmt.Sprint("job ", n), documentBytes: documentBytes(n)}
	if n%cappedEvery == 0 {
		j.key = "capped"
	}
	reply := c.retry(j.key, func(ctx context.Context, ingress proc.Caller) proc.Reply {
		return ingress.Async().With("Idempotency-Key", j.message).Post(ctx, j.request())
	})
	if reply.Status != http.StatusAccepted {
		c.t.Errorf("%s: %v", j.message, reply)
	}
	j.id = reply.Field("id")
	c.jobs[n] = j
}

// wait returns when all that was being sent has been accepted.
func (c *callers) wait() {
	c.sending.Wait()
	if c.t.Failed() {
		c.t.FailNow()
	}
	c.follow()
}

// follow reads the jobs that have finished since it last did.
func (c *callers) follow() {
	for _, key := range keys {
		var jobs []client.Job
		jobs, c.cursors[key] = c.list(key, c.cursors[key])
		for _, finished := range jobs {
			if _, again := c.seen[finished.ID]; again {
				c.t.Errorf("%s finished twice", finished.ID)
			}
			c.seen[finished.ID] = finished
		}
	}
}

func (c *callers) list(key, cursor string) (jobs []client.Job, next string) {
	for page := (client.Page{HasMore: true}); page.HasMore; cursor = page.Next {
		reply := c.retry(key, func(ctx context.Context, ingress proc.Caller) proc.Reply {
			return ingress.Get(ctx, "/v1/jobs?after="+cursor)
		})
		page = client.Page{}
		if reply.Status != http.StatusOK || json.Unmarshal(reply.Body, &page) != nil {
			c.t.Fatalf("list: %v", reply)
		}
		jobs = append(jobs, page.Jobs...)
	}
	return jobs, cursor
}

// awaitResults waits for the jobs that there is money for, and cancels those that wait for tomorrow's.
func (c *callers) awaitResults() {
	for i := range c.jobs {
		if j := &c.jobs[i]; j.key == "open" {
			c.await(j)
		}
	}
	for _, j := range c.jobs {
		if _, done := c.seen[j.id]; !done {
			reply := c.retry(j.key, func(ctx context.Context, ingress proc.Caller) proc.Reply {
				return ingress.Delete(ctx, "/v1/jobs/"+j.id)
			})
			if reply.Status != http.StatusOK {
				c.t.Fatalf("cancel %s: %v", j.message, reply)
			}
		}
	}
	for i := range c.jobs {
		c.await(&c.jobs[i])
	}
}

func (c *callers) await(j *job) {
	proc.Await(c.t, fmt.Sprintf("%s (%s) to be listed as finished", j.message, j.id), func() bool {
		if _, done := c.seen[j.id]; !done {
			c.follow()
		}
		first, done := c.seen[j.id]
		j.first = &first
		return done
	})
}

// finished reads every list again from its start.
func (c *callers) finished() (all []client.Job) {
	for _, key := range keys {
		jobs, _ := c.list(key, "")
		all = append(all, jobs...)
	}
	return all
}
