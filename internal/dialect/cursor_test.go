package dialect

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/internal/translate"
)

const cursorBody = `{"model":"gpt-5","stream":true,"stream_options":{"include_usage":true,"include_obfuscation":false},
"instructions":"Be brief.","store":false,"include":["reasoning.encrypted_content"],"metadata":{"a":"b"},"temperature":1,
"reasoning":{"effort":"low","summary":"auto"},"max_output_tokens":50,
"text":{"format":{"type":"json_schema","name":"r","schema":{"type":"object"},"strict":true}},
"tools":[{"type":"function","name":"read","parameters":{"type":"object"}},{"type":"web_search"},
 {"type":"custom","name":"patch","description":"Edit.","format":{"type":"grammar","syntax":"lark","definition":"start: x"}}],
"tool_choice":{"type":"custom","name":"patch"},
"input":[{"role":"developer","content":"Rules."},
 {"role":"user","content":[{"type":"input_text","text":"Look"},{"type":"input_image","image_url":"data:,A","detail":"low"}]},
 {"type":"reasoning","encrypted_content":"x"},
 {"type":"message","role":"assistant","content":[{"type":"output_text","text":"On it."}]},
 {"type":"function_call","call_id":"c1","name":"read","arguments":"{}"},
 {"type":"custom_tool_call","call_id":"c2","name":"patch","input":"*** P"},
 {"role":"assistant","content":" Wait."},
 {"type":"function_call_output","call_id":"c1","output":[{"type":"input_text","text":"shot"},{"type":"input_image","image_url":"data:,B"}]},
 {"type":"custom_tool_call_output","call_id":"c2","output":"ok"}]}`

const customParameters = `{"type":"object","properties":{"input":{"type":"string","description":"The whole input of the tool, as plain text."}},"required":["input"],"additionalProperties":false}`

// mixedBody has chat's messages and a flat tool.
const mixedBody = `{"messages":[{"role":"assistant","content":[],"tool_calls":[{"id":"c","function":{"name":"patch","arguments":"*** P"}}]}],
"tools":[{"type":"function","function":{"name":"read"}},{"type":"custom","name":"patch"},{"type":"search","name":"s"}]}`

func assertSameJSON(t *testing.T, got []byte, want string) {
	t.Helper()
	if !json.Valid(got) || !reflect.DeepEqual(gjson.ParseBytes(got).Value(), gjson.Parse(want).Value()) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestResponsesBodyBecomesChat(t *testing.T) {
	r := mustRead(t, api.Chat, cursorBody)
	assertSameJSON(t, r.Body, `{"model":"gpt-5","stream":true,"stream_options":{"include_usage":true},"temperature":1,
"reasoning_effort":"low","max_completion_tokens":50,
"response_format":{"type":"json_schema","json_schema":{"name":"r","schema":{"type":"object"},"strict":true}},
"tools":[{"type":"function","function":{"name":"read","parameters":{"type":"object","properties":{}}}},
 {"type":"function","function":{"name":"patch","description":"Edit.\n\nThe input must follow this grammar:\nstart: x","parameters":`+customParameters+`}}],
"tool_choice":{"type":"function","function":{"name":"patch"}},
"messages":[{"role":"system","content":"Be brief.\n\nRules."},
 {"role":"user","content":[{"type":"text","text":"Look"},{"type":"image_url","image_url":{"url":"data:,A","detail":"low"}}]},
 {"role":"assistant","content":"On it.\n\n Wait.","tool_calls":[
  {"id":"c1","type":"function","function":{"name":"read","arguments":"{}"}},
  {"id":"c2","type":"function","function":{"name":"patch","arguments":"{\"input\":\"*** P\"}"}}]},
 {"role":"tool","tool_call_id":"c1","content":"shot"},{"role":"tool","tool_call_id":"c2","content":"ok"},
 {"role":"user","content":[{"type":"image_url","image_url":{"url":"data:,B"}}]}]}`)
	if r.Size.Output != 50 || !r.Stream {
		t.Errorf("got %+v, stream %t", r.Size, r.Stream)
	}
}

func TestFlatToolAmongChatMessages(t *testing.T) {
	assertSameJSON(t, mustRead(t, api.Chat, mixedBody).Body, `{
"messages":[{"role":"assistant","content":null,"tool_calls":[{"id":"c","function":{"name":"patch","arguments":"{\"input\":\"*** P\"}"}}]}],
"tools":[{"type":"function","function":{"name":"read"}},
 {"type":"function","function":{"name":"patch","parameters":`+customParameters+`}},{"type":"search","name":"s"}]}`)
}

func TestCustomToolCallComesBackAsText(t *testing.T) {
	_, stream, _ := chat{}.Open(mustRead(t, api.Chat, cursorBody).Body, StreamOptions{Choices: 1})
	var got [2]string
	for _, call := range []string{
		`{"index":0,"function":{"name":"patch","arguments":""}}`,
		`{"index":0,"function":{"arguments":"{\"input\":\"a}"}}`,
		`{"index":0,"function":{"arguments":"\\nb\"}"}}`,
		`{"index":1,"function":{"name":"read","arguments":"{\"input\":\"x\"}"}}`,
	} {
		out, _, _ := stream.Follow(nil, sse.Event{Data: []byte(`{"choices":[{"delta":{"tool_calls":[` + call + `]}}]}`)})
		sent := gjson.Get(strings.TrimPrefix(string(out), "data: "), "choices.0.delta.tool_calls.0")
		got[sent.Get("index").Int()] += sent.Get("function.arguments").Str
	}
	if want := [2]string{"a}\nb", `{"input":"x"}`}; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzCursorTranslation(f *testing.F) {
	f.Add([]byte(cursorBody))
	f.Add([]byte(mixedBody))
	f.Add([]byte(`{"input":[{"role":"assistant","tool_calls":[{"id":1},{"function":{"name":"f"}}]}],"tools":{"name":"t"}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if isObject(body) && !gjson.GetBytes(body, "messages").Exists() {
			if translated, unsupported := translate.CursorBody(body); unsupported == nil && !json.Valid(translated) {
				t.Fatalf("translated to broken JSON: %s", translated)
			}
		}
		r, problem := Read(api.Chat, body)
		if problem != nil {
			return
		}
		if again := mustRead(t, api.Chat, string(r.Body)); !bytes.Equal(again.Body, r.Body) || !gjson.GetBytes(r.Body, "messages").IsArray() {
			t.Fatalf("not yet a chat body: %s", r.Body)
		}
	})
}
