package dialect

import (
	"cmp"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/sse"
)

// chat is OpenAI's Chat Completions.
type chat struct{ openAI }

var chatShape = shape{
	prompt:   fieldMessages,
	caps:     []field{fieldMaxTokens, fieldMaxCompletionTokens},
	choices:  true,
	user:     topLevelUser,
	imageMax: openAIImageMax,
}

func (chat) shape() *shape { return &chatShape }

func (chat) Inspect(body []byte) (Tally, *Fault) {
	answer, fault := inspect(body, "choices.0")
	var m meter
	m.reportOpenAI(answer.Get("usage"))
	for _, choice := range answer.Get("choices").ForEach {
		fault = cmp.Or(fault, choiceFault(choice.Get("error"), choice.Get("finish_reason").Str))
		if m.reported.Output == 0 {
			m.count(choice.Get("message"))
		}
	}
	return m.Tally(), fault
}

func choiceFault(reported gjson.Result, finishReason string) *Fault {
	switch {
	case isSet(reported):
		return faultOf(reported)
	case finishReason == "error" || finishReason == "insufficient_system_resource":
		return faultf("an answer that stopped with %q", finishReason)
	default:
		return nil
	}
}

func (chat) Open(body []byte, o StreamOptions) ([]byte, Stream, error) {
	const includeUsage = "stream_options.include_usage"
	s := &chatStream{
		transcript: newTranscript(o),
		choices:    make([]choiceState, max(1, min(o.Choices, maxChoices))),
		showUsage:  gjson.GetBytes(body, includeUsage).Bool(),
	}
	if custom := customTools(body); len(custom) > 0 && o.Choices <= 1 {
		s.unwrapper = &unwrapper{custom: custom, open: map[int64][]byte{}}
	}
	if o.AskUsage && !s.showUsage {
		body = set(body, includeUsage, true)
	}
	if o.Resume != nil {
		body = prefill(body, chatShape.caps, o.Resume)
	} else if s.keep && cmp.Or(gjson.GetBytes(body, "response_format.type").Str, "text") != "text" {
		s.abandon() // a model held to a format starts its value again
	}
	return body, s, nil
}

func (chat) Replay(body []byte) []sse.Event {
	answer := gjson.ParseBytes(body)
	envelope := set(remove(setRaw([]byte(answer.Raw), "choices", "[]"), "usage"), "object", "chat.completion.chunk")
	var events []sse.Event
	add := func(path, raw string) { events = append(events, sse.Event{Data: oneLine(setRaw(envelope, path, raw))}) }
	for i, choice := range answer.Get("choices").Array() {
		delta := []byte(cmp.Or(choice.Get("message").Raw, "{}"))
		for call := range int(choice.Get("message.tool_calls.#").Int()) {
			delta = set(delta, "tool_calls."+strconv.Itoa(call)+".index", call)
		}
		start := `{"index":` + strconv.Itoa(i) + `,"delta":`
		add("choices.0", start+string(delta)+`,"logprobs":`+cmp.Or(choice.Get("logprobs").Raw, "null")+`,"finish_reason":null}`)
		add("choices.0", start+`{},"finish_reason":`+string(encode(cmp.Or(choice.Get("finish_reason").Str, "stop")))+`}`)
	}
	if usage := answer.Get("usage"); usage.IsObject() {
		add("usage", usage.Raw)
	}
	return append(events, sse.Event{Data: []byte(done)})
}

type choiceState uint8

const (
	choiceUnseen choiceState = iota
	choiceOpen
	choiceFinished
)

type chatStream struct {
	meter
	transcript

	unwrapper *unwrapper // nil unless the request has custom tools
	showUsage bool
	choices   []choiceState
	finished  int  // how many of them are
	answered  bool // there has been content or a finish
	sawDone   bool
}

// chunk is the members of a chat event that matter here.
type chunk struct{ id, choices, usage, err, groq, filters gjson.Result }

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
		case "x_groq":
			c.groq = value
		case "prompt_filter_results":
			c.filters = value
		}
		return true
	})
	return c
}

func (s *chatStream) Follow(out []byte, e sse.Event) ([]byte, Kind, *Fault) {
	parsed, kind, fault := parseEvent(e)
	if kind != Frame {
		s.sawDone = kind == End && fault == nil
		return out, kind, fault
	}
	c := readChunk(parsed)
	s.reportOpenAI(c.groq.Get("usage"))
	s.reportOpenAI(c.usage)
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
			var choiceKind Kind
			data, choiceKind = s.followChoice(data, choice)
			kind, hasChoice = max(kind, choiceKind), true
		}
	}
	switch {
	case hasChoice:
	case c.usage.IsObject() && s.showUsage, c.filters.Exists() && !s.seam:
		kind = Frame
	default:
		return out, Filler, nil
	}
	if !s.seam {
		s.id = cmp.Or(s.id, c.id.Str)
	} else if s.id != "" {
		data = set(data, "id", s.id)
	}
	return sse.Event{Data: data}.Append(out), kind, nil
}

func (c *chunk) fault(whole gjson.Result) *Fault {
	if isSet(c.err) {
		return faultOf(c.err)
	}
	if stopped := c.groq.Get("error"); isSet(stopped) {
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
func (s *chatStream) followChoice(data []byte, choice gjson.Result) ([]byte, Kind) {
	kind := Filler
	for key, value := range choice.Get("delta").ForEach {
		switch {
		case key.Str == "role":
			if s.seam {
				data = remove(data, "choices.0.delta.role")
			}
		case key.Str == "content" && value.Type == gjson.String:
			fresh := s.add(value.Str)
			if fresh != value.Str {
				data = set(data, "choices.0.delta.content", fresh)
			}
			if s.piece(value) && fresh != "" {
				kind = Content
			}
		case key.Str == "reasoning" || key.Str == "reasoning_content":
			if s.piece(value) {
				kind = Content
			}
		case key.Str == "reasoning_details": // repeats the reasoning, or holds it encrypted
			if value.Get("0").Exists() {
				kind = Content
			}
		case isOtherContent(key.Str, value):
			s.piece(value)
			s.abandon()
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
		if *state = choiceOpen; !s.seam {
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

func (s *chatStream) Complete() bool {
	return s.finished == len(s.choices) || (s.sawDone && s.answered)
}

func (s *chatStream) Close(out []byte) []byte { return sse.Event{Data: []byte(done)}.Append(out) }

func (s *chatStream) Resume() *attempt.Resume {
	if s.finished > 0 {
		return nil
	}
	return s.resume(s.Tally().Seen, 0)
}
