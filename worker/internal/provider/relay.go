package provider

import (
	"bufio"
	"context"
	"errors"
	"io"
	"time"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/providerkind"
	"github.com/sluice/sluice/internal/sse"
)

const (
	// maxWithheld bounds the events held back before the first content. Beyond it they go, and cannot be taken back.
	maxWithheld = 1 << 20
	// maxKeptBuffer is the largest buffer kept between events.
	maxKeptBuffer = 32 << 10
	// usageTimeout is how long a complete answer waits for its usage and final marker.
	usageTimeout = 5 * time.Second
	// drainTimeout is how long a finished stream's connection is given to become reusable.
	drainTimeout = 50 * time.Millisecond
)

var (
	errEmpty      = errors.New("a stream with no answer in it")
	errUnfinished = errors.New("the stream ended before the answer was complete")
	errCallerGone = errors.New("the caller takes no more events")
)

// relay carries one stream from the provider to the caller.
//
// It holds events back until the first content. Up to then the caller has seen nothing,
// so a failed call can be retried, here or at another target, without the caller knowing.
type relay struct {
	call   *Call
	emit   func([]byte) error
	cancel context.CancelCauseFunc
	body   io.Reader

	pending         []byte // events that the caller has yet to get
	released        bool   // pending is no longer held back
	progressed      bool   // more than filler has come since the last flush
	callerGone      bool   // emit has failed
	firstToken      time.Duration
	firstTokenTimer *time.Timer // runs until the first content
	idleTimer       *time.Timer // nil before the first content
}

func newRelay(c *Call, emit func([]byte) error, cancel context.CancelCauseFunc) *relay {
	r := &relay{call: c, emit: emit, cancel: cancel}
	r.firstTokenTimer = r.startTimer(timeoutError{"no first token", "first_token", c.spec.Target.Timeouts.FirstToken})
	return r
}

// startTimer returns a timer that cancels the call. With no limit, it is not running.
func (r *relay) startTimer(timeout timeoutError) *time.Timer {
	timer := time.AfterFunc(time.Hour, func() { r.cancel(timeout) })
	restart(timer, timeout.limit)
	return timer
}

func restart(timer *time.Timer, limit time.Duration) {
	timer.Stop()
	if limit > 0 {
		timer.Reset(limit)
	}
}

// run makes the call, and adjusts its report to what the caller has already been sent.
func (r *relay) run(ctx context.Context) Report {
	report := r.exchange(ctx)
	r.firstTokenTimer.Stop()
	if r.idleTimer != nil {
		r.idleTimer.Stop()
	}

	report.SentContent, report.FirstToken = r.released || r.call.spec.Resume != nil, r.firstToken
	switch {
	case r.callerGone:
		return Report{Verdict: attempt.Stopped, Usage: r.call.usage(r.call.stream.Tally(), r.call.stream.Complete()), SentContent: true, FirstToken: r.firstToken}
	case report.Verdict == attempt.Answered:
	case r.released:
		// The caller has part of an answer, so the job can be continued but not started again.
		if report.Verdict != attempt.Refused { // a model that would not go on is not asked to
			report.Resume = r.call.stream.Resume()
		}
		if report.Verdict != attempt.Stopped {
			report.Blameless = report.Verdict != attempt.Faulted && report.Verdict != attempt.ModelUnusable
			report.Verdict = attempt.StreamBroke
		}
		report.Status, report.ContentType, report.Body = 0, "", nil
		report.Usage = r.call.usage(r.call.stream.Tally(), false)
	case r.call.spec.Resume != nil:
		// The caller's own request was accepted before, so a refusal is of the prefill.
		if report.Verdict == attempt.Refused || report.Verdict == attempt.RequestUnfit {
			report.Verdict, report.Failure.Body = attempt.RequestUnfit, nil
			report.Status, report.ContentType, report.Body = 0, "", nil
		}
		unchanged := *r.call.spec.Resume
		report.Resume = &unchanged
	}
	return report
}

