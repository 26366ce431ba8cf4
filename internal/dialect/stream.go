package dialect

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/providerkind"
	"github.com/sluice/sluice/internal/sse"
)

// StreamOptions says how a stream is to be asked for and followed.
type StreamOptions struct {
	AskUsage bool // the provider accepts being asked for usage
	Choices  int64
	KeepText bool            // so that the stream can be continued if it breaks
	Resume   *attempt.Resume // of the stream that this one continues
	// Prefilled says that the request ends with the text to continue already, and that another dialect does the joining.
	Prefilled bool
	Prefill   providerkind.PrefillForm
}

// EventKind is what an event means for the answer.
type EventKind int

// The kinds, in rising order: an event with several parts has the highest kind among them.
const (
	// Filler shows only that the connection is open.
	Filler EventKind = iota
	// Aside is for the caller, but does not show that the answer advances: an empty delta, or an event of an unknown type.
	Aside
	// Frame opens or closes the answer or a part of it. Until content follows, the caller need not see it.
	Frame
	// Content is something that the model produced: text, reasoning or a tool call. A report of progress counts as such.
	Content
	// End is the provider's last event, whether or not the answer is complete.
	End
)

// Stream follows one streamed answer.
type Stream interface {
	// Follow takes the provider's next event, and appends to out what the caller should get for it.
	// After a Fault or an End it must not be called again.
	Follow(out []byte, e sse.Event) ([]byte, EventKind, *Fault)
	// Complete reports whether the whole answer has come, though usage and the final marker may not have.
	Complete() bool
	// Close appends the final marker of a complete answer.
	Close(out []byte) []byte
	// Tally returns what has been used so far.
	Tally() Tally
	// Resume returns what is needed to continue from here, or nil if that cannot be done.
	Resume() *attempt.Resume
}

// doneMarker ends a chat stream. Gateways also put it at the end of other APIs' streams.
const doneMarker = "[DONE]"

// parseEvent makes the checks that an event of any API must pass.
// It returns Frame for an event that its dialect must look into.
func parseEvent(e sse.Event) (gjson.Result, EventKind, *Fault) {
	kind, fault := classifyEvent(e, isObject(e.Data))
	if kind != Frame {
		return gjson.Result{}, kind, fault
	}
	return gjson.ParseBytes(bytes.TrimSpace(e.Data)), Frame, nil
}

// classifyEvent is parseEvent for a dialect that parses the event's data itself.
func classifyEvent(e sse.Event, holdsObject bool) (EventKind, *Fault) {
	data := bytes.TrimSpace(e.Data)
	switch {
	case e.Name == "error":
		return End, eventFault(string(data))
	case string(data) == doneMarker:
		return End, nil
	case holdsObject:
		return Frame, nil
	case len(data) == 0 || e.Name == "ping" || e.Name == "keepalive":
		return Filler, nil
	}
	if f := ReadFault(bytes.Clone(data)); f.Detail.Exists() {
		return End, f
	}
	return End, faultf("a malformed event")
}

// eventFault reads an error event. A flat one is wrapped, since SDKs cannot read it as a whole answer.
func eventFault(data string) *Fault {
	if event := gjson.Parse(data); isObject([]byte(data)) && !event.Get("error").Exists() {
		return faultOf(event)
	}
	return ReadFault([]byte(data))
}

// otherEvent returns the kind of an event that its API does not define.
func otherEvent(name string, data gjson.Result) EventKind {
	switch {
	case name == "ping" || name == "keepalive" || name == "":
		return Filler
	case reportsProgress(data):
		return Content
	default:
		return Aside
	}
}

func reportsProgress(event gjson.Result) bool {
	return slices.ContainsFunc(providerkind.Any.ProgressMembers, func(name string) bool { return event.Get(name).IsObject() })
}

// eventType returns the type of an event of the APIs that name theirs. It is safe to use as a name.
func eventType(e sse.Event, data gjson.Result) string {
	if name := data.Get("type").Str; !strings.ContainsAny(name, "\r\n") {
		return cmp.Or(name, e.Name)
	}
	return e.Name
}
