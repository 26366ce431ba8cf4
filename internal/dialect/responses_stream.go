package dialect

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/sse"
)

// responsesStream follows a streamed Responses answer. Its events pass unchanged.
type responsesStream struct {
	meter    meter
	statuses int // how many events have said only "queued" or "in progress"
	complete bool
}

func (s *responsesStream) Follow(out []byte, e sse.Event) ([]byte, EventKind, *Fault) {
	data, kind, fault := parseEvent(e)
	if kind != Frame {
		return out, kind, fault
	}
	name := eventType(e, data)
	switch name {
	case "error":
		return out, End, eventFault(data.Raw)
	case "response.completed", "response.incomplete", "response.failed":
		response := data.Get("response")
		s.meter.reportResponse(response)
		fault = responseFault(response)
		if fault == nil && name == "response.failed" {
			fault = faultf("a failed response, with no reason given")
		}
		if fault != nil {
			return out, End, fault
		}
		if s.meter.deltas == 0 {
			s.meter.count(response.Get("output"))
		}
		s.complete = true
		return e.Append(out), End, nil
	}
	if reported := data.Get("error"); isSet(reported) {
		return out, End, faultOf(reported)
	}
	return e.Append(out), s.classify(name, data), nil
}

func (s *responsesStream) classify(name string, data gjson.Result) EventKind {
	switch {
	case !strings.HasPrefix(name, "response."):
		return otherEvent(name, data)
	case name == "response.created" || strings.HasSuffix(name, ".added"):
		return Frame
	case name == "response.queued" || name == "response.in_progress":
		if reportsProgress(data) {
			return Content
		}
		s.statuses++
		if s.statuses > 2 { // one of each opens a stream; more are sent to pass the time
			return Filler
		}
		return Frame
	case strings.HasSuffix(name, ".delta"):
		if filled := s.meter.countDelta(data.Get("delta")); !filled {
			return Aside
		}
		return Content
	default:
		return Content
	}
}

func (s *responsesStream) Tally() Tally { return s.meter.Tally() }

func (s *responsesStream) Complete() bool { return s.complete }

// Close adds nothing: the event that completes the answer is also its last.
func (s *responsesStream) Close(out []byte) []byte { return out }

func (s *responsesStream) Resume() *attempt.Resume { return nil }
