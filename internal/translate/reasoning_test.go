package translate_test

import (
	"slices"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/translate"
)

const thinks = `"thinking":{"type":"enabled","budget_tokens":2000},`

func TestCallsWithoutReasoningGetAStandInOnlyWhereOneIsDemanded(t *testing.T) {
	body := request(messages, readTool[messages], user("Hi"), blocks("assistant", toolUse("a", "read", "{}")), blocks("user", toolResult("a", "ok")))
	const places = "messages.1.[reasoning_content,tool_calls.0.extra_content.google.thought_signature]"
	has(t, accepted(t, messages, body, deepSeek), places, `["(none)"]`)
	has(t, accepted(t, messages, body, gemini), places, `["skip_thought_signature_validator"]`)
	has(t, accepted(t, messages, body, gptChat), places, `[]`)
}

func TestClaudeDoesNotThinkAmidCallsWhoseThinkingIsLost(t *testing.T) {
	const settings = `"reasoning_effort":"high",`
	amidCalls := []string{user("Hi"), chatCalls(chatCall("a", "read", "{}")), chatResult("a", "ok")}
	has(t, accepted(t, chat, request(chat, settings+readTool[chat], amidCalls...), claude), "thinking", "")
	afterwards := slices.Concat(amidCalls, []string{assistant("Done."), user("More")})
	has(t, accepted(t, chat, request(chat, settings+readTool[chat], afterwards...), claude), "thinking", `{"type":"enabled","budget_tokens":16000}`)
}

func TestThinkingReturnsByteForByteThroughResponses(t *testing.T) {
	const thinking, redacted = `{"type":"thinking","thinking":" a: \u00e9\n","signature":"c2ln+/="}`, `{"type":"redacted_thinking","data":"ZGF0YQ=="}`
	_, reply := write(t, responses, smallest[responses], claude)
	output := gjson.Get(whole(t, reply, messages, messagesAnswer("end_turn", thinking, redacted, textBlock("Hi"))), "output").Array()
	sent, _ := write(t, responses, request(responses, "", user("Hi"), output[0].Raw, output[1].Raw, output[2].Raw, user("More")), claude)
	equal(t, "the turn", gjson.Get(sent, "messages.1.content").Raw, list(thinking, redacted, textBlock("Hi")))
}

// Clients store conversations, so this form must not change.
func TestSealsOfEarlierReleasesOpen(t *testing.T) {
	const item = `{"type":"reasoning","summary":[],"encrypted_content":"sluice1:c3961719:thinking:c2ln I see."}`
	sent, _ := write(t, responses, request(responses, "", user("Hi"), item, assistant("Hello"), user("More")), claude)
	has(t, sent, "messages.1.content.0", `{"type":"thinking","thinking":"I see.","signature":"c2ln"}`)
}

func TestReasoningIsFoundWhereverChatServersPutIt(t *testing.T) {
	for _, message := range []string{
		`{"reasoning_content":"Hm.","content":"Hi"}`,
		`{"reasoning":"Hm.","content":"Hi"}`,
		`{"reasoning_text":"Hm.","content":"Hi"}`,
		`{"thinking":"Hm.","content":"Hi"}`,
		`{"reasoning_content":"Hm.","reasoning":"Hm.","content":"Hi"}`,
		`{"reasoning":"Hm.","reasoning_details":[{"type":"reasoning.text","text":"Hm.","signature":"c2ln"}],"content":"Hi"}`,
		`{"reasoning_details":[{"type":"reasoning.text","text":"Hm."}],"content":"Hi"}`,
		`{"content":[{"type":"thinking","thinking":[{"type":"text","text":"Hm."}]},{"type":"text","text":"Hi"}]}`,
	} {
		want := heard{Reasoning: "Hm.", Text: "Hi", Stop: "stop", Input: 100, Cached: 60, Output: 9}
		_, reply := write(t, messages, smallest[messages], generic(chat))
		equal(t, message, hear(t, messages, whole(t, reply, chat, chatAnswer("stop", message))), want)
		equal(t, message, hearStream(t, messages, streamed(t, reply, chat, chatStream("stop", chunk(message))...)), want)

		_, reply = write(t, messages, request(messages, `"thinking":{"type":"disabled"},`, user("Hi")), generic(chat))
		has(t, whole(t, reply, chat, chatAnswer("stop", message)), "content", list(textBlock("Hi")))
	}
}

func TestEffortIsTheNearestThatTheModelTakes(t *testing.T) {
	for _, c := range []struct {
		from       api.Endpoint
		settings   string
		to         translate.Target
		path, want string
	}{
		{chat, `"reasoning_effort":"max",`, gpt, "reasoning.effort", `"xhigh"`},
		{chat, `"reasoning_effort":"none",`, at(responses, "openai", "gpt-5-nano"), "reasoning.effort", `"minimal"`},
		{chat, `"reasoning_effort":"high",`, at(responses, "openai", "gpt-4o"), "reasoning", ""},
		{chat, `"reasoning_effort":"minimal",`, newClaude, "[thinking.type,output_config.effort]", `["adaptive","low"]`},
		{chat, `"reasoning_effort":"high","max_tokens":1000,`, claude, "thinking", ""},
		{messages, thinks, gpt, "reasoning", `{"effort":"low","summary":"auto"}`},
		{messages, `"thinking":{"type":"disabled"},`, deepSeek, "thinking.type", `"disabled"`},
	} {
		has(t, accepted(t, c.from, request(c.from, c.settings, user("Hi")), c.to), c.path, c.want)
	}
}

func TestRefusalsOfReasoningAreRecognised(t *testing.T) {
	for message, want := range map[string]bool{
		"messages.1.content.0: Invalid `signature` in `thinking` block":            true,
		"Expected `thinking` or `redacted_thinking`, but found `tool_use`.":        true,
		"The encrypted content for item rs_1 could not be verified.":               true,
		"Corrupted thought signature.":                                             true,
		"`max_tokens` must be greater than `thinking.budget_tokens`":               false,
		"The request signature we calculated does not match the one you provided.": false,
	} {
		equal(t, message, translate.RefusesReasoning(message), want)
	}
}