// exchange sends the request and relays the answer to its end.
func (r *relay) exchange(ctx context.Context) Report {
	kind := providerkind.Named(r.call.spec.Target.Provider.Kind)
	if r.call.spec.Resume != nil && (kind.Prefill == providerkind.PrefillNone || r.call.via == api.Responses) {
		return Report{Verdict: attempt.RequestUnfit, Failure: &attempt.Failure{Message: "a provider of kind " + kind.Name + " cannot continue an answer"}}
	}
	resp, err := r.call.send(ctx)
	if err != nil {
		return r.call.unanswered(ctx, 0, err, dialect.Tally{})
	}
	defer resp.Body.Close()
	if !succeeded(resp) {
		return r.call.rejected(resp)
	}

	fault, err := r.follow(resp.Body)
	complete := r.call.stream.Complete()
	if complete {
		fault = r.close()
		complete = fault == nil
	}
	r.flush()
	switch {
	case complete: // whatever became of the connection afterwards
		r.drain(resp.Body)
		return Report{
			Verdict: attempt.Answered, Status: resp.StatusCode, ContentType: "text/event-stream",
			Usage: r.call.usage(r.call.stream.Tally(), true),
		}
	case fault != nil:
		return r.call.failedWithin(resp, fault, r.call.stream.Tally())
	case err == nil && r.released:
		err = errUnfinished
	case err == nil:
		err = errEmpty
	}
	return r.call.unanswered(ctx, resp.StatusCode, err, r.call.stream.Tally())
}

// close queues the ending of a complete answer.
func (r *relay) close() (fault *dialect.Fault) {
	if translated, ok := r.call.stream.(*dialect.TranslatedStream); ok {
		r.pending, fault = translated.Finish(r.pending)
	} else {
		r.pending = r.call.stream.Close(r.pending)
	}
	if fault == nil {
		r.release()
	}
	return fault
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
	if _, fault := r.call.dialect.Inspect(body); fault != nil {
		return fault, nil
	}
	for _, event := range r.call.dialect.(dialect.Streamer).Replay(body) {
		if kind, fault := r.take(event); kind == dialect.End {
			return fault, nil
		}
	}
	return nil, nil
}

// take passes one of the provider's events through the dialect, and queues what the caller should get for it.
func (r *relay) take(event sse.Event) (dialect.EventKind, *dialect.Fault) {
	out, kind, fault := r.call.stream.Follow(r.pending, event)
	if kind == dialect.Filler && !r.released {
		return kind, fault
	}
	r.pending = out
	r.progressed = r.progressed || kind > dialect.Aside
	if kind == dialect.Content || (kind != dialect.End && len(r.pending) > maxWithheld) {
		r.release()
	}
	return kind, fault
}

// release stops holding events back.
func (r *relay) release() {
	if !r.released {
		r.released, r.firstToken = true, time.Since(r.call.began)
	}
}

// Read is what the event reader calls when it has run out. It flushes first, so events that
// arrived together leave together, and none waits for a later one.
func (r *relay) Read(p []byte) (int, error) {
	r.flush()
	if r.callerGone {
		return 0, errCallerGone
	}
	return r.body.Read(p)
}

// flush sends the caller the queued events, and restarts the idle timer if the answer has progressed.
func (r *relay) flush() {
	// The idle timer stops while emit runs, so that a slow caller is not taken for a silent provider.
	timed := r.progressed && (r.released || r.call.stream.Complete())
	limit := r.call.spec.Target.Timeouts.Idle
	if timed {
		if r.idleTimer == nil {
			r.firstTokenTimer.Stop()
			r.idleTimer = r.startTimer(timeoutError{"no further token", "idle", limit})
		}
		r.idleTimer.Stop()
		r.call.silence.interrupt(r.call.began)
	}
	if r.released && len(r.pending) > 0 && !r.callerGone {
		r.callerGone = r.emit(r.pending) != nil
		r.pending = r.pending[:0]
		if cap(r.pending) > maxKeptBuffer {
			r.pending = nil
		}
	}
	if timed {
		if r.call.stream.Complete() && (limit == 0 || limit > usageTimeout) {
			limit = usageTimeout
		}
		restart(r.idleTimer, limit)
		r.call.silence.restart()
	}
	r.progressed = false
}

// drain reads to the end of a finished stream, without which its connection would be closed.
func (r *relay) drain(body io.Reader) {
	defer time.AfterFunc(drainTimeout, func() { r.cancel(nil) }).Stop()
	_, _ = io.CopyN(io.Discard, body, maxKeptBuffer)
}
