package store

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/work"
)

// A try that timed out can land after readers have given up on its entry, as when a link stalls.
func TestAResultThatLandsLateIsListedAgain(t *testing.T) {
	jobs, ctx := open(t), t.Context()
	job, list := put(t, jobs, ann, "request"), KeyList(ann.Key, 0)
	stalled := &Record{Job: job.Job, Created: job.Created, Result: &Result{JobStatus: work.Succeeded, By: "one worker"}}
	must(0, jobs.list(ctx, job, stalled.Result, time.Hour))
	var cursor uint64
	for err := error(nil); cursor == 0; time.Sleep(100 * time.Millisecond) {
		_, cursor, err = jobs.NextFinished(ctx, list, 0)
		must(0, err)
	}
	must(0, jobs.overwrite(ctx, job.Seq, stalled, time.Hour))

	if !must(jobs.Finish(ctx, job, Result{JobStatus: work.Succeeded, By: "one worker"}, nil, time.Hour)) {
		t.Error("the worker's next try does not know that it has won")
	}
	if found, _, err := jobs.NextFinished(ctx, list, cursor); found == nil {
		t.Errorf("the reader has missed the job: %v", err)
	}
}
