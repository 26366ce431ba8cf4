package provider

import (
	"bufio"
	"context"
	"errors"
	"io"
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/sse"
)

const (
	// maxHeld bounds the events held back before the first content. Beyond it they go, and cannot be taken back.
	maxHeld = 1 << 20
	// keptOut is the largest buffer kept between events.
	keptOut = 32 << 10
	// usageGrace is how long a complete answer waits for its usage and final marker.
	usageGrace = 5 * time.Second
	// closeGrace is how long a finished stream's connection is given to become reusable.
	closeGrace = 50 * time.Millisecond
)

var (
	errEmpty      = errors.New("a stream with no answer in it")
	errUnfinished = errors.New("the stream ended before the answer was complete")
	errNotTaken   = errors.New("the caller takes no more events")
)

// relay carries one stream from the provider to the caller.
type relay struct {
	*Call
	emit   func([]byte) error
	cancel context.CancelCauseFunc
	body   io.Reader

	out        []byte // events that the caller has yet to get
	released   bool   // out is no longer held back
	progressed bool   // since the last flush
	notTaken   bool
	firstToken time.Duration
	first      *time.Timer
	idle       *time.Timer // nil before the first content
}

func newRelay(c *Call, emit func([]byte) error, cancel context.CancelCauseFunc) *relay {
	r := &relay{Call: c, emit: emit, cancel: cancel}
	r.first = r.watch(silence{"no first token", "first_token", c.req.Target.Timeouts.FirstToken})
	return r
}

// watch returns a timer that ends the call. With no limit, it is not running.
func (r *relay) watch(s silence) *time.Timer {
	timer := time.AfterFunc(time.Hour, func() { r.cancel(s) })
	restart(timer, s.limit)
	return timer
}

func restart(timer *time.Timer, limit time.Duration) {
	if timer.Stop(); limit > 0 {
		timer.Reset(limit)
	}
}

func (r *relay) run(ctx context.Context) Result {
	result := r.exchange(ctx)
	r.first.Stop()
	if r.idle != nil {
		r.idle.Stop()
	}

	result.Spoke, result.FirstToken = r.released || r.req.Resume != nil, r.firstToken
	switch {
	case r.notTaken:
		return Result{Verdict: attempt.Stopped, Usage: r.usage(r.stream.Tally(), r.stream.Complete()), Spoke: true, FirstToken: r.firstToken}
	case result.Verdict == attempt.Answered:
	case r.released:
		if result.Verdict != attempt.Stopped {
			result.Blameless = result.Verdict != attempt.Faulted && result.Verdict != attempt.Unusable
			result.Verdict, result.Failure.Body = attempt.Broke, nil
		}
		result.Status, result.ContentType, result.Body = 0, "", nil
		result.Usage, result.Resume = r.usage(r.stream.Tally(), false), r.stream.Resume()
	case r.req.Resume != nil:
		// The caller's own request was accepted before, so a refusal is of the prefill.
		if result.Verdict == attempt.Refused || result.Verdict == attempt.Unfit {
			result.Verdict, result.Failure.Body = attempt.Unfit, nil
			result.Status, result.ContentType, result.Body = 0, "", nil
		}
		unchanged := *r.req.Resume
		result.Resume = &unchanged
	}
	return result
}

func (r *relay) exchange(ctx context.Context) Result {
	resp, err := r.send(ctx)
	if err != nil {
		return r.unanswered(ctx, 0, err, dialect.Tally{})
	}
	defer resp.Body.Close()
	if !succeeded(resp) {
		return r.rejected(resp)
	}

	fault, err := r.follow(resp.Body)
	complete := r.stream.Complete()
	if complete {
		r.out = r.stream.Close(r.out)
		r.release()
	}
	r.flush()
	switch {
	case complete: // whatever became of the connection afterwards
		r.drain(resp.Body)
		return Result{
			Verdict: attempt.Answered, Status: resp.StatusCode, ContentType: "text/event-stream",
			Usage: r.usage(r.stream.Tally(), true),
		}
	case fault != nil:
		return r.failedWithin(resp, fault, r.stream.Tally())
	case err == nil && r.released:
		err = errUnfinished
	case err == nil:
		err = errEmpty
	}
	return r.unanswered(ctx, resp.StatusCode, err, r.stream.Tally())
}

