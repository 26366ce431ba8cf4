package dialect

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/sse"
)

// anthropic is what messages and count_tokens share.
type anthropic struct{}

type anthropicError struct {
	Type  string      `json:"type"`
	Error errorObject `json:"error"`
}

var anthropicTypes = map[int]string{
	http.StatusUnauthorized:          "authentication_error",
	http.StatusPaymentRequired:       "billing_error",
	http.StatusForbidden:             "permission_error",
	http.StatusNotFound:              "not_found_error",
	http.StatusRequestEntityTooLarge: "request_too_large",
	http.StatusTooManyRequests:       "rate_limit_error",
	http.StatusInternalServerError:   "api_error",
	http.StatusBadGateway:            "api_error",
	http.StatusServiceUnavailable:    "overloaded_error",
}

func anthropicType(status int) string { return cmp.Or(anthropicTypes[status], "invalid_request_error") }

func (anthropic) Authorize(h http.Header, key string) {
	if key != "" {
		h.Set("X-Api-Key", key)
	}
	if h.Get("Anthropic-Version") == "" {
		h.Set("Anthropic-Version", "2023-06-01")
	}
}

func (anthropic) ErrorBody(p *apierror.Problem) []byte {
	return encode(anthropicError{"error", errorObject{Message: p.Message, Type: anthropicType(p.HTTPStatus()), Code: string(p.Code)}})
}

func (d anthropic) ErrorEvent(p *apierror.Problem) sse.Event {
	return sse.Event{Name: "error", Data: d.ErrorBody(p)}
}

func (anthropic) RefusalEvent(status int, body []byte) sse.Event {
	if isObject(body) && gjson.GetBytes(body, "type").Str == "error" {
		return sse.Event{Name: "error", Data: oneLine(body)} // Claude Code recovers by matching its wording
	}
	return sse.Event{Name: "error", Data: encode(anthropicError{"error", refusal(status, body, anthropicType(status))})}
}

func (anthropic) KeepAlive(_ string, started bool) []byte {
	if started {
		return []byte("event: ping\ndata: {\"type\":\"ping\"}\n\n")
	}
	return []byte(comment)
}

func metadataUser(o *outline) string { return userID(o.get(fieldMetadata).Get("user_id")) }

// countTokens is Anthropic's count of a request's input.
type countTokens struct{ anthropic }

var countTokensShape = shape{prompt: fieldMessages, user: metadataUser, free: true}

func (countTokens) shape() *shape { return &countTokensShape }

func (countTokens) Inspect(body []byte) (Tally, *Fault) {
	_, fault := inspect(body, "input_tokens")
	return Tally{}, fault
}

// messages is Anthropic's Messages.
type messages struct{ anthropic }

var messagesShape = shape{prompt: fieldMessages, caps: []field{fieldMaxTokens}, user: metadataUser, imageMax: 8_000}

func (messages) shape() *shape { return &messagesShape }

func (messages) Inspect(body []byte) (Tally, *Fault) {
	answer, fault := inspect(body, "content")
	var m messagesMeter
	if m.report(answer.Get("usage")); m.reported.Output == 0 {
		m.count(answer.Get("content"))
	}
	return m.Tally(), fault
}

// fitThinking keeps a thinking budget below a lowered max_tokens, as the API demands.
func fitThinking(body []byte, maxTokens int64) []byte {
	const budget, leastBudget = "thinking.budget_tokens", 1024
	switch {
	case tokenCount(gjson.GetBytes(body, budget)) < maxTokens:
		return body
	case maxTokens <= leastBudget:
		return withoutThinking(body)
	default:
		return set(body, budget, max(leastBudget, maxTokens/2))
	}
}

// withoutThinking also removes context edits, since the one that clears thinking is refused without it.
func withoutThinking(body []byte) []byte {
	if !gjson.GetBytes(body, "thinking").Exists() {
		return body
	}
	return remove(remove(body, "thinking"), "context_management")
}

func (messages) Open(body []byte, o StreamOptions) ([]byte, Stream, error) {
	s := &messagesStream{transcript: newTranscript(o)}
	if o.Resume != nil {
		body = prefill(withoutThinking(body), messagesShape.caps, o.Resume) // the API allows only one of the two
		s.block, s.shift, s.inText, s.joining = o.Resume.Block, o.Resume.Block, true, true
	} else if s.keep && (gjson.GetBytes(body, "output_config.format").IsObject() || gjson.GetBytes(body, "output_format").IsObject()) {
		s.abandon() // nor does it allow a prefill with a format
	}
	return body, s, nil
}

