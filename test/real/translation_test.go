//go:build real

package real

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/test/proc"
)

// A route is one API of the server, with the same conversations in its form.
type route struct {
	api, path     string
	conversations map[string]string // by name
	// Where an answer, or the events of a stream, have these.
	text, input, output []string
}

const (
	clockSchema = `{"type":"object","properties":{"city":{"type":"string"}}}`
	threeTurns  = `[{"role":"user","content":"Grüße, \"world\" <&> 🙂"},{"role":"assistant","content":"Hello"},{"role":"user","content":"Go on"}]`
	question    = `{"role":"user","content":"Time?"}`
)

var routes = []route{{
	api: "chat", path: chatPath,
	conversations: map[string]string{
		"text": brief + `,"messages":[{"role":"system","content":"Be brief."},` + threeTurns[1:],
		"tool": brief + `,"tools":[{"type":"function","function":{"name":"clock","description":"Tells the time","parameters":` + clockSchema + `}}],"messages":[` + question +
			`,{"role":"assistant","tool_calls":[{"id":"c1","type":"function","function":{"name":"clock","arguments":"{\"city\":\"Oslo\"}"}}]},{"role":"tool","tool_call_id":"c1","content":"noon"}]`,
	},
	text: []string{chatText, "choices.0.delta.content"}, input: []string{"usage.prompt_tokens"}, output: []string{"usage.completion_tokens"},
}, {
	api: "responses", path: "/v1/responses",
	conversations: map[string]string{
		"text": `"max_output_tokens":40,"instructions":"Be brief.","input":` + strings.Replace(threeTurns, `{"role":"assistant"`, `{"type":"message","role":"assistant"`, 1),
		"tool": `"max_output_tokens":40,"tools":[{"type":"function","name":"clock","description":"Tells the time","parameters":` + clockSchema + `}],"input":[` + question +
			`,{"type":"function_call","call_id":"c1","name":"clock","arguments":"{\"city\":\"Oslo\"}"},{"type":"function_call_output","call_id":"c1","output":"noon"}]`,
	},
	text: []string{"output.0.content.0.text", "delta"}, input: []string{"usage.input_tokens", "response.usage.input_tokens"}, output: []string{"usage.output_tokens", "response.usage.output_tokens"},
}, {
	api: "messages", path: messagesPath,
	conversations: map[string]string{
		"text": brief + `,"system":"Be brief.","messages":` + threeTurns,
		"tool": brief + `,"tools":[{"name":"clock","description":"Tells the time","input_schema":` + clockSchema + `}],"messages":[` + question +
			`,{"role":"assistant","content":[{"type":"tool_use","id":"c1","name":"clock","input":{"city":"Oslo"}}]},{"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","content":"noon"}]}]`,
	},
	text: []string{"content.0.text", "delta.text"}, input: []string{"usage.input_tokens", "message.usage.input_tokens"}, output: []string{"usage.output_tokens"},
}}

// The model's nonsense depends on every token of its prompt, so an equal answer shows an equal prompt.
func TestATranslatedCallAgreesWithTheServersOwnRoute(t *testing.T) {
	server := startLlama(t)
	providers, models := "providers:\n", "models:\n"
	for _, to := range routes {
		providers += fmt.Sprintf("  %s: {kind: llamacpp, url: %q, api: [%[1]s]}\n", to.api, server.URL+"/v1")
		models += fmt.Sprintf("  %s: {provider: %[1]s, upstream: tiny}\n", to.api)
	}
	sluice := proc.Serve(t, proc.Env{"SLUICE_POLICY": proc.PolicyFile(t, providers+models, "")}).Caller()

	for _, to := range routes {
		for name, native := range to.conversations {
			want := to.read(mustAnswer(t, server.Caller, to.path, body(native)))
			if want.text == "" || want.input == 0 || want.output == 0 {
				t.Fatalf("%s on %s: the server's own answer is %+v", name, to.api, want)
			}
			for _, from := range routes {
				for _, stream := range []bool{false, true} {
					request := fmt.Sprintf(`{"model":%q,"stream":%v,%s}`, to.api, stream, from.conversations[name])
					if stream && from.api == "chat" {
						request = `{"stream_options":{"include_usage":true},` + request[1:]
					}
					if got := from.read(mustAnswer(t, sluice, from.path, request)); got != want {
						t.Errorf("%s from %s to %s, stream %v:\ngot  %+v\nwant %+v", name, from.api, to.api, stream, got, want)
					}
				}
			}
		}
	}
}

type summary struct {
	text          string
	input, output int64
}

// read joins the text of a plain or streamed answer, and takes its last counts.
func (r route) read(reply proc.Reply) (s summary) {
	for line := range strings.Lines(string(reply.Body)) {
		event := strings.TrimPrefix(line, "data:")
		for _, text := range gjson.GetMany(event, r.text...) {
			s.text += text.Str
		}
		s.input, s.output = latest(s.input, event, r.input), latest(s.output, event, r.output)
	}
	return s
}

func latest(count int64, event string, paths []string) int64 {
	for _, found := range gjson.GetMany(event, paths...) {
		if found.Exists() {
			count = found.Int()
		}
	}
	return count
}
