package providers

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
)

// cursorBody is shaped for the Responses API, and posted to chat. It takes a model and further input.
const cursorBody = `{"model":%q,"stream":true,"stream_options":{"include_usage":true},"store":false,
"include":["reasoning.encrypted_content"],"reasoning":{"effort":"low","summary":"auto"},
"tools":[{"type":"function","name":"read_file","parameters":{"type":"object","required":["path"]}},
  {"type":"custom","name":"apply_patch","format":{"type":"grammar","syntax":"lark","definition":"start: /.+/"}}],
"input":[{"role":"system","content":"You edit code."},{"role":"user","content":[{"type":"input_text","text":"Fix it"}]}%s]}`

func TestCursorToolRoundTrip(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		tool, item, field        string
		forCursor, fromProviders string // the call's arguments
	}{
		{"read_file", "function_call", "arguments", `{"path":"a simulated argument"}`, `{"path":"a simulated argument"}`},
		{"apply_patch", "custom_tool_call", "input", "a simulated argument", `{"input":"a simulated argument"}`},
	} {
		t.Run(c.item, func(t *testing.T) {
			t.Parallel()
			g := start(t, nodetest.OpenPolicy, simulator.Config{Tool: c.tool})

			const toolCall = "choices.0.delta.tool_calls.0."
			r := g.post(t, chat.path, fmt.Sprintf(cursorBody, "asks", ""))
			id, arguments := strings.Join(r.collect(toolCall+"id"), ""), strings.Join(r.collect(toolCall+"function.arguments"), "")
			equal(t, "tool", r.collect(toolCall+"function.name"), []string{c.tool})
			equal(t, "arguments", arguments, c.forCursor)
			equal(t, "finish", r.collect("choices.0.finish_reason"), []string{"tool_calls"})
			equal(t, "finished", chat.finished(r), true)
			first := gjson.ParseBytes(g.onlyCall(t, "asks").Body)
			equal(t, "tools sent", first.Get("tools.#.function.name").Raw, `["read_file","apply_patch"]`)
			equal(t, "fields that chat lacks", first.Get("[input,include,reasoning]").Raw, "[]")

			result := fmt.Sprintf(`,{"type":%q,"call_id":%q,"name":%q,%q:%q},{"type":"%[1]s_output","call_id":%[2]q,"output":"done"}`,
				c.item, id, c.tool, c.field, arguments)
			g.wantAnswer(t, chat, streamed, g.post(t, chat.path, fmt.Sprintf(cursorBody, "reports", result)))
			sent := gjson.GetBytes(g.onlyCall(t, "reports").Body, "messages")
			equal(t, "roles", sent.Get("#.role").Raw, `["system","user","assistant","tool"]`)
			equal(t, "the call", []string{sent.Get("2.tool_calls.0.id").Str, sent.Get("2.tool_calls.0.function.arguments").Str}, []string{id, c.fromProviders})
			equal(t, "its result", []string{sent.Get("3.tool_call_id").Str, sent.Get("3.content").Str}, []string{id, "done"})
		})
	}
}
