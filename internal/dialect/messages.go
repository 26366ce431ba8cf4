package dialect

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/sse"
)

var messagesShape = requestShape{
	fields:         []field{fieldMessages, fieldMaxTokens, fieldNPredict, fieldMetadata, fieldThread, fieldContainer},
	foreignCaps:    []field{fieldNPredict},
	prompt:         fieldMessages,
	caps:           []field{fieldMaxTokens},
	user:           metadataUser,
	maxImageTokens: 8_000,
	opening:        messagesOpening,
	storedInput:    []field{fieldThread},
	findState:      messagesState,
	needsCap:       true,
	zeroIsCap:      true, // such a call only warms the cache
	fitToCap:       fitThinking,
}

// messages is the provider's side of Anthropic's Messages.
type messages struct{}

func (messages) Authorize(h http.Header, key string) { authorizeAnthropic(h, key) }

func (messages) Inspect(body []byte) (Tally, *Fault) {
	answer, fault := inspect(body, "content")
	var m meter
	m.reportAnthropic(&anthropicUsage{}, answer.Get("usage"), false)
	if m.reported.Output == 0 {
		m.count(answer.Get("content"))
	}
	reason := answer.Get("stop_reason").Str
	return m.Tally(), cmp.Or(fault, endingFault(reason), unfinishedFault(reason, answer.Get("usage"), m.reported))
}

// fitThinking keeps a thinking budget below a lowered max_tokens, as the API demands.
func fitThinking(body []byte, maxTokens int64) []byte {
	const budget, minBudget = "thinking.budget_tokens", 1024
	switch {
	case tokenCount(gjson.GetBytes(body, budget)) < maxTokens:
		return body
	case maxTokens <= minBudget:
		return withoutThinking(body)
	default:
		return set(body, budget, max(minBudget, maxTokens/2))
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
	s := &messagesStream{transcript: newTranscript(body, o)}
	if o.Resume != nil || o.Prefilled {
		body = withoutThinking(body) // the API refuses a prefill with thinking
	}
	if o.Resume != nil {
		body = prefill(body, messagesShape.caps, o.Resume)
		s.block, s.shift, s.inText, s.joining = o.Resume.Block, o.Resume.Block, true, true
	}
	return body, s, nil
}

func (messages) Replay(body []byte) []sse.Event {
	answer := gjson.ParseBytes(oneLine(body))
	var events eventList
	opening := setRaw([]byte(withMember(answer, "content", "[]")), "stop_reason", "null")
	events.add("message_start", member{"message", string(opening)})
	for i, block := range answer.Get("content").Array() {
		index := member{"index", strconv.Itoa(i)}
		start, delta := block.Raw, ""
		switch kind := block.Get("type").Str; kind {
		case "text", "thinking":
			start = withMember(block, kind, `""`)
			delta = `{"type":"` + kind + `_delta","` + kind + `":` + string(encode(block.Get(kind).Str)) + `}`
		case "tool_use", "server_tool_use":
			start = withMember(block, "input", "{}")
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
