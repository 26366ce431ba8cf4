package dialect

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/providerkind"
	"github.com/sluice/sluice/internal/sse"
)

type choiceState uint8

const (
	choiceUnseen choiceState = iota
	choiceOpen
	choiceFinished
)

// chatStream follows a streamed chat answer.
type chatStream struct {
	meter      meter
	transcript transcript

	unwrapper *customToolUnwrapper // nil unless the request has custom tools
	showUsage bool                 // the caller asked for the usage chunk too
	choices   []choiceState
	finished  int  // how many choices have finished
	answered  bool // there has been content or a finish
	sawDone   bool
}

// chunk is the members of a chat event that matter here.
type chunk struct {
	id, choices, usage, err gjson.Result

	extension gjson.Result // a provider's own member, which may hold usage or an error
	hasNotice bool         // a provider's own member, which the caller should get
}

func readChunk(data gjson.Result) (c chunk) {
	data.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "id":
			c.id = value
		case "choices":
			c.choices = value
		case "usage":
			c.usage = value
		case "error":
			c.err = value
		default:
			if slices.Contains(providerkind.Any.ChunkExtensions, key.Str) {
				c.extension = value
			}
			c.hasNotice = c.hasNotice || slices.Contains(providerkind.Any.ProgressMembers, key.Str)
		}
		return true
	})
	return c
}

func (s *chatStream) Follow(out []byte, e sse.Event) ([]byte, EventKind, *Fault) {
	parsed, kind, fault := parseEvent(e)
	if kind != Frame {
		s.sawDone = kind == End && fault == nil
		return out, kind, fault
	}
	c := readChunk(parsed)
	s.meter.reportOpenAI(c.extension.Get("usage"))
	s.meter.reportOpenAI(c.usage)
	if fault := c.fault(parsed); fault != nil {
		return out, End, fault
	}

	data := e.Data
	if c.err.Exists() {
		data = remove(data, "error") // openai-go raises even a null one
	}
	kind = Filler
	hasChoice := false
	for _, choice := range c.choices.ForEach {
		if choice.IsObject() {
			var choiceKind EventKind
			data, choiceKind = s.followChoice(data, choice)
			kind, hasChoice = max(kind, choiceKind), true
		}
	}
	switch {
	case hasChoice:
	case c.usage.IsObject() && s.showUsage, c.hasNotice && !s.transcript.continues:
		kind = Frame
	default:
		return out, Filler, nil
	}
	// The caller must see one answer, so a continuation takes the id of the first stream.
	if !s.transcript.continues {
		s.transcript.id = cmp.Or(s.transcript.id, c.id.Str)
	} else if s.transcript.id != "" {
		data = set(data, "id", s.transcript.id)
	}
	return sse.Event{Data: data}.Append(out), kind, nil
}

func (c *chunk) fault(whole gjson.Result) *Fault {
	if isSet(c.err) {
		return faultOf(c.err)
	}
	if stopped := c.extension.Get("error"); isSet(stopped) {
		return faultOf(stopped)
	}
	if !c.choices.Exists() && whole.Get("object").Str == "error" {
		return ReadFault([]byte(whole.Raw))
	}
	for _, choice := range c.choices.ForEach {
		if fault := choiceFault(choice.Get("error"), choice.Get("finish_reason").Str); fault != nil {
			return fault
		}
	}
	return nil
}

// followChoice takes one choice of a chunk, and returns the chunk as the caller should get it.
func (s *chatStream) followChoice(data []byte, choice gjson.Result) ([]byte, EventKind) {
	kind := Filler
	for key, value := range choice.Get("delta").ForEach {
		switch {
		case key.Str == "role":
			if s.transcript.continues {
				data = remove(data, "choices.0.delta.role")
			}
		case key.Str == "content" && value.Type == gjson.String:
			fresh := s.transcript.add(value.Str)
			if fresh != value.Str {
				data = set(data, "choices.0.delta.content", fresh)
			}
			filled := s.meter.countDelta(value)
			if filled && fresh != "" {
				kind = Content
			}
		case key.Str == "reasoning" || key.Str == "reasoning_content":
			if filled := s.meter.countDelta(value); filled {
				kind = Content
			}
		case key.Str == "reasoning_details": // repeats the reasoning, or holds it encrypted
			if value.Get("0").Exists() {
				kind = Content
			}
		case isOtherContent(key.Str, value):
			s.meter.countDelta(value)
			s.transcript.abandon()
			kind = Content
			if key.Str == "tool_calls" && s.unwrapper != nil {
				data = s.unwrapper.unwrap(data, value)
			}
		}
	}
	s.answered = s.answered || kind == Content

	state := &s.choices[max(0, min(choice.Get("index").Int(), int64(len(s.choices)-1)))]
	switch {
	case choice.Get("finish_reason").Str != "":
		if *state != choiceFinished {
			s.finished++
			kind = max(kind, Frame)
		}
		*state, s.answered = choiceFinished, true
	case *state == choiceUnseen:
		*state = choiceOpen
		if !s.transcript.continues {
			kind = max(kind, Frame)
		}
	}
	return data, kind
}

// isOtherContent reports whether a member of a delta is content other than plain text and reasoning.
func isOtherContent(key string, value gjson.Result) bool {
	switch key {
	case "tool_calls", "content", "images", "annotations":
		return value.Get("0").Exists()
	case "function_call", "refusal", "audio":
		return isSet(value)
	default:
		return false
	}
}

func (s *chatStream) Tally() Tally { return s.meter.Tally() }

func (s *chatStream) Complete() bool {
	return s.finished == len(s.choices) || (s.sawDone && s.answered)
}

func (s *chatStream) Close(out []byte) []byte { return sse.Event{Data: []byte(doneMarker)}.Append(out) }

func (s *chatStream) Resume() *attempt.Resume {
	if s.finished > 0 {
		return nil
	}
	return s.transcript.resume(s.Tally().EstimatedOutput, 0)
}
