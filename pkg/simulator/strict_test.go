package simulator_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/pkg/simulator"
)

// A strictAPI is one API of one vendor, with a request that it accepts.
type strictAPI struct {
	vendor     simulator.Vendor
	path, body string
}

const (
	weather     = `{"name":"weather","parameters":{"type":"object","properties":{"city":{"type":"string"}}}}`
	chatRequest = `{"model":"m","tools":[{"type":"function","function":` + weather + `}],"messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"hi"},` +
		`{"role":"assistant",THOUGHT"tool_calls":[{"id":"abc123XYZ",SIGNATURE"type":"function","function":{"name":"weather","arguments":"{}"}}]},` +
		`{"role":"tool","tool_call_id":"abc123XYZ","content":"sunny"}]}`
	skipSignature = `"extra_content":{"google":{"thought_signature":"skip_thought_signature_validator"}},`
)

func chatOf(vendor simulator.Vendor, thought, signature string) strictAPI {
	return strictAPI{vendor, chatPath, strings.NewReplacer("THOUGHT", thought, "SIGNATURE", signature).Replace(chatRequest)}
}

var (
	openAIChat      = chatOf(simulator.OpenAI, "", "")
	geminiChat      = chatOf(simulator.Gemini, "", skipSignature)
	deepSeekChat    = chatOf(simulator.DeepSeek, `"reasoning_content":"Hm.",`, "")
	mistralChat     = chatOf(simulator.Mistral, "", "")
	openAIResponses = strictAPI{simulator.OpenAI, "/v1/responses", `{"model":"m","store":false,"tools":[{"type":"function",` + weather[1:] + `],"input":[{"role":"user","content":"hi"},` +
		`{"type":"function_call","call_id":"c1","name":"weather","arguments":"{}"},{"type":"function_call_output","call_id":"c1","output":"sunny"}]}`}
	anthropicMessages = strictAPI{simulator.Anthropic, "/v1/messages", `{"model":"m","max_tokens":2000,"tools":[{"name":"weather","input_schema":{"type":"object"}}],"messages":[{"role":"user","content":"hi"},` +
		`{"role":"assistant","content":[{"type":"tool_use","id":"c1","name":"weather","input":{}}]},{"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","content":"sunny"}]}]}`}
)

