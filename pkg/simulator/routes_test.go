package simulator_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/pkg/simulator"
)

func TestCompletionsRerankAndModerations(t *testing.T) {
	sim := simulator.New(simulator.Config{Text: "one two", InputTokens: 5})
	for _, c := range []struct{ path, body, query, want string }{
		{"/v1/completions", `{"model":"m","prompt":"hi"}`, "[choices.#.text,usage.total_tokens]", `[["one two"],7]`},
		{"/v1/completions", `{"model":"m","prompt":["a","b"],"n":2,"max_tokens":1}`, "[choices.#,choices.3.finish_reason,usage.completion_tokens]", `[4,"length",4]`},
		{"/v1/rerank", `{"model":"m","query":"red fox","documents":["a hen","a red fox",{"text":"a fox"}],"top_n":2}`, "[results.#.index,usage.total_tokens]", `[[1,2],5]`},
		{"/v1/rerank", `{"model":"m","documents":["a hen"]}`, "error.code", `"invalid_request"`},
		{"/v1/moderations", `{"input":["a","b"]}`, "[model,results.#.flagged,usage]", `["omni-moderation-latest",[false,false]]`},
		{"/v1/moderations", `{"model":"m","input":[{"type":"text","text":"a"},{"type":"text","text":"b"}]}`, "results.#", `1`},
	} {
		answer := callDirectly(sim, c.path, c.body).Body.String()
		if got := gjson.Get(answer, c.query).Raw; got != c.want || !gjson.Valid(answer) {
			t.Errorf("%s %s: %s is %s, want %s, in %s", c.path, c.body, c.query, got, c.want, answer)
		}
	}
}

func TestCompletionsStream(t *testing.T) {
	sim := simulator.New(simulator.Config{Text: "one two"})
	stream := callDirectly(sim, "/v1/completions", `{"model":"m","prompt":"hi","stream":true,"stream_options":{"include_usage":true}}`).Body.String()
	chunks, done := strings.CutSuffix(strings.ReplaceAll(stream, "data: ", ""), "[DONE]\n\n")
	got := gjson.Get(chunks, "..#.[choices.0.text,choices.0.finish_reason,usage.completion_tokens]").Raw
	if want := `[["one",null],[" two",null],["","stop"],[2]]`; got != want || !done {
		t.Errorf("got %s, want %s and [DONE], in %s", got, want, stream)
	}
}
