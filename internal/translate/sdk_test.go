package translate_test

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicstream "github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"
	"github.com/openai/openai-go/v3"
	openaistream "github.com/openai/openai-go/v3/packages/ssestream"
	openairesponses "github.com/openai/openai-go/v3/responses"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
)

// heard is what a caller makes of an answer through its API's official SDK, in terms that all three share.
type heard struct {
	Text, Reasoning       string
	Calls                 []heardCall
	Stop                  string // as chat names it
	Input, Cached, Output int64
}

type heardCall struct{ ID, Name, Arguments string }

// canonical makes equal JSON values equal strings.
func canonical(arguments string) string {
	var parsed any
	if json.Unmarshal([]byte(arguments), &parsed) != nil {
		return arguments
	}
	encoded, _ := json.Marshal(parsed)
	return string(encoded)
}

func customCall(id, name, input string) heardCall {
	return heardCall{id, name, `{"input":` + quote(input) + `}`}
}

func hear(t testing.TB, e api.Endpoint, answer string) heard {
	t.Helper()
	switch e {
	case chat:
		var completion openai.ChatCompletion
		must(t, json.Unmarshal([]byte(answer), &completion))
		return heardInChat(completion, gjson.Get(answer, "choices.0.message.reasoning_content").Str)
	case responses:
		var response openairesponses.Response
		must(t, json.Unmarshal([]byte(answer), &response))
		return heardInResponse(response)
	default:
		var message anthropic.Message
		must(t, json.Unmarshal([]byte(answer), &message))
		return heardInMessage(message)
	}
}

func hearStream(t testing.TB, e api.Endpoint, wire string) heard {
	t.Helper()
	switch e {
	case chat:
		return heardInChat(accumulateChat(t, wire))
	case responses:
		return heardInResponse(accumulateResponse(t, wire))
	default:
		return heardInMessage(accumulateMessage(t, wire))
	}
}

func asResponse(wire string) *http.Response {
	return &http.Response{Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: io.NopCloser(strings.NewReader(wire))}
}

func accumulateChat(t testing.TB, wire string) (completion openai.ChatCompletion, reasoning string) {
	t.Helper()
	var sum openai.ChatCompletionAccumulator
	stream := openaistream.NewStream[openai.ChatCompletionChunk](openaistream.NewDecoder(asResponse(wire)), nil) //nolint:bodyclose // a string
	for stream.Next() {
		if !sum.AddChunk(stream.Current()) {
			t.Fatalf("the SDK refuses %s", stream.Current().RawJSON())
		}
		reasoning += gjson.Get(stream.Current().RawJSON(), "choices.0.delta.reasoning_content").Str
	}
	must(t, stream.Err())
	return sum.ChatCompletion, reasoning
}

func heardInChat(completion openai.ChatCompletion, reasoning string) heard {
	choice, usage := completion.Choices[0], completion.Usage
	h := heard{
		Text: choice.Message.Content + choice.Message.Refusal, Reasoning: reasoning, Stop: choice.FinishReason,
		Input: usage.PromptTokens, Cached: usage.PromptTokensDetails.CachedTokens, Output: usage.CompletionTokens,
	}
	for _, call := range choice.Message.ToolCalls {
		if call.Type == "custom" {
			h.Calls = append(h.Calls, customCall(call.ID, call.Custom.Name, call.Custom.Input))
		} else {
			h.Calls = append(h.Calls, heardCall{call.ID, call.Function.Name, canonical(call.Function.Arguments)})
		}
	}
	return h
}

// accumulateMessage also checks what other SDKs demand: one block is open at a time, and its deltas are of its type.
func accumulateMessage(t testing.TB, wire string) (message anthropic.Message) {
	t.Helper()
	blockOfDelta := map[string]string{"text_delta": "text", "citations_delta": "text", "thinking_delta": "thinking", "signature_delta": "thinking", "input_json_delta": "tool_use"}
	open, last := "", ""
	stream := anthropicstream.NewStream[anthropic.MessageStreamEventUnion](anthropicstream.NewDecoder(asResponse(wire)), nil) //nolint:bodyclose // a string
	for stream.Next() {
		event := stream.Current()
		must(t, message.Accumulate(event))
		inOrder := (last == "") == (event.Type == "message_start")
		switch event.Type {
		case "content_block_start":
			inOrder, open = inOrder && open == "", event.ContentBlock.Type
		case "content_block_delta":
			inOrder = int(event.Index) == len(message.Content)-1 && strings.HasSuffix(open, blockOfDelta[event.Delta.Type])
		case "content_block_stop":
			inOrder, open = open != "", ""
		default:
			inOrder = inOrder && open == ""
		}
		if !inOrder {
			t.Fatalf("%s is out of order in\n%s", event.RawJSON(), wire)
		}
		last = event.Type
	}
	must(t, stream.Err())
	equal(t, "the last event", last, "message_stop")
	return message
}

