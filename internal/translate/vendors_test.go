package translate_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/translate"
	"github.com/sluice/sluice/pkg/simulator"
)

// A vendor is a target, played by a simulator that refuses what the real one refuses.
type vendor struct {
	target translate.Target
	strict simulator.Vendor
	server http.Handler
}

var vendors = []vendor{
	{target: claude, strict: simulator.Anthropic},
	{target: newClaude, strict: simulator.Anthropic},
	{target: at(messages, "anthropic", "claude-sonnet-4-20250514"), strict: simulator.Anthropic},
	{target: gpt, strict: simulator.OpenAI},
	{target: at(responses, "openai", "gpt-5-nano"), strict: simulator.OpenAI},
	{target: at(responses, "openai", "gpt-4o"), strict: simulator.OpenAI},
	{target: gptChat, strict: simulator.OpenAI},
	{target: at(chat, "openai", "gpt-5.4-mini"), strict: simulator.OpenAI},
	{target: at(chat, "openai", "gpt-4o"), strict: simulator.OpenAI},
	{target: gemini, strict: simulator.Gemini},
	{target: deepSeek, strict: simulator.DeepSeek},
	{target: mistral, strict: simulator.Mistral},
}

func (v vendor) start() vendor {
	v.server = simulator.New(simulator.Config{Strict: v.strict, Account: v.target.Provider, CallTools: func(simulator.Call) []simulator.ToolCall {
		return []simulator.ToolCall{{Name: "read", Arguments: `{"path":"a"}`}, {Name: "read", Arguments: `{"path":"b"}`}}
	}})
	return v
}

// call fails the test unless the vendor accepts a request.
func (v vendor) call(t *testing.T, body string) string {
	t.Helper()
	call := httptest.NewRequestWithContext(t.Context(), http.MethodPost, v.target.API.Spec().Path, strings.NewReader(body))
	call.Header.Set("Anthropic-Version", "2023-06-01")
	answer := httptest.NewRecorder()
	v.server.ServeHTTP(answer, call)
	if answer.Code != http.StatusOK {
		t.Fatalf("%s answers %d %s to\n%.3000s", v.target.Model, answer.Code, answer.Body, body)
	}
	return answer.Body.String()
}

// accepted returns a request's translation, once the target's vendor has taken it.
func accepted(t *testing.T, from api.Endpoint, body string, to translate.Target) string {
	t.Helper()
	sent, _ := write(t, from, body, to)
	vendorOf(to).call(t, sent)
	return sent
}

func vendorOf(target translate.Target) vendor {
	return vendors[slices.IndexFunc(vendors, func(v vendor) bool { return v.target == target })].start()
}

// agent keeps a conversation as a client of one API does: it sends back all that it was told, with a result for each call.
type agent struct {
	api  api.Endpoint
	body string
}

func newAgent(e api.Endpoint) *agent {
	const schema = `{"type":"object","properties":{"path":{"type":"string"}}}`
	return &agent{e, map[api.Endpoint]string{
		chat: `{"tools":[{"type":"function","function":{"name":"read","parameters":` + schema + `}}],
			"reasoning_effort":"low","messages":[{"role":"user","content":"Fix it"}]}`,
		responses: `{"tools":[{"type":"function","name":"read","strict":false,"parameters":` + schema + `}],"store":false,
			"include":["reasoning.encrypted_content"],"reasoning":{"effort":"low","summary":"auto"},"input":[{"role":"user","content":"Fix it"}]}`,
		messages: `{"tools":[{"name":"read","input_schema":` + schema + `}],"max_tokens":8000,
			"thinking":{"type":"enabled","budget_tokens":2000},"messages":[{"role":"user","content":"Fix it"}]}`,
	}[e]}
}

// step takes one turn at a vendor.
func (a *agent) step(t *testing.T, v vendor) {
	t.Helper()
	var answer string
	if v.target.API == a.api {
		named, err := sjson.Set(a.body, "model", v.target.Model)
		must(t, err)
		answer = v.call(t, cleaned(named, v.target))
	} else {
		sent, reply := write(t, a.api, a.body, v.target)
		answer = whole(t, reply, v.target.API, v.call(t, sent))
	}
	a.remember(t, answer)
}

func (a *agent) remember(t *testing.T, answer string) {
	add := func(list, raw string) {
		var err error
		a.body, err = sjson.SetRaw(a.body, list+".-1", raw)
		must(t, err)
	}
	calls := hear(t, a.api, answer).Calls
	equal(t, "calls", len(calls), 2)
	switch a.api {
	case chat:
		add("messages", gjson.Get(answer, "choices.0.message").Raw)
		for _, call := range calls {
			add("messages", fmt.Sprintf(`{"role":"tool","tool_call_id":%q,"content":"ok"}`, call.ID))
		}
	case responses:
		for _, item := range gjson.Get(answer, "output").Array() {
			add("input", item.Raw)
		}
		for _, call := range calls {
			add("input", fmt.Sprintf(`{"type":"function_call_output","call_id":%q,"output":"ok"}`, call.ID))
		}
	default:
		var results []string
		for _, call := range calls {
			results = append(results, fmt.Sprintf(`{"type":"tool_result","tool_use_id":%q,"content":"ok"}`, call.ID))
		}
		add("messages", `{"role":"assistant","content":`+gjson.Get(answer, "content").Raw+`}`)
		add("messages", `{"role":"user","content":[`+strings.Join(results, ",")+`]}`)
	}
}

func oneOfEach() (started []vendor) {
	for _, target := range []translate.Target{claude, gpt, gptChat, gemini, deepSeek, mistral} {
		started = append(started, vendorOf(target))
	}
	return started
}

func TestConversationChangesProviderAndChangesBack(t *testing.T) {
	t.Parallel()
	for _, caller := range apis {
		for _, first := range oneOfEach() {
			for _, second := range oneOfEach() {
				t.Run(fmt.Sprintf("%s at %s and %s", caller, first.target.Model, second.target.Model), func(t *testing.T) {
					a := newAgent(caller)
					for _, v := range []vendor{first, first, second, second, first, first, second} {
						a.step(t, v)
					}
				})
			}
		}
	}
}

func TestReasoningGoesBackOnlyToItsIssuer(t *testing.T) {
	t.Parallel()
	places := map[translate.Target]string{
		claude:   `messages.1.content.#(type=="thinking").signature`,
		gpt:      `input.#(type=="reasoning").encrypted_content`,
		gemini:   "messages.1.tool_calls.0.extra_content.google.thought_signature",
		deepSeek: "messages.1.reasoning_content",
	}
	standsIn := map[translate.Target]string{gemini: "skip_thought_signature_validator", deepSeek: "(none)"}
	for _, caller := range apis {
		for _, v := range oneOfEach() {
			place := places[v.target]
			if place == "" || v.target.API == caller {
				continue
			}
			a := newAgent(caller)
			a.step(t, v)
			returned, _ := write(t, caller, a.body, v.target)
			v.call(t, returned) // which checks the signature
			if own := gjson.Get(returned, place).Str; own == standsIn[v.target] {
				t.Errorf("%s did not get its reasoning back from %s: %s", v.target.Model, caller, returned)
			}

			another, retry := v.target, v.target
			another.Provider, retry.NoReasoning = "another", true
			elsewhere, _ := write(t, caller, a.body, another)
			equal(t, "valid at another account", elsewhere == returned, v.target.Kind.Needs.SharesSignatures)
			without, _ := write(t, caller, a.body, retry)
			equal(t, "in a retry", gjson.Get(without, place).Str, standsIn[v.target])
		}
	}
}
