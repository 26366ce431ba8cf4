package dialect

import (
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
		return out, End, ReadFault([]byte(data.Raw))
	}
	switch e.Name {
	case "message_start":
		s.usage.revise(data.Get("message.usage"))
		s.usage.output = 0 // what this event says of output is a placeholder
		s.meter.reported = s.usage.total()
		if s.transcript.continues {
			return out, Filler, nil
		}
		s.transcript.id = data.Get("message.id").Str
	case "content_block_start":
		return s.startBlock(out, e, data)
	case "content_block_delta":
		e.Data, kind = s.followDelta(e.Data, data.Get("delta"))
	case "content_block_stop":
		s.inText = false
	case "message_delta":
		s.usage.revise(data.Get("usage"))
		s.meter.reported = s.usage.total()
		s.complete = s.complete || data.Get("delta.stop_reason").Str != ""
		out = s.closeInherited(out)
	case "message_stop":
		s.complete = s.complete || s.answered
		return out, End, nil
	default:
		kind = Filler
	}
	return s.renumber(e, data).Append(out), kind, nil
}

func (s *messagesStream) startBlock(out []byte, e sse.Event, data gjson.Result) ([]byte, EventKind, *Fault) {
	block := data.Get("content_block")
	blockType, opening := block.Get("type").Str, block.Get("text").Str
	if s.joining && blockType == "text" {
		s.joining = false
		if opening == "" {
			return out, Filler, nil
		}
		delta := `{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":` + block.Get("text").Raw + `}}`
		return s.Follow(out, sse.Event{Data: []byte(delta)})
	}
	out = s.closeInherited(out)
	s.block, s.inText = int(data.Get("index").Int())+s.shift, blockType == "text"
	kind := Frame
	switch blockType {
	case "text", "thinking", "redacted_thinking":
		s.transcript.add(opening)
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

func (s *messagesStream) followDelta(data []byte, delta gjson.Result) ([]byte, EventKind) {
	filled := s.meter.countDelta(delta)
	switch delta.Get("type").Str {
	case "text_delta":
		written := delta.Get("text").Str
		if fresh := s.transcript.add(written); fresh != written {
			data, filled = set(data, "delta.text", fresh), fresh != ""
		}
	case "signature_delta":
		filled = true
	}
	if !filled {
		return data, Filler
	}
	s.answered = true
	return data, Content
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
