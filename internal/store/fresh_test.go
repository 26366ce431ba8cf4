package store

import (
	"errors"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
)

// stopClock keeps the cache's records from ageing, except by calls to advance.
func stopClock(f *freshRecords) (advance func(time.Duration)) {
	now := time.Now()
	f.now = func() time.Time { return now }
	return func(d time.Duration) { now = now.Add(d) }
}

func TestFreshRecordServesOneAttemptAndNeverAFinishedJob(t *testing.T) {
	jobs := open(t)
	stopClock(jobs.fresh)
	job := put(t, jobs, ann, "request")
	// With the stored record gone, only the cache can answer.
	if err := jobs.jobs.DeleteMsg(t.Context(), job.Seq); err != nil {
		t.Fatal(err)
	}
	got := must(jobs.GetNew(t.Context(), job.ID))
	if got.Seq != job.Seq || string(must(jobs.Body(t.Context(), got))) != "request" {
		t.Errorf("got %+v, want sequence %d and the body", got, job.Seq)
	}
	if _, err := jobs.GetNew(t.Context(), job.ID); !errors.Is(err, ErrNotFound) {
		t.Errorf("a second attempt got %v; it must read the stream, and find nothing", err)
	}
	cancelled := put(t, jobs, ann, "request")
	must(jobs.Withdraw(t.Context(), cancelled, ResultOf(apierror.Newf(apierror.JobCancelled, "no")), nil, time.Hour))
	if got := must(jobs.GetNew(t.Context(), cancelled.ID)); got.Result == nil || got.Result.JobStatus != work.Cancelled {
		t.Errorf("a cancelled job came back as %+v", got)
	}
}

func TestFreshRecordsAreBoundedInBytesAndAge(t *testing.T) {
	fresh := newFreshRecords()
	advance := stopClock(fresh)
	half := make([]byte, maxFreshBytes/2)
	add := func(id string) { fresh.add(&Record{Job: work.Job{ID: id}, body: half}).confirm(1) }
	expect := func(id string, want bool) {
		t.Helper()
		if got := fresh.take(t.Context(), id) != nil; got != want {
			t.Errorf("%q is cached: %t, want %t", id, got, want)
		}
	}
	add("first")
	add("first") // a repeat takes no more space
	add("second")
	add("one too many")
	expect("one too many", false)
	expect("first", true)

	advance(maxFreshAge / 2)
	add("in the space of the first")
	advance(maxFreshAge / 2)
	expect("second", false)
	expect("in the space of the first", true)
	if fresh.bytes != 0 {
		t.Errorf("the empty cache counts %d bytes", fresh.bytes)
	}
}

func TestFreshRecordsServeOnlyWhatWasSurelyStored(t *testing.T) {
	fresh := newFreshRecords()
	stopClock(fresh)
	fresh.add(&Record{Job: work.Job{ID: "failed"}}).confirm(0)
	fresh.add(&Record{Job: work.Job{ID: "idempotent"}, Digest: "d"}).confirm(1)
	for _, id := range []string{"failed", "idempotent"} {
		if fresh.take(t.Context(), id) != nil {
			t.Errorf("the %s job was served", id)
		}
	}
}
