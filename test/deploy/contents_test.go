package deploy

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/sluice/sluice/test/proc"
)

// contents is some of everything that a store holds: a key, a pause, spend, results and queued jobs, small and large,
// and a batch that is half done.
type contents struct {
	secret  string
	results map[string]string // by job, as the API shows them
	queued  []string
	batch   string
	list    string
	usage   string
}

const usagePath = "/admin/v1/usage?by=key,model"

var batchLines = []string{"before the backup", "after it"}

func largePrompt(bytes int) string { return strings.Repeat(rand.Text()+" ", bytes/27) }

func fill(t *testing.T, s *proc.Sluice) contents {
	t.Helper()
	c := contents{secret: createKey(t, s, "shop"), results: map[string]string{}}
	shop := caller(s, c.secret)
	sluice(t, at(s), "pause", "model", "held")
	for _, prompt := range []string{"Hello", largePrompt(50 << 10), largePrompt(1200 << 10)} {
		c.queued = append(c.queued, shop.Submit(t, proc.Chat("held", prompt)))
		id := shop.Submit(t, proc.Chat("simulated", prompt))
		if job := shop.Result(t, id); job.Status != "succeeded" {
			t.Fatalf("got %+v", job)
		}
		c.results[id] = string(shop.Get(t.Context(), "/v1/jobs/"+id).Body)
	}
	c.batch = shop.StartBatch(t, proc.BatchFile("simulated", batchLines[:1])+proc.BatchFile("held", batchLines[1:]))
	proc.Await(t, "a line to end", func() bool {
		return shop.Get(t.Context(), "/v1/batches/"+c.batch).Field("request_counts.completed") == "1"
	})
	c.list = string(shop.Get(t.Context(), "/v1/jobs").Body)
	c.usage = s.Operator().Get(t.Context(), usagePath).Field("rows")
	if strings.Count(c.list, "succeeded") != len(c.results) || !strings.Contains(c.usage, "shop") {
		t.Fatalf("the list is %s, and the usage %s", c.list, c.usage)
	}
	return c
}

func (c contents) wantIn(t *testing.T, s *proc.Sluice) {
	t.Helper()
	wantKeysInForce(t, s, c.secret)
	shop := caller(s, c.secret)
	for id, want := range c.results {
		if got := shop.Get(t.Context(), "/v1/jobs/"+id); string(got.Body) != want {
			t.Errorf("got %v, want %.400s", got, want)
		}
	}
	for _, id := range c.queued {
		if got := shop.Get(t.Context(), "/v1/jobs/"+id); got.Field("status") != "queued" {
			t.Errorf("a job of the paused model: %v", got)
		}
	}
	if got := shop.Get(t.Context(), "/v1/jobs"); string(got.Body) != c.list {
		t.Errorf("the list is %v, want %.400s", got, c.list)
	}
	if got := s.Operator().Get(t.Context(), usagePath).Field("rows"); got != c.usage {
		t.Errorf("the usage is %s, want %s", got, c.usage)
	}
}

// wantToRunIn ends the pause, which fails if there is none, and waits for the queued jobs to succeed.
func (c contents) wantToRunIn(t *testing.T, s *proc.Sluice) {
	t.Helper()
	sluice(t, at(s), "resume", "model", "held")
	for _, id := range c.queued {
		if job := caller(s, c.secret).Result(t, id); job.Status != "succeeded" {
			t.Errorf("got %+v", job)
		}
	}
	caller(s, c.secret).WantAnswered(t, c.batch, batchLines)
}
