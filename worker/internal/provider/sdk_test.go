package provider

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicsse "github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"
	"github.com/openai/openai-go/v3"
	openaisse "github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/work"
)

// These tests read streams that Sluice put together with the official SDKs' own accumulators.

func asResponse(stream string) *http.Response {
	return &http.Response{Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: io.NopCloser(strings.NewReader(stream))}
}

func readChat(t *testing.T, stream string) openai.ChatCompletionChoice {
	t.Helper()
	var whole openai.ChatCompletionAccumulator
	chunks := openaisse.NewStream[openai.ChatCompletionChunk](openaisse.NewDecoder(asResponse(stream)), nil) //nolint:bodyclose // in memory
	for chunks.Next() {
		if !whole.AddChunk(chunks.Current()) {
			t.Fatalf("the SDK refused a chunk of\n%s", stream)
		}
	}
	if chunks.Err() != nil || len(whole.Choices) != 1 {
		t.Fatalf("%v in\n%s", chunks.Err(), stream)
	}
	return whole.Choices[0]
}

func readMessage(t *testing.T, stream string) (whole anthropic.Message) {
	t.Helper()
	events := anthropicsse.NewStream[anthropic.MessageStreamEventUnion](anthropicsse.NewDecoder(asResponse(stream)), nil) //nolint:bodyclose // in memory
	for events.Next() {
		if err := whole.Accumulate(events.Current()); err != nil {
			t.Fatalf("%v in\n%s", err, stream)
		}
	}
	if events.Err() != nil {
		t.Fatal(events.Err())
	}
	return whole
}

// continued runs one attempt for each provider, each resuming the last, and returns the last request's body too.
func continued(t *testing.T, e api.Endpoint, body string, providers ...http.HandlerFunc) (r Report, sent, asked string) {
	for _, provider := range providers {
		b := newFixture(t, provider)
		request := b.request(e, body)
		request.Resume = r.Resume
		var more string
		r, more = b.do(request)
		if !r.SentContent {
			t.Fatalf("did not speak: %+v", r)
		}
		sent, asked = sent+more, (<-b.received).body
	}
	return r, sent, asked
}

func TestChatIsContinued(t *testing.T) {
	other := strings.NewReplacer(`"id":"a"`, `"id":"b"`).Replace
	r, sent, asked := continued(t, api.Chat, streamBody,
		send(opener+say("One"), cut),
		answer(503, ""),
		answer(400, coded("", "prefill is not supported")),
		send(other(opener+say(` two.\n\n`)), cut),
		send(other(opener+say(`\n`)+say(`\nThree`)+finish("stop")+theEnd)))
	if got := readChat(t, sent).Message.Content; r.Verdict != attempt.Answered || got != "One two.\n\nThree" || strings.Count(sent, "role") != 1 {
		t.Errorf("got %s, %q from\n%s", r.Verdict, got, sent)
	}
	if got := gjson.Get(asked, "[max_tokens,messages.1]").Raw; got != `[97,{"role":"assistant","content":"One two."}]` {
		t.Errorf("the last model was asked %s", asked)
	}
}

func TestCallersOwnPrefillIsExtended(t *testing.T) {
	_, _, asked := continued(t, api.Chat, `{"stream":true,"messages":[{"role":"assistant","content":"One"}]}`,
		send(say(" two"), cut), send(finish("stop")))
	if got := gjson.Get(asked, "messages.#.content").Raw; got != `["One two"]` {
		t.Errorf("the model was asked %s", asked)
	}
}

func TestMessageIsContinued(t *testing.T) {
	second := strings.NewReplacer(`"index":0`, `"index":1`).Replace
	broken := send(named(messageStart,
		`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"hm"}}`, blockStop,
		second(textStart), second(strings.Replace(textDelta, " world", "Hello ", 1))), cut)
	tool := named(`{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"t","name":"f","input":{}}}`, blockStop)
	for rest, want := range map[string][]string{
		named(textStart, textDelta, blockStop) + second(tool): {"hm", "Hello world", "f"},
		tool: {"hm", "Hello ", "f"},
		"":   {"hm", "Hello "},
	} {
		r, sent, asked := continued(t, api.Messages, `{"stream":true,"thinking":{"type":"adaptive"},"messages":[]}`,
			broken, send(named(messageStart)+rest+named(messageDelta, messageStop)))
		var got []string
		for _, block := range readMessage(t, sent).Content {
			got = append(got, block.Thinking+block.Text+block.Name)
		}
		if r.Verdict != attempt.Answered || !slices.Equal(got, want) || strings.Count(sent, "event: content_block_stop") != len(want) {
			t.Errorf("got %s, %q from\n%s", r.Verdict, got, sent)
		}
		if asked != `{"stream":true,"messages":[{"role":"assistant","content":"Hello"}],"model":"m"}` {
			t.Errorf("the model was asked %s", asked)
		}
	}
}

func TestStreamsThatCannotBeContinued(t *testing.T) {
	b := newFixture(t, send(say("a"), cut))
	noPrefill := b.request(api.Chat, streamBody)
	noPrefill.MayResume = false
	for i, request := range []CallSpec{
		noPrefill,
		b.request(api.Chat, `{"stream":true,"n":2,"messages":[]}`),
		b.request(api.Chat, `{"stream":true,"response_format":{"type":"json_object"},"messages":[]}`),
	} {
		if r, _ := b.do(request); r.Verdict != attempt.StreamBroke || r.Resume != nil {
			t.Errorf("request %d: got %s, %+v", i, r.Verdict, r.Resume)
		}
	}
}

func TestWholeAnswerIsStreamed(t *testing.T) {
	replayed := func(e api.Endpoint, body, whole string) string {
		b := newFixture(t, answer(200, whole))
		r, sent := b.do(b.request(e, body))
		if r.Verdict != attempt.Answered || r.Usage != (work.Usage{Input: 7, Output: 2}) {
			t.Errorf("%s: got %+v", e, r)
		}
		return sent
	}
	const used = `"usage":{"input_tokens":7,"output_tokens":2}}`

	choice := readChat(t, replayed(api.Chat, streamBody,
		strings.Replace(plainAnswer, `"content"`, "\"tool_calls\":[{\"function\":{\"name\":\"f\"}},{\"function\":{\"name\":\"g\"}}],\r\n\"content\"", 1)))
	if choice.Message.Content != "Hello" || len(choice.Message.ToolCalls) != 2 || choice.FinishReason != "stop" {
		t.Errorf("got %+v", choice)
	}

	message := readMessage(t, replayed(api.Messages, streamBody,
		`{"id":"a","content":[{"type":"text","text":"Hello"},{"type":"tool_use","input":{"a":1}}],"stop_reason":"tool_use",`+used))
	if len(message.Content) != 2 || message.Content[0].Text != "Hello" || string(message.Content[1].Input) != `{"a":1}` || message.StopReason != "tool_use" {
		t.Errorf("got %s", message.RawJSON())
	}

	sent := replayed(api.Responses, responsesBody, `{"id":"a","output":[{"id":"i","type":"message","content":[{"type":"output_text","text":"Hello"}]}],`+used)
	if types := collect(sent, "type"); types[0] != "response.created" || types[len(types)-1] != "response.completed" || !slices.Equal(collect(sent, "delta"), []string{"Hello"}) {
		t.Errorf("got\n%s", sent)
	}
}
