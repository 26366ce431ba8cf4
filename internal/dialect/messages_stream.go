package dialect

import (
	"cmp"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/sse"
)

// messagesStream follows a streamed Messages answer, which is a series of numbered content blocks.
// A continuation joins the text block that the broken stream left open, and renumbers those that follow.
type messagesStream struct {
	usage      anthropicUsage
	meter      meter
	transcript transcript

	block    int  // the caller's latest content block
	inText   bool // that block is text, and still open
	shift    int  // what to add to the provider's block numbers
	joining  bool // the block that the last stream left open has yet to be taken up
	answered bool
	complete bool
}

func (s *messagesStream) Follow(out []byte, e sse.Event) ([]byte, EventKind, *Fault) {
	data, kind, fault := parseEvent(e)
	if kind != Frame {
		return out, kind, fault
	}
	e.Name = eventType(e, data) // the SDKs skip an event with no name
	if e.Name == "error" || isSet(data.Get("error")) {
		return out, End, eventFault(data.Raw)
	}
	switch e.Name {
	case "message_start":
		kind, fault = s.start(data.Get("message"))
		if s.transcript.continues {
			e.Data = nil
		}
	case "content_block_start":
		return s.startBlock(out, e, data)
	case "content_block_delta":
		e.Data, kind, fault = s.followDelta(e.Data, data.Get("delta"))
	case "content_block_stop":
		out, kind, fault = s.endText(out)
		s.inText = s.inText && fault != nil
	case "message_delta":
		out, kind, fault = s.stop(out, data)
	case "message_stop":
		s.complete = s.complete || s.answered
		return out, End, nil
	default:
		kind = otherEvent(e.Name, data)
	}
	switch {
	case fault != nil:
		return out, End, fault
	case e.Data == nil:
		return out, Filler, nil
	default:
		return s.renumber(e, data).Append(out), kind, nil
	}
}

// start takes the message that opens a stream. It is mostly empty, but may be the whole answer, as when code calls a tool.
func (s *messagesStream) start(message gjson.Result) (EventKind, *Fault) {
	content, reason := message.Get("content"), message.Get("stop_reason").Str
	s.meter.reportAnthropic(&s.usage, message.Get("usage"), reason == "")
	filled := s.meter.countDelta(content)
	switch {
	case s.transcript.continues && filled:
		return End, &Fault{Message: "an answer that cannot be joined to the one that broke off", Unfit: true}
	case s.transcript.continues:
		return Filler, nil
	}
	s.transcript.id = message.Get("id").Str
	s.answered = filled || reason != ""
	if !filled {
		return Frame, endingFault(reason)
	}
	s.transcript.abandon()
	return Content, endingFault(reason)
}

// stop takes the event that says why the answer stopped, and what it used.
func (s *messagesStream) stop(out []byte, event gjson.Result) ([]byte, EventKind, *Fault) {
	s.meter.reportAnthropic(&s.usage, event.Get("usage"), false)
	reason := event.Get("delta.stop_reason").Str
	if fault := cmp.Or(endingFault(reason), unfinishedFault(reason, event.Get("usage"), s.meter.reported)); fault != nil {
		return out, End, fault
	}
	s.complete = s.complete || reason != ""
	return s.closeInherited(out), Frame, nil
}

// endText appends the text that was held back in case it was a repeat, now that its block ends.
func (s *messagesStream) endText(out []byte) ([]byte, EventKind, *Fault) {
	held, fault := s.transcript.add("", true)
	if held == "" {
		return out, Frame, fault
	}
	s.answered = true
	return textDelta(s.block, held).Append(out), Content, nil
}

func textDelta(block int, text string) sse.Event {
	var events eventList
	events.add("content_block_delta", member{"index", strconv.Itoa(block)}, member{"delta", `{"type":"text_delta","text":` + string(encode(text)) + `}`})
	return events[0]
}

func (s *messagesStream) startBlock(out []byte, e sse.Event, data gjson.Result) ([]byte, EventKind, *Fault) {
	block := data.Get("content_block")
	blockType, opening := block.Get("type").Str, block.Get("text").Str
	if s.joining && blockType == "text" {
		s.joining = false
		if opening == "" {
			return out, Filler, nil
		}
		return s.Follow(out, textDelta(0, opening))
	}
	out = s.closeInherited(out)
	s.block, s.inText = int(data.Get("index").Int())+s.shift, blockType == "text"
	kind := Frame
	switch blockType {
	case "text", "thinking", "redacted_thinking":
		fresh, fault := s.transcript.add(opening, false)
		if fault != nil {
			return out, End, fault
		}
		if fresh != opening {
			e.Data = set(e.Data, "content_block.text", fresh)
		}
	default:
		s.transcript.abandon()
		kind = Content
	}
	filled := s.meter.countDelta(block)
	if filled || kind == Content {
		kind, s.answered = Content, true
	}
	return s.renumber(e, data).Append(out), kind, nil
}

// closeInherited closes the block that the last stream left open, if this one does not go on with it.
func (s *messagesStream) closeInherited(out []byte) []byte {
	if !s.joining {
		return out
	}
	s.joining, s.inText = false, false
	s.shift++
	var stop eventList
	stop.add("content_block_stop", member{"index", strconv.Itoa(s.block)})
	return stop[0].Append(out)
}

func (s *messagesStream) followDelta(data []byte, delta gjson.Result) ([]byte, EventKind, *Fault) {
	filled := s.meter.countDelta(delta)
	switch delta.Get("type").Str {
	case "text_delta":
		written := delta.Get("text").Str
		fresh, fault := s.transcript.add(written, false)
		if fault != nil {
			return nil, End, fault
		}
		if fresh != written {
			data, filled = set(data, "delta.text", fresh), fresh != ""
		}
	case "signature_delta":
		filled = true
	}
	if !filled {
		return data, Aside, nil
	}
	s.answered = true
	return data, Content, nil
}

func (s *messagesStream) renumber(e sse.Event, data gjson.Result) sse.Event {
	if s.shift > 0 {
		if index := data.Get("index"); index.Exists() {
			e.Data = set(e.Data, "index", int(index.Int())+s.shift)
		}
	}
	return e
}

func (s *messagesStream) Tally() Tally { return s.meter.Tally() }

func (s *messagesStream) Complete() bool { return s.complete }

func (s *messagesStream) Close(out []byte) []byte {
	return sse.Event{Name: "message_stop", Data: []byte(`{"type":"message_stop"}`)}.Append(out)
}

func (s *messagesStream) Resume() *attempt.Resume {
	if !s.inText || s.complete {
		return nil
	}
	return s.transcript.resume(s.Tally().EstimatedOutput, s.block)
}