func (messages) Replay(body []byte) []sse.Event {
	answer := gjson.ParseBytes(oneLine(body))
	var events script
	opening := setRaw([]byte(with(answer, "content", "[]")), "stop_reason", "null")
	events.add("message_start", member{"message", string(opening)})
	for i, block := range answer.Get("content").Array() {
		index := member{"index", strconv.Itoa(i)}
		start, delta := block.Raw, ""
		switch kind := block.Get("type").Str; kind {
		case "text", "thinking":
			start = with(block, kind, `""`)
			delta = `{"type":"` + kind + `_delta","` + kind + `":` + string(encode(block.Get(kind).Str)) + `}`
		case "tool_use", "server_tool_use":
			start = with(block, "input", "{}")
			delta = `{"type":"input_json_delta","partial_json":` + string(encode(block.Get("input").Raw)) + `}`
		}
		events.add("content_block_start", index, member{"content_block", start})
		if delta != "" {
			events.add("content_block_delta", index, member{"delta", delta})
		}
		events.add("content_block_stop", index)
	}
	stop := set([]byte("{}"), "stop_reason", cmp.Or(answer.Get("stop_reason").Str, "end_turn"))
	stop = setRaw(stop, "stop_sequence", cmp.Or(answer.Get("stop_sequence").Raw, "null"))
	events.add("message_delta", member{"delta", string(stop)}, member{"usage", cmp.Or(answer.Get("usage").Raw, `{"output_tokens":0}`)})
	events.add("message_stop")
	return events
}

type messagesMeter struct {
	meter
	uncached, written int64
}

// report takes a usage object. Later ones revise the counts that they name, and input leaves out the cache.
func (m *messagesMeter) report(usage gjson.Result) {
	for key, value := range usage.ForEach {
		var count *int64
		switch key.Str {
		case "input_tokens":
			count = &m.uncached
		case "cache_creation_input_tokens":
			count = &m.written
		case "cache_read_input_tokens":
			count = &m.reported.Cached
		case "output_tokens":
			count = &m.reported.Output
		}
		if count != nil && value.Type == gjson.Number {
			*count = tokenCount(value)
		}
	}
	m.reported.Input = m.uncached + m.written + m.reported.Cached
}

type messagesStream struct {
	messagesMeter
	transcript

	block    int  // the caller's latest content block
	inText   bool // that block is text, and still open
	shift    int  // what to add to the provider's block numbers
	joining  bool // the block that the last stream left open has yet to be taken up
	answered bool
	complete bool
}

func (s *messagesStream) Follow(out []byte, e sse.Event) ([]byte, Kind, *Fault) {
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
		s.report(data.Get("message.usage"))
		s.reported.Output = 0 // a placeholder
		if s.seam {
			return out, Filler, nil
		}
		s.id = data.Get("message.id").Str
	case "content_block_start":
		return s.startBlock(out, e, data)
	case "content_block_delta":
		e.Data, kind = s.followDelta(e.Data, data.Get("delta"))
	case "content_block_stop":
		s.inText = false
	case "message_delta":
		s.report(data.Get("usage"))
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

func (s *messagesStream) startBlock(out []byte, e sse.Event, data gjson.Result) ([]byte, Kind, *Fault) {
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
		s.add(opening)
	default:
		s.abandon()
		kind = Content
	}
	if s.piece(block) || kind == Content {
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
	var stop script
	stop.add("content_block_stop", member{"index", strconv.Itoa(s.block)})
	return stop[0].Append(out)
}

func (s *messagesStream) followDelta(data []byte, delta gjson.Result) ([]byte, Kind) {
	filled := s.piece(delta)
	switch delta.Get("type").Str {
	case "text_delta":
		written := delta.Get("text").Str
		if fresh := s.add(written); fresh != written {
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

func (s *messagesStream) Complete() bool { return s.complete }

func (s *messagesStream) Close(out []byte) []byte {
	return sse.Event{Name: "message_stop", Data: []byte(`{"type":"message_stop"}`)}.Append(out)
}

func (s *messagesStream) Resume() *attempt.Resume {
	if !s.inText || s.complete {
		return nil
	}
	return s.resume(s.Tally().Seen, s.block)
}
