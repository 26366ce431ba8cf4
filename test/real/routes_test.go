//go:build real

package real

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/test/proc"
)

func TestGeneratingRoutesGiveTheSameAsDirect(t *testing.T) {
	server, sluice := startPair(t)
	const tools = `"tools":[{"type":"function","function":{"name":"now","parameters":{"type":"object","properties":{}}}}]`
	for name, c := range map[string]struct{ path, fields string }{
		"chat":          {chatPath, greeting + "," + brief},
		"chat usage":    {chatPath, greeting + "," + brief + `,"stream_options":{"include_usage":true}`},
		"chat progress": {chatPath, greeting + "," + brief + `,"return_progress":true`},
		"chat logprobs": {chatPath, greeting + `,"max_tokens":3,"logprobs":true,"top_logprobs":2`},
		"chat grammar":  {chatPath, greeting + "," + brief + `,"grammar":"root ::= \"yes\" | \"no\""`},
		"chat tools":    {chatPath, greeting + "," + brief + "," + tools},
		"completions":   {"/v1/completions", `"prompt":"Once upon",` + brief},
		"responses":     {"/v1/responses", `"input":"Hello","instructions":"Be brief.","max_output_tokens":40`},
		"messages":      {messagesPath, greeting + "," + brief + `,"system":"Be brief."`},
	} {
		t.Run(name+" plain", func(t *testing.T) { compare(t, server, sluice, c.path, body(c.fields)) })
		t.Run(name+" streamed", func(t *testing.T) { compare(t, server, sluice, c.path, body(c.fields, streamed)) })
	}
	t.Run("a tool call", func(t *testing.T) {
		// Left to itself the model writes letters for ever. The bias makes it open a call, close it, and end (token 2).
		const demand = `"max_tokens":80,"tool_choice":"required","parallel_tool_calls":false,"logit_bias":[[2,90],["<call>",60],["}",30]]`
		if direct := mustAnswer(t, server.Caller, chatPath, body(greeting, tools, demand)); direct.Field("choices.0.finish_reason") != "tool_calls" {
			t.Fatalf("the model calls no tool: %v", direct)
		}
		compare(t, server, sluice, chatPath, body(greeting, tools, demand))
		compare(t, server, sluice, chatPath, body(greeting, tools, demand, streamed))
	})
	t.Run("count_tokens", func(t *testing.T) { compare(t, server, sluice, "/v1/messages/count_tokens", body(greeting)) })
}

func TestEmbeddingsAreTheSameAsDirect(t *testing.T) {
	server, sluice := startPair(t, "--embeddings", "--pooling", "mean")
	for _, fields := range []string{`"input":"one"`, `"input":["one","two"]`, `"input":[270,271]`, `"input":"one","encoding_format":"base64"`} {
		compare(t, server, sluice, "/v1/embeddings", body(fields))
	}
}

func TestRerankIsTheSameAsDirect(t *testing.T) {
	server, sluice := startPair(t, "--rerank")
	compare(t, server, sluice, "/v1/rerank", body(`"query":"fox","documents":["a fox","the hen","no one"],"top_n":2`))
}

func TestTheServersModelsAreListed(t *testing.T) {
	server := startLlama(t)
	sluice := startGateway(t, map[string]llama{"local": server}, `{"*": {provider: local}}`)
	const facts = "data.#.[id,object,meta.n_ctx]"
	want := server.Get(t.Context(), "/v1/models").Field(facts)
	if !strings.Contains(want, "tiny") {
		t.Fatalf("the server lists %s", want)
	}
	if got := sluice.sender.Get(t.Context(), "/v1/models"); got.Field(facts) != want {
		t.Errorf("got %v, want %s to be %s", got, facts, want)
	}
}

func compare(t *testing.T, server llama, sluice gateway, path, request string) {
	t.Helper()
	want := essence(t, mustAnswer(t, server.Caller, path, request))
	got := essence(t, mustAnswer(t, sluice.sender, path, request))
	for i := range max(len(got), len(want)) {
		if line(got, i) != line(want, i) {
			t.Fatalf("%s differs at line %d\nthrough Sluice: %s\ndirect:         %s", request, i, line(got, i), line(want, i))
		}
	}
}

func line(lines []string, i int) string {
	if i >= len(lines) {
		return "(nothing)"
	}
	return lines[i]
}

// varying matches the ids, times and speeds, in which two direct calls differ too.
var varying = regexp.MustCompile(`"(id|item_id|created|created_at|completed_at|\w+_ms|\w+_per_second)":("[^"]*"|[-+.\de]+|null)`)

// saysNothing matches the choices of a chunk that adds nothing to the answer.
var saysNothing = regexp.MustCompile(`^\[(\{"index":0,"delta":\{\},"finish_reason":null\})?\]$`)

// essence returns the lines of an answer in a form in which equal answers are equal.
//
// The server puts its timings on a chat stream's last chunk, which is one more when Sluice asks for usage.
// So timings get a line of their own, and a chunk that held nothing else is left out.
func essence(t *testing.T, reply proc.Reply) []string {
	t.Helper()
	mediaType, _, _ := strings.Cut(reply.Header.Get("Content-Type"), ";")
	lines := []string{mediaType}
	for text := range strings.Lines(varying.ReplaceAllString(string(reply.Body), `"$1":0`)) {
		text = strings.TrimSpace(strings.TrimPrefix(text, "data:"))
		if text == "" || strings.HasPrefix(text, ":") {
			continue
		}
		var fields map[string]json.RawMessage
		if json.Unmarshal([]byte(text), &fields) != nil {
			lines = append(lines, text)
			continue
		}
		timings := fields["timings"]
		delete(fields, "timings")
		if timings == nil || !saysNothing.Match(fields["choices"]) || gjson.Get(text, "usage").IsObject() {
			sorted, err := json.Marshal(fields)
			if err != nil {
				t.Fatal(err)
			}
			lines = append(lines, string(sorted))
		}
		if timings != nil {
			lines = append(lines, "timings "+string(timings))
		}
	}
	return lines
}
