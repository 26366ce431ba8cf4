package simulator

import (
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

// maxPending is how much of a stream gathers before it is sent, when tokens come without a pause.
const maxPending = 32 << 10

// firstTokenDue is the start of a schedule that does not drift: token i is due i intervals later.
func (x *exchange) firstTokenDue() time.Time {
	wait := x.sim.config.Latency + x.sim.config.InputInterval*time.Duration(x.answer.inputTokens-x.answer.cachedTokens)
	if x.fault.Kind == SlowFirstToken {
		wait += cmp.Or(x.fault.Delay, time.Second)
	}
	return time.Now().Add(wait)
}

func (x *exchange) plain() {
	rest := time.Duration(max(0, len(x.answer.tokens)-1)) * x.sim.config.TokenInterval
	if !x.sleepUntil(x.firstTokenDue().Add(rest)) {
		x.abandon()
	}
	w := x.open()
	w.pending = x.api.whole(&x.answer)
	x.result.OutputTokens = x.answer.outputTokens()
	switch x.fault.Kind {
	case Cut, Stall:
		w.pending = w.pending[:len(w.pending)/2]
		x.breakOff(w)
	case Malformed:
		w.pending = w.pending[:len(w.pending)/2]
	case ErrorIn200:
		w.pending, x.result.OutputTokens = x.api.errorBody(overloaded), 0
	}
	if w.zip == nil {
		x.w.Header().Set("Content-Length", strconv.Itoa(len(w.pending)))
	}
	x.finish(w)
}

func (x *exchange) stream(api streamer) {
	a, w, due := &x.answer, x.open(), x.firstTokenDue()
	breakAt := -1
	if x.fault.Kind.breaksStream() {
		breakAt = min(x.fault.After, len(a.tokens))
	}
	api.begin(a, w)
	for i := 0; i < len(a.tokens) || i == breakAt; i++ {
		if len(w.pending) >= maxPending || time.Until(due) > 0 {
			w.flush()
			if !x.sleepUntil(due) {
				x.abandon()
			}
		}
		due = due.Add(x.sim.config.TokenInterval)
		switch {
		case i != breakAt:
			api.token(a, a.tokens[i], w)
			x.result.OutputTokens += a.choices
		case x.fault.Kind == Malformed:
			w.event("", `{"simulated":"a malformed event`)
		case x.fault.Kind == ErrorIn200:
			api.fail(a, overloaded, w)
			x.finish(w)
			return
		case x.fault.Kind == ResponseFailed, x.fault.Kind == ResponseError:
			api.fail(a, &problem{code: cmp.Or(x.fault.Code, "cyber_policy"), message: "This request was stopped by a simulated check."}, w)
			x.finish(w)
			return
		default:
			x.breakOff(w)
		}
	}
	api.end(a, w)
	x.finish(w)
}

func (x *exchange) streamWholeInStart() {
	if !x.sleepUntil(x.firstTokenDue()) {
		x.abandon()
	}
	w := x.open()
	x.result.InputTokens, x.result.OutputTokens = x.answer.inputTokens, x.answer.outputTokens()
	w.event("message_start", `{"type":"message_start","message":%s}`, x.api.whole(&x.answer))
	w.event("message_stop", `{"type":"message_stop"}`)
	x.finish(w)
}

func (x *exchange) finish(w *eventWriter) {
	if x.fault.Kind.spoilsAnswer() {
		x.settle(Faulted)
	} else {
		x.settle(Answered)
	}
	w.close()
}

// breakOff sends what is pending, then stalls or cuts the connection. It does not return.
func (x *exchange) breakOff(w *eventWriter) {
	w.flush()
	if x.fault.Kind == Stall {
		x.hang()
	}
	x.settle(Faulted)
	panic(http.ErrAbortHandler)
}

// abandon ends a call whose caller has left. It does not return.
func (x *exchange) abandon() {
	x.settle(HungUp)
	panic(http.ErrAbortHandler)
}

// open sets the headers of a 200.
func (x *exchange) open() *eventWriter {
	x.result.Status = http.StatusOK
	w := &eventWriter{response: x.w, newline: "\n", noDone: x.fault.Kind == NoDone}
	if x.answer.stream {
		x.w.Header().Set("Content-Type", "text/event-stream")
		x.w.Header().Set("Cache-Control", "no-cache")
	} else {
		x.w.Header().Set("Content-Type", "application/json")
	}
	switch x.fault.Kind {
	case CRLF:
		w.newline = "\r\n"
	case Gzip:
		x.w.Header().Set("Content-Encoding", "gzip")
		w.zip = gzip.NewWriter(x.w)
	}
	return w
}

// An eventWriter gathers the body of a 200. It ignores write errors, since the
// request's context tells of a caller that has left.
type eventWriter struct {
	response http.ResponseWriter
	zip      *gzip.Writer
	newline  string
	noDone   bool
	count    int
	pending  []byte
}

func (w *eventWriter) event(name, format string, args ...any) {
	if name != "" {
		w.pending = fmt.Append(w.pending, "event: ", name, w.newline)
	}
	w.pending = fmt.Appendf(append(w.pending, "data: "...), format, args...)
	w.pending = append(append(w.pending, w.newline...), w.newline...)
	w.count++
}

func (w *eventWriter) done() {
	if !w.noDone {
		w.event("", "[DONE]")
	}
}

func (w *eventWriter) write() {
	var to io.Writer = w.response
	if w.zip != nil {
		to = w.zip
	}
	_, _ = to.Write(w.pending)
	w.pending = w.pending[:0]
}

func (w *eventWriter) flush() {
	w.write()
	if w.zip != nil {
		_ = w.zip.Flush()
	}
	_ = http.NewResponseController(w.response).Flush()
}

func (w *eventWriter) close() {
	w.write()
	if w.zip != nil {
		_ = w.zip.Close()
	}
}
