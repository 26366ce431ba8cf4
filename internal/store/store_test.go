package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/broker/brokertest"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/work"
)

var ann = work.Owner{Key: "shop", User: "ann.*> \r\n"}

func open(t *testing.T) *Jobs {
	t.Helper()
	t.Parallel()
	jobs, err := Open(t.Context(), brokertest.Connect(t, brokertest.Start(t)), metrics.New(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return jobs
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func put(t *testing.T, jobs *Jobs, owner work.Owner, body string) *Record {
	t.Helper()
	job := &Record{Job: work.Job{ID: NewID(), Owner: owner, Endpoint: api.Chat, Model: "m", Async: true, MaxWait: time.Hour}}
	if earlier := must(jobs.Put(t.Context(), job, []byte(body))); earlier != nil {
		t.Fatalf("a new id was taken by %+v", earlier)
	}
	return job
}

func answer(ctx context.Context, jobs *Jobs, job *Record, text string) bool {
	return must(jobs.Finish(ctx, job, Result{JobStatus: work.Succeeded, HasAnswer: true}, []byte(text), time.Hour))
}

func bodyOf(t *testing.T, jobs *Jobs, id string) string {
	t.Helper()
	return string(must(jobs.Body(t.Context(), must(jobs.Get(t.Context(), id)))))
}

func TestRacingFinishersLeaveOneResult(t *testing.T) {
	jobs := open(t)
	job := put(t, jobs, ann, "request")
	var winners atomic.Int32
	var winner string
	var racers sync.WaitGroup
	for i := range 20 {
		racers.Go(func() {
			if text := fmt.Sprint("answer ", i); answer(t.Context(), jobs, job, text) && winners.Add(1) == 1 {
				winner = text
			}
		})
	}
	racers.Wait()
	if got := bodyOf(t, jobs, job.ID); winners.Load() != 1 || got != winner {
		t.Errorf("%d won; stored %q, the winner wrote %q", winners.Load(), got, winner)
	}
	if size := must(jobs.Size(t.Context())); size.Records != 1 {
		t.Errorf("%d records are left, want only the result", size.Records)
	}
	if got := listAll(t, jobs, ann); !slices.Equal(got, []string{job.ID}) {
		t.Errorf("listed %v, want the job once", got)
	}
}

func TestRepeatedFinishKnowsItsOwnWrite(t *testing.T) {
	jobs := open(t)
	job := put(t, jobs, ann, "request")
	for try := range 2 {
		if !must(jobs.Finish(t.Context(), job, Result{JobStatus: work.Succeeded, By: "1.1"}, nil, time.Hour)) {
			t.Errorf("try %d lost to itself", try)
		}
	}
}

func TestTakenIDKeepsItsFirstRequest(t *testing.T) {
	jobs := open(t)
	first := put(t, jobs, ann, "first")
	repeat := &Record{Job: first.Job, Digest: "other"}
	earlier := must(jobs.Put(t.Context(), repeat, bytes.Repeat([]byte("x"), 2<<20)))
	if earlier == nil || earlier.Seq != first.Seq || earlier.Owner != ann || bodyOf(t, jobs, first.ID) != "first" {
		t.Errorf("the repeat found %+v", earlier)
	}
	if state := must(jobs.state(t.Context(), blobStream)); state.Msgs != 0 {
		t.Errorf("the repeat left %d chunks behind", state.Msgs)
	}
}

func TestLargeBodiesPassWholeAndGoWithTheirJob(t *testing.T) {
	jobs := open(t)
	request, result := strings.Repeat("request-", 400_001), strings.Repeat("answer-", 150_001)
	job := put(t, jobs, ann, request)
	if bodyOf(t, jobs, job.ID) != request {
		t.Fatal("the request came back changed")
	}
	answer(t.Context(), jobs, job, result)
	if bodyOf(t, jobs, job.ID) != result {
		t.Error("the answer came back changed")
	}
	if _, err := jobs.Body(t.Context(), job); !errors.Is(err, ErrNotFound) {
		t.Errorf("reading the finished job's request: %v, want ErrNotFound", err)
	}
}

func listAll(t *testing.T, jobs *Jobs, owner work.Owner) (ids []string) {
	t.Helper()
	for cursor := uint64(0); ; {
		job, next, err := jobs.NextFinished(t.Context(), OwnerList(owner, 0), cursor)
		if err != nil {
			t.Fatal(err)
		}
		if job == nil {
			return ids
		}
		ids, cursor = append(ids, job.ID), next
	}
}

func TestListFollowsTheOrderOfFinishing(t *testing.T) {
	jobs := open(t)
	a, b, slow := put(t, jobs, ann, "a"), put(t, jobs, ann, "b"), put(t, jobs, ann, "slow")
	put(t, jobs, ann, "still queued")
	answer(t.Context(), jobs, put(t, jobs, work.Owner{Key: "shop", User: "bob"}, "another's"), "")
	answer(t.Context(), jobs, b, "")
	must(0, jobs.list(t.Context(), slow, &Result{}, time.Hour)) // as a finisher does just before its record
	answer(t.Context(), jobs, a, "")
	if got := listAll(t, jobs, ann); !slices.Equal(got, []string{b.ID}) {
		t.Errorf("listed %v; the cursor must not pass a job that is finishing", got)
	}
	answer(t.Context(), jobs, slow, "")
	if got, want := listAll(t, jobs, ann), []string{b.ID, a.ID, slow.ID}; !slices.Equal(got, want) {
		t.Errorf("listed %v, want %v", got, want)
	}
}

func TestFollowerSeesQueuedAndFinishedInOrder(t *testing.T) {
	jobs := open(t)
	done, waiting := put(t, jobs, ann, "a"), put(t, jobs, ann, "b")
	answer(t.Context(), jobs, done, "")
	changes := make(chan Change, 10)
	follower := jobs.Follow(func(c Change) { changes <- c })
	go follower.Run(t.Context())
	if err := follower.CatchUp(t.Context()); err != nil || len(changes) != 2 {
		t.Fatalf("caught up with %d changes and error %v, want 2", len(changes), err)
	}
	if c := <-changes; c.Job == nil || *c.Job != waiting.Job {
		t.Errorf("first change %+v, want the waiting job", c)
	}
	if c := <-changes; c.ID != done.ID || c.Job != nil || c.FinishedBy == "" {
		t.Errorf("second change %+v, want the other's result", c)
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	jobs := open(t)
	id := NewID()
	must(jobs.conn.JS.PublishMsg(t.Context(), &nats.Msg{Subject: jobSubject + id, Header: nats.Header{recordHeader: {`{"format":99}`}}}))
	if _, err := jobs.Get(t.Context(), id); err == nil || !strings.Contains(err.Error(), "upgrade Sluice") {
		t.Errorf("reading a newer record: %v", err)
	}
	if _, err := jobs.conn.OpenStream(t.Context(), jetstream.StreamConfig{Name: jobStream}, format-1); err == nil {
		t.Error("an older version opened the stream")
	}
}

func TestIDs(t *testing.T) {
	ab, aB := IdempotentID(work.Owner{Key: "a", User: "b"}, "c"), IdempotentID(work.Owner{Key: "ab"}, "c")
	if ab == aB || !ValidID(ab) || !ValidID(NewID()) {
		t.Errorf("ids %s and %s must be valid and differ", ab, aB)
	}
	for _, id := range []string{"", "*", "job_>", ab[:10] + "." + ab[11:], ab + "a", strings.ToUpper(ab)} {
		if ValidID(id) {
			t.Errorf("%q passed as an id", id)
		}
	}
}
