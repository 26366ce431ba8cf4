package translate_test

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/internal/translate"
	"github.com/sluice/sluice/internal/work"
)

func FuzzChatRequest(f *testing.F) {
	f.Add(request(chat, formatOf(`{"type":"object","properties":{"a":{"$ref":"#/$defs/a"}},"$defs":{"a":{"oneOf":[{"type":"array","minItems":2}]}}}`)+`"stop":["a"],`,
		blocks("user", `{"type":"file","file":{"file_data":"data:text/plain;base64,SGk="}}`, `{"type":"image_url","image_url":"data:image\/png;base64,iVBO"}`), assistant("So ")))
	fuzzRequests(f, chat)
}

func FuzzResponsesRequest(f *testing.F) {
	f.Add(request(responses, patchTool+`"tool_choice":{"type":"custom","name":"apply_patch"},`,
		`{"type":"reasoning","encrypted_content":"sluice1:0:detail:{}"}`, `{"type":"custom_tool_call","call_id":"a","name":"apply_patch","input":"\\"}`))
	fuzzRequests(f, responses)
}

func FuzzMessagesRequest(f *testing.F) {
	f.Add(request(messages, thinks+`"system":"x-anthropic-billing-header\n\"","tools":[{"type":"bash_20250124","name":"bash"},{"name":"a.b","input_schema":{"anyOf":[{"type":"array"}]}}],`,
		user("Hi"), blocks("assistant", `{"type":"thinking","signature":"sluice1:0:thinking:a b"}`, toolUse("a:", "a.b", "[]")), blocks("user", toolResult("a:", ""))))
	fuzzRequests(f, messages)
}

// fuzzRequests checks that any JSON is refused or gives JSON, translated or cleaned.
func fuzzRequests(f *testing.F, from api.Endpoint) {
	f.Add(request(from, readTool[from], written(from, dice{rand.New(rand.NewPCG(1, 0))}.turns())...))
	f.Fuzz(func(t *testing.T, body string) {
		if !json.Valid([]byte(body)) {
			return
		}
		for _, v := range vendors {
			var sent string
			if v.target.API == from {
				sent = cleaned(body, v.target)
			} else if translated, _, err := try(from, body, v.target); err == nil {
				sent = translated
			} else {
				continue
			}
			if !json.Valid([]byte(sent)) {
				t.Fatalf("%s gets broken JSON: %s", v.target.Model, sent)
			}
		}
	})
}

func FuzzChatAnswer(f *testing.F) {
	f.Add(callStart(0, "a", "apply_patch") + "\n" + callPiece(0, `{"input":"\ud83d\n\"`))
	fuzzAnswers(f, chat)
}

func FuzzResponsesAnswer(f *testing.F) {
	f.Add(responsesAnswer(`{"type":"custom_tool_call","call_id":"a","name":"read","input":"\"\\"}`))
	fuzzAnswers(f, responses)
}

func FuzzMessagesAnswer(f *testing.F) {
	f.Add(messagesAnswer("max_tokens", toolUse("a", "apply_patch", `{"input":"\\"}`), `{"type":"redacted_thinking","data":"a"}`))
	fuzzAnswers(f, messages)
}

// fuzzAnswers takes each line for a whole answer, and for an event. Whatever they are, the caller must get JSON, and events in order.
func fuzzAnswers(f *testing.F, provider api.Endpoint) {
	d := dice{rand.New(rand.NewPCG(1, 0))}
	answer, events := d.answer(provider, turn{reasoning: "Hm.", text: "Hi", calls: []heardCall{{"a", "read", "{}"}, {"b", "read", `{"p":1}`}}})
	f.Add(answer)
	f.Add(strings.Join(events, "\n"))
	requests := map[api.Endpoint]string{chat: smallest[chat], messages: smallest[messages], responses: request(responses, patchTool, user("Hi"))}
	delete(requests, provider)
	f.Fuzz(func(t *testing.T, lines string) {
		for caller, body := range requests {
			_, reply := write(t, caller, body, generic(provider))
			wire := translateLines(t, reply, lines)
			for _, data := range eventsIn(t, wire) {
				if data != "[DONE]" && !json.Valid([]byte(data)) {
					t.Fatalf("an event is broken: %s", data)
				}
			}
			if caller == responses {
				accumulateResponse(t, wire)
			}
		}
	})
}

func translateLines(t *testing.T, reply *translate.Reply, lines string) (wire string) {
	var out []byte
	stream := reply.Stream(inputEstimate)
	for line := range strings.Lines(strings.ToValidUTF8(lines, "")) {
		if !json.Valid([]byte(line)) {
			continue
		}
		answer, err := reply.Whole([]byte(line), work.Usage{})
		if err == nil && !json.Valid(answer) {
			t.Fatalf("the answer is broken: %s", answer)
		}
		out, err = stream.Event(out, sse.Event{Data: []byte(line)})
		must(t, err)
	}
	return string(stream.End(out, work.Usage{}))
}