func TestStrictRefusals(t *testing.T) {
	const model, marked = `"model":"m"`, `{"type":"text","text":"x","cache_control":{"type":"ephemeral"}}`
	with := func(members string) string { return model + "," + members }
	for _, c := range []struct {
		api            strictAPI
		from, to, want string // an edit of the accepted request, and a part of the refusal
	}{
		{openAIChat, model, with(`"thinking":{}`), "thinking: unknown field"},
		{openAIChat, "abc123XYZ", strings.Repeat("a", 41), "tool_calls.0.id: expected at most 40"},
		{openAIChat, "weather", strings.Repeat("w", 65), "tools.0.function.name"},
		{openAIChat, `{"role":"tool"`, `{"role":"user","content":"x"},{"role":"tool"`, "must be followed by a tool message"},
		{openAIChat, `"tool_call_id":"abc`, `"tool_call_id":"other`, "answers none"},
		{openAIChat, `"sunny"`, `[{"type":"image_url","image_url":{"url":"https://example.com/a.png"}}]`, `unknown variant "image_url"`},
		{openAIChat, `"parameters"`, `"strict":true,"parameters"`, "additionalProperties"},
		{openAIChat, `"type":"string"`, `"type":"array"`, "missing items"},
		{openAIChat, model, with(`"stop":["a","b","c","d","e"]`), "at most 4"},
		{openAIChat, model, with(`"stream_options":{"include_usage":true}`), "only allowed with stream"},
		{openAIChat, model, with(`"response_format":{"type":"json_object"}`), "the word 'json'"},
		{openAIChat, model, with(`"tool_choice":{"type":"function","function":{"name":"x"}}`), `no tool is named "x"`},
		{openAIChat, model, `"model":"gpt-5","max_tokens":9`, "max_tokens: not supported"},
		{openAIChat, model, `"model":"gpt-4.1","reasoning_effort":"low"`, "reasoning_effort: not supported"},
		{openAIChat, `]}`, `]`, "not valid JSON"},

		{openAIResponses, `"content":"hi"`, `"content":[{"type":"text","text":"hi"}]`, `unknown variant "text"`},
		{openAIResponses, `"function_call",`, `"function_call","id":"toolu_1",`, "input.1.id"},
		{openAIResponses, `"c1","output"`, `"c2","output"`, "no tool call found"},
		{openAIResponses, `"input":[`, `"input":[{"type":"reasoning","summary":[],"encrypted_content":"EqMB"},`, "encrypted_content"},
		{openAIResponses, `"input":[`, `"input":[{"type":"reasoning","summary":[],"id":"rs_1"},`, "not persisted"},
		{openAIResponses, model, with(`"max_output_tokens":15`), "at least 16"},
		{openAIResponses, model, with(`"stream_options":{"include_usage":true}`), "include_usage: unknown field"},

		{anthropicMessages, `"max_tokens":2000,`, "", "max_tokens: this field is required"},
		{anthropicMessages, "c1", "functions.Bash:0", "content.0.id"},
		{anthropicMessages, `"hi"`, `[{"type":"text","text":" "}]`, "white space"},
		{anthropicMessages, `"hi"`, `[]`, "not empty"},
		{anthropicMessages, `"input":{}`, `"input":"{}"`, "expected an object"},
		{anthropicMessages, `{"type":"tool_result"`, `{"type":"text","text":"x"},{"type":"tool_result"`, "without a tool_result"},
		{anthropicMessages, `"hi"`, "[" + strings.Repeat(marked+",", 4) + marked + "]", "a maximum of 4"},
		{anthropicMessages, `{"type":"tool_use"`, `{"type":"thinking","thinking":"Hm.","signature":"made up"},{"type":"tool_use"`, "Invalid `signature`"},
		{anthropicMessages, model, with(`"thinking":{"type":"enabled","budget_tokens":1024}`), "must start with a thinking block"},
		{anthropicMessages, model, with(`"thinking":{"type":"adaptive"},"temperature":0.5`), "temperature"},
		{anthropicMessages, model, with(`"output_config":{"format":{"type":"json_schema","schema":{"type":"integer","minimum":1}}}`), "schema.minimum"},
		{anthropicMessages, model, `"model":"claude-sonnet-4-5","thinking":{"type":"adaptive"}`, "thinking.type"},
		{anthropicMessages, model, `"model":"claude-opus-5","temperature":0.5`, "temperature"},

		{geminiChat, model, with(`"store":false`), "store: unknown field"},
		{geminiChat, skipSignature, "", "missing a thought_signature"},
		{geminiChat, "skip_thought", "other", "corrupted"},
		{deepSeekChat, `"Hm."`, `""`, "must be passed back"},
		{deepSeekChat, `"system"`, `"developer"`, `unknown variant "developer"`},
		{deepSeekChat, model, with(`"tool_choice":"required"`), "thinking mode"},
		{mistralChat, "abc123XYZ", "call_1", "tool_calls.0.id"},
		{mistralChat, `"sunny"}`, `"sunny"},{"role":"user","content":"x"}`, "'user' after role 'tool'"},
		{mistralChat, `"assistant",`, `"assistant","reasoning_content":"Hm.",`, "reasoning_content: unknown field"},
	} {
		p := start(t, simulator.Config{Strict: c.api.vendor})
		if got := p.do(t.Context(), http.MethodPost, c.api.path, c.api.body); got.status != http.StatusOK {
			t.Fatalf("%s refuses the request before its edit: %s", c.api.vendor, got.body)
		}
		got := p.do(t.Context(), http.MethodPost, c.api.path, strings.ReplaceAll(c.api.body, c.from, c.to))
		if got.status != http.StatusBadRequest || !strings.Contains(gjson.Get(got.body, "error.message").Str, c.want) {
			t.Errorf("%s with %s: got %d %s, want a 400 with %q", c.api.vendor, c.to, got.status, got.body, c.want)
		}
	}
}

func TestStrictServesOnlyItsVendorsAPIs(t *testing.T) {
	p := start(t, simulator.Config{Strict: simulator.Mistral})
	equal(t, "status", p.do(t.Context(), http.MethodPost, anthropicMessages.path, anthropicMessages.body).status, http.StatusNotFound)
}

func TestASignatureHoldsForOneAccountAndOneThought(t *testing.T) {
	const opening = `{"model":"m","max_tokens":2000,"thinking":{"type":"adaptive"},"messages":[{"role":"user","content":"hi"}`
	issuer, other := start(t, simulator.Config{Strict: simulator.Anthropic, Account: "a"}), start(t, simulator.Config{Strict: simulator.Anthropic, Account: "b"})
	post := func(p provider, body string) reply { return p.do(t.Context(), http.MethodPost, "/v1/messages", body) }
	content := gjson.Get(post(issuer, opening+"]}").body, "content").Raw
	next := opening + `,{"role":"assistant","content":` + content + `},{"role":"user","content":"more"}]}`

	equal(t, "at its issuer", post(issuer, next).status, http.StatusOK)
	equal(t, "at another account", post(other, next).status, http.StatusBadRequest)
	equal(t, "on other reasoning", post(issuer, strings.Replace(next, simulator.Reasoning, "Edited.", 1)).status, http.StatusBadRequest)
}

func TestAPromptOverTheContextIsRefused(t *testing.T) {
	for api, want := range map[strictAPI]string{
		openAIChat: "context_length_exceeded", openAIResponses: "context_length_exceeded", anthropicMessages: "prompt is too long: 11 tokens",
	} {
		equal(t, "status at the limit", start(t, simulator.Config{Strict: api.vendor, Context: 10, InputTokens: 10}).do(t.Context(), http.MethodPost, api.path, api.body).status, http.StatusOK)
		got := start(t, simulator.Config{Strict: api.vendor, Context: 10, InputTokens: 11}).do(t.Context(), http.MethodPost, api.path, api.body)
		if got.status != http.StatusBadRequest || !strings.Contains(got.body, want) {
			t.Errorf("%s: got %d %s, want %q", api.path, got.status, got.body, want)
		}
	}
}
