package dialect

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/internal/translate"
	"github.com/sluice/sluice/internal/work"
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

	emptyChoice string                 // a choice that adds nothing
	cursorCalls *translate.CursorCalls // nil unless the request has custom tools
	hideUsage   bool                   // it was Sluice that asked for the usage chunk, not the caller
	choices     []choiceState
	finished    int  // how many choices have finished
	answered    bool // there has been content or a finish
	sawDone     bool
	zeroUsage   bool // the last report of usage says that nothing was used
}

func (s *chatStream) Follow(out []byte, e sse.Event) ([]byte, EventKind, *Fault) {
	c, isChunk := readChunk(e.Data)
	kind, fault := classifyEvent(e, isChunk)
	if kind != Frame {
		s.sawDone = kind == End && fault == nil
		return out, kind, fault
	}
	s.meter.reportChunk(&c)
	if c.usage.IsObject() {
		s.zeroUsage = s.meter.reported == work.Usage{}
	}
	data := e.Data
	if c.err.Exists() {
		data = remove(data, "error") // openai-go raises even a null one
	}
	if fault := c.fault(); fault != nil {
		if !s.Complete() || !c.usage.IsObject() {
			return out, End, fault
		}
		// OpenRouter follows an answer that ran to its cap with an error, in the chunk that has its usage.
		return s.appendChunk(out, s.withoutChoices(data), c.id), End, nil
	}

	if c.choiceList.IsArray() && c.firstChoice.isObject {
		data, kind, fault = s.followChoices(data, &c)
	} else {
		data, kind = s.followChoiceless(data, &c)
	}
	switch {
	case fault != nil:
		return out, End, fault
	case kind == Filler:
		return out, Filler, nil
	case c.hasProgress:
		kind = Content
	}
	return s.appendChunk(out, data, c.id), kind, nil
}

// appendChunk gives a continuation's chunks the id of the first stream, since the caller must see one answer.
func (s *chatStream) appendChunk(out, data []byte, id gjson.Result) []byte {
	if !s.transcript.continues {
		s.transcript.id = cmp.Or(s.transcript.id, id.Str)
	} else if s.transcript.id != "" {
		data = set(data, "id", s.transcript.id)
	}
	return sse.Event{Data: data}.Append(out)
}

// followChoiceless takes a chunk that has no choice, and returns it as the caller should get it. Filler is dropped.
func (s *chatStream) followChoiceless(data []byte, c *chunk) ([]byte, EventKind) {
	switch hasUsage := c.usage.IsObject(); {
	case hasUsage && s.hideUsage && c.hasExtra: // llama.cpp's timings go with the last chunk, whichever that is
		return s.withoutChoices(remove(data, "usage")), Frame
	case hasUsage && s.hideUsage, !hasUsage && !c.hasExtra && !c.choiceList.IsArray():
		return nil, Filler
	case !c.choiceList.IsArray():
		data = setRaw(data, "choices", "[]") // some clients fail on a chunk without it
	}
	if c.usage.IsObject() {
		return data, Frame
	}
	return data, Aside
}

// withoutChoices makes a chunk say nothing of the answer. A caller who did not ask for usage may count on a choice in each.
func (s *chatStream) withoutChoices(data []byte) []byte {
	if s.hideUsage {
		return setRaw(data, "choices", "["+s.emptyChoice+"]")
	}
	return setRaw(data, "choices", "[]")
}

// followChoices takes the choices of a chunk, and returns the chunk as the caller should get it.
func (s *chatStream) followChoices(data []byte, c *chunk) ([]byte, EventKind, *Fault) {
	kind := Aside
	for choice := range c.choices {
		if !choice.isObject {
			continue
		}
		finishes := choice.finishReason != ""
		if finishes {
			s.meter.reportOpenAI(choice.usage) // where Moonshot puts it
		}
		edited, deltaKind, fault := s.followDelta(data, choice.delta, finishes)
		if fault != nil {
			return nil, End, fault
		}
		s.answered = s.answered || deltaKind == Content || finishes
		data, kind = edited, max(kind, deltaKind, s.advance(choice.index, finishes))
	}
	return data, kind, nil
}

// followDelta takes what one choice adds to the answer.
func (s *chatStream) followDelta(data []byte, delta gjson.Result, finishes bool) ([]byte, EventKind, *Fault) {
	kind, written, textEnds := Aside, "", finishes
	for key, value := range delta.ForEach {
		switch {
		case key.Str == "role":
			if s.transcript.continues {
				data = remove(data, "choices.0.delta.role")
			}
		case key.Str == "content" && value.Type == gjson.String:
			s.meter.countDelta(value)
			written = value.Str
		case key.Str == "reasoning" || key.Str == "reasoning_content" || key.Str == "reasoning_text" || key.Str == "thinking":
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
			kind, textEnds = Content, true
			if key.Str == "tool_calls" && s.cursorCalls != nil {
				data = s.cursorCalls.Unwrap(data)
			}
		}
	}
	fresh, fault := s.transcript.add(written, textEnds)
	if fresh != written {
		data = set(data, "choices.0.delta.content", fresh)
	}
	if fresh != "" {
		kind = Content
	}
	return data, kind, fault
}

// advance notes that a choice has been seen. It returns Frame if that opens or finishes the choice.
func (s *chatStream) advance(index int64, finishes bool) EventKind {
	state := &s.choices[max(0, min(index, int64(len(s.choices)-1)))]
	switch {
	case finishes && *state != choiceFinished:
		*state = choiceFinished
		s.finished++
		return Frame
	case *state == choiceUnseen:
		*state = choiceOpen
		return Frame
	default:
		return Aside
	}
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
	switch {
	case s.finished == len(s.choices):
		return true
	case !s.sawDone:
		return false
	case s.finished > 0: // the provider may have ignored "n", but has not left a choice half done
		return !slices.Contains(s.choices, choiceOpen)
	default: // some providers give no finish reason
		return s.answered && !s.zeroUsage && !s.transcript.repeat.holdsText()
	}
}

func (s *chatStream) Close(out []byte) []byte { return sse.Event{Data: []byte(doneMarker)}.Append(out) }

func (s *chatStream) Resume() *attempt.Resume {
	if s.finished > 0 {
		return nil
	}
	return s.transcript.resume(s.Tally().EstimatedOutput, 0)
}
