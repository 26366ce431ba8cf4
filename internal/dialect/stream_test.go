package dialect

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/internal/work"
)

func TestReportedUsage(t *testing.T) {
	for name, c := range map[string]struct {
		endpoint api.Endpoint
		events   []string
		want     work.Usage
	}{
		"OpenAI": {api.Chat, []string{`{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":4,"prompt_tokens_details":{"cached_tokens":3}}}`}, work.Usage{Input: 9, Cached: 3, Output: 4}},
		"Gemini's running totals without thinking": {api.Chat, []string{
			`{"usage":{"prompt_tokens":9,"completion_tokens":1,"total_tokens":10}}`,
			`{"usage":{"prompt_tokens":9,"completion_tokens":2,"total_tokens":30}}`, `{"usage":null}`,
		}, work.Usage{Input: 9, Output: 21, Reasoning: 19}},
		"Groq":      {api.Chat, []string{`{"x_groq":{"usage":{"prompt_tokens":9,"completion_tokens":4}}}`}, work.Usage{Input: 9, Output: 4}},
		"DeepSeek":  {api.Chat, []string{`{"usage":{"prompt_tokens":9,"completion_tokens":4,"prompt_cache_hit_tokens":8}}`}, work.Usage{Input: 9, Cached: 8, Output: 4}},
		"negative":  {api.Chat, []string{`{"usage":{"prompt_tokens":-9,"completion_tokens":-4}}`}, work.Usage{}},
		"Responses": {api.Responses, []string{`{"type":"response.incomplete","response":{"usage":{"input_tokens":9,"output_tokens":4,"input_tokens_details":{"cached_tokens":3}}}}`}, work.Usage{Input: 9, Cached: 3, Output: 4}},
		"Anthropic's revised counts": {api.Messages, []string{
			`{"type":"message_start","message":{"usage":{"input_tokens":1,"cache_creation_input_tokens":20,"cache_read_input_tokens":300,"output_tokens":1}}}`,
			`{"type":"message_delta","usage":{"input_tokens":2,"cache_read_input_tokens":null,"output_tokens":4}}`,
		}, work.Usage{Input: 322, Cached: 300, CacheWrite: 20, Output: 4}},
	} {
		_, stream, _ := dialects[c.endpoint].provider.(Streamer).Open([]byte("{}"), StreamOptions{})
		for _, data := range c.events {
			stream.Follow(nil, sse.Event{Data: []byte(data)})
		}
		if got := stream.Tally().Reported; got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestErrorsTakeEachAPIsForm(t *testing.T) {
	problem := apierror.Newf(apierror.BudgetExceeded, "spent")
	gemini := []byte("[{\n\"error\":{\"code\":400,\"message\":\"no\",\"status\":\"INVALID_ARGUMENT\"}}]")
	for _, c := range []struct {
		event       sse.Event
		paths, want string
	}{
		{ForCaller(api.Chat).ErrorEvent(problem), "error.code,error.message", `["budget_exceeded","spent"]`},
		{ForCaller(api.Messages).ErrorEvent(problem), "type,error.type", `error["error","billing_error"]`},
		{ForCaller(api.Responses).ErrorEvent(problem), "error.code,response.error.code", `response.failed["budget_exceeded","insufficient_quota"]`},
		{ForCaller(api.Chat).RefusalEvent(400, gemini), "error.code,error.message", `["400","no"]`},
		{ForCaller(api.Chat).RefusalEvent(413, []byte("<html>")), "error.message", `["The provider refused the request with status 413: an HTML page"]`},
		{ForCaller(api.Messages).RefusalEvent(400, []byte("{\"type\":\"error\",\n\"request_id\":\"r\"}")), "request_id", `error["r"]`},
		{ForCaller(api.Responses).RefusalEvent(400, []byte(`{"error":{"message":"no","code":"c"}}`)), "response.error.code,error.message", `response.failed["c","no"]`},
	} {
		if got := c.event.Name + gjson.GetBytes(c.event.Data, "["+c.paths+"]").Raw; got != c.want || bytes.ContainsRune(c.event.Data, '\n') {
			t.Errorf("got %s from %s, want %s", got, c.event.Data, c.want)
		}
	}
}

func TestOnlyCodexGetsEventsBeforeTheStreamStarts(t *testing.T) {
	for _, e := range []api.Endpoint{api.Chat, api.Messages, api.Responses} {
		if got := string(ForCaller(e).KeepAlive("OpenAI/Go", false)); got[0] != ':' || strings.Contains(got, "\n\n") {
			t.Errorf("%s: got %q, want a comment with no blank line", e, got)
		}
	}
	if got := ForCaller(api.Responses).KeepAlive("codex_exec/0.177.3", false); !bytes.Contains(got, []byte("data: {")) {
		t.Errorf("Codex got %q", got)
	}
}

// FuzzStream takes a provider's events, one to a line.
func FuzzStream(f *testing.F) {
	f.Add(`{"id":"a","error":null,"choices":[{"index":0,"delta":{"role":"assistant","content":" x"}}]}`+"\n[DONE]", true)
	f.Add(`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":" x"}}`+"\n"+`{"type":"message_delta"}`, true)
	f.Add(`{"choices":[{"message":{"tool_calls":[{}]}}],"content":[{"type":"tool_use"}],"output":[{"type":"message","content":[{"text":"x"}]}]}`, false)
	f.Fuzz(func(t *testing.T, lines string, resumed bool) {
		for _, d := range []Streamer{chat{}, messages{}, responses{}} {
			options := StreamOptions{KeepText: true}
			if resumed {
				options.Resume = &attempt.Resume{Text: "so far ", ID: "first", Block: 1}
			}
			_, stream, err := d.Open([]byte(`{"messages":[]}`), options)
			if err != nil {
				continue
			}
			var events []sse.Event
			for line := range strings.Lines(strings.ReplaceAll(lines, "\r", "")) {
				events = append(events, sse.Event{Data: []byte(line)})
			}
			if _, fault := d.Inspect([]byte(lines)); fault == nil {
				events = d.Replay([]byte(lines))
			}
			var out []byte
			for _, e := range events {
				var kind EventKind
				out, kind, _ = stream.Follow(out, e)
				if kind == End {
					break
				}
			}
			for sent := sse.NewReader(bytes.NewReader(out), len(out)); ; {
				e, err := sent.Next()
				if err != nil {
					break
				}
				if !json.Valid(e.Data) {
					t.Fatalf("%T sent %q", d, e.Data)
				}
			}
		}
	})
}
