package dialect

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/internal/translate"
)

var (
	fieldMessages            = field{name: "messages", role: rolePrompt}
	fieldMaxTokens           = field{name: "max_tokens"}
	fieldMaxCompletionTokens = field{name: "max_completion_tokens"}
	fieldN                   = field{name: "n"}
)

var chatShape = requestShape{
	fields:          slices.Concat([]field{fieldMessages, fieldMaxTokens, fieldMaxCompletionTokens, fieldNPredict, fieldN}, userFields, cursorFields),
	prompt:          fieldMessages,
	caps:            []field{fieldMaxTokens, fieldMaxCompletionTokens},
	foreignCaps:     []field{fieldNPredict},
	choices:         fieldN,
	user:            topLevelUser,
	maxImageTokens:  maxOpenAIImageTokens,
	opening:         messagesOpening,
	thinksBeyondCap: true,
	fitToCap:        fitChatThinking,
}

// chat is the provider's side of OpenAI's Chat Completions.
type chat struct{}

func (chat) Authorize(h http.Header, key string) { authorizeOpenAI(h, key) }

func (chat) Inspect(body []byte) (Tally, *Fault) {
	_, fault := inspect(body, "choices.0")
	var m meter
	c, _ := readChunk(body) // inspect has found the fault, if it is not JSON
	m.reportChunk(&c)
	for choice := range c.choices {
		fault = cmp.Or(fault, choiceFault(choice.err, choice.finishReason), unfinishedFault(choice.finishReason, c.usage, m.reported))
		if m.reported.Output == 0 {
			m.count(choice.message)
		}
	}
	return m.Tally(), fault
}

func choiceFault(reported gjson.Result, finishReason string) *Fault {
	if isSet(reported) {
		return faultOf(reported)
	}
	return endingFault(finishReason)
}

func (chat) Open(body []byte, o StreamOptions) ([]byte, Stream, error) {
	const includeUsage = "stream_options.include_usage"
	s := &chatStream{
		transcript:  newTranscript(body, o),
		choices:     make([]choiceState, max(1, min(o.Choices, maxChoices))),
		emptyChoice: `{"index":0,"delta":{},"finish_reason":null}`,
		hideUsage:   o.AskUsage && !gjson.GetBytes(body, includeUsage).Bool(),
	}
	if o.Choices <= 1 {
		s.cursorCalls = translate.NewCursorCalls(body)
	}
	if s.hideUsage {
		body = set(body, includeUsage, true)
	}
	if o.Resume != nil {
		body = prefill(body, chatShape.allCaps(), o.Resume)
	}
	if o.Resume != nil || o.Prefilled {
		body = markPrefill(body, o.Prefill)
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
	return append(events, sse.Event{Data: []byte(doneMarker)})
}