// follow takes events until the provider ends the stream or something goes wrong.
func (r *relay) follow(body io.Reader) (*dialect.Fault, error) {
	buffered := bufio.NewReaderSize(body, 16) // only to peek; later reads pass it by
	if isDocument(buffered) {
		return r.replay(buffered)
	}
	r.body = buffered
	events := sse.NewReader(r, maxAnswer)
	for {
		event, err := events.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil, nil
		case errors.Is(err, sse.ErrTooLarge):
			return nil, errTooLarge
		case err != nil && len(event.Data) == 0:
			return nil, err
		}
		kind, fault := r.take(event)
		if err != nil && (fault == nil || !fault.Detail.Exists()) {
			return nil, err // the last line had no end; if it made no sense, that is why
		}
		if kind == dialect.End {
			return fault, nil
		}
	}
}

// isDocument reports whether a body is JSON or a page, and so not a stream, whatever it is labelled.
func isDocument(body *bufio.Reader) bool {
	for {
		next, err := body.Peek(1)
		if err != nil {
			return false
		}
		if c := next[0]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c == '{' || c == '[' || c == '<'
		}
		_, _ = body.Discard(1)
	}
}

// replay streams the answer of a provider that sent it whole.
func (r *relay) replay(document io.Reader) (*dialect.Fault, error) {
	body, err := readAll(document, -1)
	if err != nil {
		return nil, err
	}
	if _, fault := r.dialect.Inspect(body); fault != nil {
		return fault, nil
	}
	for _, event := range r.dialect.(dialect.Streamer).Replay(body) {
		if kind, fault := r.take(event); kind == dialect.End {
			return fault, nil
		}
	}
	return nil, nil
}

func (r *relay) take(event sse.Event) (dialect.Kind, *dialect.Fault) {
	out, kind, fault := r.stream.Follow(r.out, event)
	if kind == dialect.Filler && !r.released {
		return kind, fault
	}
	r.out = out
	r.progressed = r.progressed || kind != dialect.Filler
	if kind == dialect.Content || (kind == dialect.Frame && len(r.out) > maxHeld) {
		r.release()
	}
	return kind, fault
}

func (r *relay) release() {
	if !r.released {
		r.released, r.firstToken = true, time.Since(r.began)
	}
}

// Read sends the caller what there is before it waits for more. So events that
// arrived together leave together, and none waits for a later one.
func (r *relay) Read(p []byte) (int, error) {
	if r.flush(); r.notTaken {
		return 0, errNotTaken
	}
	return r.body.Read(p)
}

func (r *relay) flush() {
	// A slow caller is not the provider's silence, so the clock stops for it.
	timed := r.progressed && (r.released || r.stream.Complete())
	limit := r.req.Target.Timeouts.Idle
	if timed {
		if r.idle == nil {
			r.first.Stop()
			r.idle = r.watch(silence{"no further token", "idle", limit})
		}
		r.idle.Stop()
	}
	if r.released && len(r.out) > 0 && !r.notTaken {
		r.notTaken = r.emit(r.out) != nil
		if r.out = r.out[:0]; cap(r.out) > keptOut {
			r.out = nil
		}
	}
	if timed {
		if r.stream.Complete() && (limit == 0 || limit > usageGrace) {
			limit = usageGrace
		}
		restart(r.idle, limit)
	}
	r.progressed = false
}

// drain reads to the end of a finished stream, without which its connection would be closed.
func (r *relay) drain(body io.Reader) {
	defer time.AfterFunc(closeGrace, func() { r.cancel(nil) }).Stop()
	_, _ = io.CopyN(io.Discard, body, keptOut)
}
