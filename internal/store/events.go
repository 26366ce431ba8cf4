package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/work"
)

// The event stream is an outbox: it has the events that their keys' webhooks have yet to take.
//
// Two streams cannot be written at once. So a job's event is written before its result, and is sent only
// once that result is seen to be the one that counts. A crash between the two leaves a stray event, never a lost one.
const (
	// EventStream is the stream's name.
	EventStream  = "SLUICE_EVENTS"
	eventSubject = bus.Prefix + "event."
	// EventLifetime is how long an event is tried.
	EventLifetime = 24 * time.Hour
)

var (
	// ErrEventGone says that there is nothing to send: the event has been removed, or was a stray.
	ErrEventGone = errors.New("no such event")
	// ErrEventEarly says that the result which an event tells of is not stored yet.
	ErrEventEarly = errors.New("the event's job has not finished")
)

// Event tells a key's webhook that something of the key's has ended.
type Event struct {
	Key           string          `json:"key"`
	KeyGeneration work.Generation `json:"key_generation,omitempty"`
	Type          string          `json:"type"`          // such as batch.completed
	Object        string          `json:"object"`        // the id of what has ended
	Job           *JobEnding      `json:"job,omitempty"` // nil unless that is a job
}

// JobEnding names one try to finish a job.
type JobEnding struct {
	User string `json:"user"`
	// Created tells apart the jobs that one idempotency key has made, each after the last had expired.
	Created time.Time `json:"created"`
	By      string    `json:"by"` // as in Result
}

// ID is the same for every event about one ending, whoever adds it and however often.
func (e Event) ID() string {
	created := ""
	if e.Job != nil {
		created = strconv.FormatInt(e.Job.Created.UnixNano(), 10)
	}
	return "evt_" + SubjectHash(e.Object, created)
}

// name is an event's last word in its subject. Those who race to finish a job each have their own.
func (e Event) name() string {
	if e.Job == nil {
		return e.ID()
	}
	return SubjectHash(e.ID(), e.Job.By)
}

// StoredEvent is an event in the outbox.
type StoredEvent struct {
	Event

	Name   string // by which to read it again
	Seq    uint64
	Stored time.Time
}

// AddEvent stores an event for delivery, unless its key has no webhook. It is safe to repeat.
func (s *Jobs) AddEvent(ctx context.Context, event Event) error {
	if !s.hasWebhook(event.Key) {
		return nil
	}
	_, err := s.addEvent(ctx, event)
	return err
}

func (s *Jobs) hasWebhook(keyName string) bool {
	key := s.keyNamed(keyName)
	return key != nil && key.Webhook != nil
}

// addJobEvent stores the event of a job that is about to finish. The sequence is 0 if it is to have none.
func (s *Jobs) addJobEvent(ctx context.Context, queued *Record, result *Result) (seq uint64, err error) {
	if !queued.Async || queued.BatchLine || !queued.WantsEvent && !s.hasWebhook(queued.Key) {
		return 0, nil
	}
	return s.addEvent(ctx, Event{
		Key: queued.Key, KeyGeneration: queued.KeyGeneration, Type: "job." + string(result.JobStatus), Object: queued.ID,
		Job: &JobEnding{User: queued.User, Created: queued.Created, By: result.By},
	})
}

func (s *Jobs) addEvent(ctx context.Context, event Event) (seq uint64, err error) {
	data, _ := json.Marshal(event) // plain data
	subject := eventSubject + event.name()
	err = broker.Retry(ctx, func(ctx context.Context) error {
		// It outlasts its lifetime a little, so that its sender is the one to give up on it, and says so.
		ack, err := s.conn.JS.Publish(ctx, subject, data, jetstream.WithExpectLastSequencePerSubject(0), broker.TTL(EventLifetime+time.Minute))
		if err == nil {
			seq = ack.Sequence
		}
		if !broker.IsConflict(err) {
			return err
		}
		earlier, err := s.events.GetLastMsgForSubject(ctx, subject) // an earlier try may still be in flight, and may yet fail
		if err == nil {
			seq = earlier.Sequence
		}
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("store the event of %s: %w", event.Object, err)
	}
	return seq, nil
}

// FollowEvents hands over every stored event and then each new one, until ctx ends.
// After a fault it starts from the first again, so handle may see an event twice.
func (s *Jobs) FollowEvents(ctx context.Context, handle func(StoredEvent)) {
	follower := broker.Follower{
		Conn: s.conn, Stream: EventStream,
		Prefetch: jetstream.PullMaxMessages(1024), Heartbeat: 2 * time.Second, CreateTimeout: resumeTimeout,
		Resume:      func(context.Context) (uint64, error) { return 0, nil },
		ShouldRetry: func(error) bool { return true },
		Handle: func(msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
			event := StoredEvent{Name: strings.TrimPrefix(msg.Subject(), eventSubject), Seq: meta.Sequence.Stream, Stored: meta.Timestamp}
			if err := json.Unmarshal(msg.Data(), &event.Event); err != nil {
				s.log.Error("left a webhook's event in the store that this process cannot read", "error", err)
				return nil
			}
			handle(event)
			return nil
		},
	}
	_ = follower.Run(ctx) // every failure is retried
}

// EventToSend reads an event, and checks that what it says has happened. It removes a stray.
func (s *Jobs) EventToSend(ctx context.Context, name string) (StoredEvent, error) {
	event, err := s.readEvent(ctx, name)
	if err != nil || event.Job == nil {
		return event, err
	}
	job, err := s.Get(ctx, event.Object)
	switch {
	case errors.Is(err, ErrNotFound), err == nil && !job.Created.Equal(event.Job.Created):
		return event, nil // it did finish, and its result has been deleted or has expired since
	case err != nil:
		return event, err
	case job.Result == nil:
		return event, ErrEventEarly
	case job.Result.By != event.Job.By:
		return event, errors.Join(ErrEventGone, s.RemoveEvent(ctx, event.Seq))
	}
	return event, nil
}

func (s *Jobs) readEvent(ctx context.Context, name string) (event StoredEvent, err error) {
	err = broker.Retry(ctx, func(ctx context.Context) error {
		msg, err := s.events.GetLastMsgForSubject(ctx, eventSubject+name)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return broker.Final(ErrEventGone)
		}
		if err != nil {
			return err
		}
		event = StoredEvent{Name: name, Seq: msg.Sequence, Stored: msg.Time}
		return broker.Final(json.Unmarshal(msg.Data, &event.Event))
	})
	return event, err
}

// RemoveEvent takes an event out of the outbox.
func (s *Jobs) RemoveEvent(ctx context.Context, seq uint64) error {
	return broker.Remove(ctx, s.events, seq)
}
