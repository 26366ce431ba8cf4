package store

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

func openWithWebhook(t *testing.T) *Jobs {
	jobs := open(t)
	keys := map[string]*policy.Key{ann.Key: {Webhook: &policy.Webhook{}}}
	jobs.UseKeys(func(name string) *policy.Key { return keys[name] })
	return jobs
}

// outbox returns the events that are stored, whether or not they are to be sent.
func outbox(t *testing.T, jobs *Jobs) (events []StoredEvent) {
	t.Helper()
	count := int(must(jobs.state(t.Context(), EventStream)).Msgs)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	if count > 0 {
		jobs.FollowEvents(ctx, func(event StoredEvent) {
			events = append(events, event)
			if len(events) == count {
				stop()
			}
		})
	}
	return events
}

func TestRacingFinishersLeaveTheWinnersEventAlone(t *testing.T) {
	jobs := openWithWebhook(t)
	job := put(t, jobs, ann, "request")
	var racers sync.WaitGroup
	for _, status := range slices.Repeat([]work.Status{work.Succeeded, work.Cancelled, work.Expired}, 4) {
		racers.Go(func() { must(jobs.Finish(t.Context(), job, Result{JobStatus: status}, nil, time.Hour)) })
	}
	racers.Wait()
	events, want := outbox(t, jobs), "job."+string(must(jobs.Get(t.Context(), job.ID)).Result.JobStatus)
	if len(events) != 1 || must(jobs.EventToSend(t.Context(), events[0].Name)).Type != want {
		t.Errorf("the outbox has %+v, want one %s", events, want)
	}
}

func TestACrashBeforeTheResultSendsNoFalseEvent(t *testing.T) {
	jobs := openWithWebhook(t)
	job := put(t, jobs, ann, "request")
	must(jobs.addJobEvent(t.Context(), job, &Result{JobStatus: work.Failed, By: "a worker that dies now"}))
	stray := outbox(t, jobs)[0]
	if _, err := jobs.EventToSend(t.Context(), stray.Name); !errors.Is(err, ErrEventEarly) {
		t.Errorf("while the job is queued: %v", err)
	}
	answer(t.Context(), jobs, job, "answer")
	if _, err := jobs.EventToSend(t.Context(), stray.Name); !errors.Is(err, ErrEventGone) {
		t.Errorf("once another has finished the job: %v", err)
	}
	if events := outbox(t, jobs); len(events) != 1 || events[0].Type != "job.succeeded" || events[0].ID() != stray.ID() {
		t.Errorf("the outbox has %+v", events)
	}
}

func TestAnEventOutlivesItsResult(t *testing.T) {
	jobs := openWithWebhook(t)
	job := put(t, jobs, ann, "request")
	answer(t.Context(), jobs, job, "answer")
	name := outbox(t, jobs)[0].Name
	must(0, jobs.DeleteResult(t.Context(), must(jobs.Get(t.Context(), job.ID))))
	must(jobs.EventToSend(t.Context(), name))

	must(0, jobs.jobs.Purge(t.Context(), jetstream.WithPurgeSubject(jobSubject+job.ID))) // as when it expires
	must(jobs.EventToSend(t.Context(), name))

	again := &Record{Job: job.Job} // as its idempotency key would make
	must(jobs.Put(t.Context(), again, nil))
	must(jobs.EventToSend(t.Context(), name))
	answer(t.Context(), jobs, again, "another answer")
	if events := outbox(t, jobs); len(events) != 2 || events[0].ID() == events[1].ID() {
		t.Errorf("two jobs of one id have the events %+v", events)
	}
}

func TestWhichEndingsHaveAnEvent(t *testing.T) {
	jobs := openWithWebhook(t)
	other := work.Owner{Key: "other", User: "bob"}
	for _, record := range []*Record{
		{Job: work.Job{Owner: ann}, Digest: "idempotent, but not async"},
		{Job: work.Job{Owner: ann, Async: true, BatchLine: true}, WantsEvent: true},
		{Job: work.Job{Owner: other, Async: true}},
		{Job: work.Job{Owner: other, Async: true}, WantsEvent: true}, // its key is news to this process
	} {
		record.ID = NewID()
		must(jobs.Put(t.Context(), record, nil))
		answer(t.Context(), jobs, record, "")
	}
	for _, key := range []string{ann.Key, ann.Key, other.Key} {
		must(0, jobs.AddEvent(t.Context(), Event{Key: key, Type: "batch.completed", Object: "batch_of_" + key}))
	}
	var got []string
	for _, event := range outbox(t, jobs) {
		got = append(got, event.Key+" "+event.Type)
	}
	if want := []string{"other job.succeeded", "shop batch.completed"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