func heardInMessage(message anthropic.Message) heard {
	usage := message.Usage
	stops := map[anthropic.StopReason]string{
		"end_turn": "stop", "stop_sequence": "stop", "pause_turn": "stop", "tool_use": "tool_calls",
		"max_tokens": "length", "model_context_window_exceeded": "length", "refusal": "content_filter",
	}
	h := heard{
		Stop:  stops[message.StopReason],
		Input: usage.InputTokens + usage.CacheReadInputTokens + usage.CacheCreationInputTokens, Cached: usage.CacheReadInputTokens, Output: usage.OutputTokens,
	}
	for _, block := range message.Content {
		h.Text, h.Reasoning = h.Text+block.Text, h.Reasoning+block.Thinking
		if block.Type == "tool_use" {
			h.Calls = append(h.Calls, heardCall{block.ID, block.Name, canonical(string(block.Input))})
		}
	}
	return h
}

// accumulateResponse returns the final response, once it has checked that the events before it tell the same:
// each item is added, gets its parts and then their deltas, and is done.
func accumulateResponse(t testing.TB, wire string) (final openairesponses.Response) {
	t.Helper()
	var added, done, sequence int64
	var hasPart bool
	var inDeltas, inItems string
	stream := openaistream.NewStream[openairesponses.ResponseStreamEventUnion](openaistream.NewDecoder(asResponse(wire)), nil) //nolint:bodyclose // a string
	for ; stream.Next(); sequence++ {
		event := stream.Current()
		inOrder := event.SequenceNumber == sequence && (sequence == 0) == (event.Type == "response.created")
		switch event.Type {
		case "response.output_item.added":
			inOrder, hasPart = inOrder && event.OutputIndex == added && added == done, false
			added++
		case "response.content_part.added", "response.reasoning_summary_part.added":
			hasPart = true
		case "response.output_text.delta", "response.refusal.delta", "response.reasoning_summary_text.delta":
			inOrder, inDeltas = inOrder && hasPart && event.OutputIndex == done, inDeltas+event.Delta
		case "response.function_call_arguments.delta", "response.custom_tool_call_input.delta":
			inOrder, inDeltas = inOrder && added > done && event.OutputIndex == done, inDeltas+event.Delta
		case "response.output_item.done":
			inOrder, inItems = inOrder && event.OutputIndex == done, inItems+contentOf(event.Item)
			done++
		case "response.completed", "response.incomplete":
			final = event.Response
		}
		if !inOrder {
			t.Fatalf("%s is out of order in\n%s", event.RawJSON(), wire)
		}
	}
	must(t, stream.Err())
	var inFinal string
	for _, item := range final.Output {
		inFinal += contentOf(item)
	}
	equal(t, "the content of the items", inItems, inFinal)
	equal(t, "the content of the deltas", inDeltas, inFinal)
	return final
}

func contentOf(item openairesponses.ResponseOutputItemUnion) (content string) {
	for _, part := range item.Summary {
		content += part.Text
	}
	for _, part := range item.Content {
		content += part.Text + part.Refusal
	}
	return content + gjson.Get(item.RawJSON(), "arguments").Str + gjson.Get(item.RawJSON(), "input").Str
}

func heardInResponse(response openairesponses.Response) heard {
	usage := response.Usage
	h := heard{Stop: "stop", Input: usage.InputTokens, Cached: usage.InputTokensDetails.CachedTokens, Output: usage.OutputTokens}
	for _, item := range response.Output {
		switch item.Type {
		case "message":
			h.Text += contentOf(item)
		case "reasoning":
			h.Reasoning += contentOf(item)
		case "function_call":
			h.Calls, h.Stop = append(h.Calls, heardCall{item.CallID, item.Name, canonical(contentOf(item))}), "tool_calls"
		case "custom_tool_call":
			h.Calls, h.Stop = append(h.Calls, customCall(item.CallID, item.Name, contentOf(item))), "tool_calls"
		}
	}
	cutOff := map[string]string{"max_output_tokens": "length", "content_filter": "content_filter"}
	h.Stop = cmp.Or(cutOff[response.IncompleteDetails.Reason], h.Stop)
	return h
}
