package providers

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
)

// oneAPIEach has a provider that speaks each API alone.
const oneAPIEach = quickRetries + `
breaker: {failures: 1000}
providers:
  chat:      {url: "${PROVIDER}", key: a-key, api: [chat]}
  responses: {url: "${PROVIDER}", key: a-key, api: [responses]}
  messages:  {url: "${PROVIDER}", key: a-key, api: [messages]}
  untranslated: {url: "${PROVIDER}", key: a-key, api: [messages], translate: false}
`

// modelsByAPI names a model after each of those providers.
const modelsByAPI = `
models:
  chat:      {provider: chat, price: {input: 1, output: 2}, max_output: 500}
  responses: {provider: responses, price: {input: 1, output: 2}, max_output: 500}
  messages:  {provider: messages, price: {input: 1, output: 2}, max_output: 500}
`

func inEachDirection(t *testing.T, test func(t *testing.T, from, to api)) {
	for _, from := range textAPIs {
		for _, to := range textAPIs {
			if from.name != to.name {
				t.Run(from.name+" to "+to.name, func(t *testing.T) { test(t, from, to) })
			}
		}
	}
}

func (g *gateway) lastCall(t *testing.T, model string) simulator.Call {
	t.Helper()
	calls := g.received(model)
	if len(calls) == 0 {
		t.Fatalf("the provider got no call for %s", model)
	}
	return calls[len(calls)-1]
}

// with returns a plain request that has further members.
func (a api) with(model, members string) string {
	return strings.TrimSuffix(a.body(model, plain), "}") + "," + members + "}"
}

func wantErrorForm(t *testing.T, a api, r reply, status int, words string) {
	t.Helper()
	if r.status != status || !strings.Contains(r.problem(), words) || (r.get("type").Str == "error") != (a.name == messages.name) {
		t.Errorf("want a %d in the form of %s that says %q, got %s", status, a.name, words, r)
	}
}

func TestEveryAPIReachesEveryOther(t *testing.T) { inEachLayout(t, testEveryAPIReachesEveryOther) }

func testEveryAPIReachesEveryOther(t *testing.T, l layout) {
	g := l.start(t, oneAPIEach+modelsByAPI, simulator.Config{Key: "a-key", InputTokens: 7})
	nc := nodetest.Dial(t, g.NATSURL)
	inEachDirection(t, func(t *testing.T, from, to api) {
		r := g.ask(t, from, to.name, plain)
		g.wantAnswer(t, from, plain, r)
		equal(t, "path", g.lastCall(t, to.name).URL.Path, to.path)
		equal(t, "cost", r.header.Get("Sluice-Cost-Usd"), "0.000031")
		g.wantAnswer(t, from, streamed, g.ask(t, from, to.name, streamed))

		text, last := streamOverNATS(t, nc, from, to.name)
		equal(t, "over NATS", []string{last.Header.Get("Sluice-Status"), text}, []string{"200", g.provider.Text()})

		accepted := g.ask(t, from, to.name, plain, "Prefer", "respond-async")
		job := g.do(t, http.MethodGet, accepted.header.Get("Location")+"?wait=50s", "")
		equal(t, "async", job.get("result.body."+from.plainText).Str, g.provider.Text())

		for range 2 {
			g.wantAnswer(t, from, streamed, g.ask(t, from, to.name, streamed, "Idempotency-Key", t.Name()))
		}
	})
}

func TestTranslatedFailures(t *testing.T) {
	t.Parallel()
	g := start(t, oneAPIEach+modelsByAPI, simulator.Config{})
	inEachDirection(t, func(t *testing.T, from, to api) {
		for _, m := range modes {
			g.provider.SetFaults(simulator.Fault{Kind: simulator.ContentFilter})
			r := g.ask(t, from, to.name, m)
			wantErrorForm(t, from, r, http.StatusBadRequest, "filter")
			equal(t, "attempts at a refusal", r.header.Get("Sluice-Attempts"), "1")

			g.provider.SetFaults(simulator.Fault{Kind: simulator.ServerError})
			wantErrorForm(t, from, g.ask(t, from, to.name, m), http.StatusInternalServerError, "")

			g.provider.SetFaults(simulator.Fault{Kind: simulator.RateLimited, Times: 1}, breakAfter(simulator.Cut, to.name, 0))
			g.wantAnswer(t, from, m, g.ask(t, from, to.name, m))

			g.provider.SetFaults(simulator.Fault{Kind: simulator.NoUsage})
			g.wantAnswer(t, from, m, g.ask(t, from, to.name, m))
		}
		for _, kind := range []simulator.Kind{simulator.Cut, simulator.ErrorIn200, simulator.Malformed} {
			g.provider.SetFaults(breakAfter(kind, to.name, 2))
			r := g.ask(t, from, to.name, streamed)
			wantBreak(t, from, r, "Simulated answer:", "")
			equal(t, string(kind)+" ends in an error", r.problem() != "", true)
		}
	})
}

func TestOverflowMakesAgentsCompact(t *testing.T) {
	t.Parallel()
	g := start(t, oneAPIEach+modelsByAPI+"  down: {provider: chat, fallback: [messages]}", simulator.Config{})
	for _, fault := range []simulator.Kind{simulator.ContextTooLong, simulator.ErrorLine} {
		g.provider.SetFaults(simulator.Fault{Kind: simulator.Unavailable, Model: "down"}, simulator.Fault{Kind: fault})
		for _, model := range []string{"chat", "responses", "messages", "down"} {
			t.Run(string(fault)+" at "+model, func(t *testing.T) {
				for _, m := range modes {
					wantErrorForm(t, messages, g.ask(t, messages, model, m), http.StatusBadRequest, "prompt is too long")
				}
				r := g.ask(t, responses, model, plain)
				equal(t, "plain", []any{r.status, r.get("error.code").Str}, []any{400, "context_length_exceeded"})
				r = g.ask(t, responses, model, streamed)
				equal(t, "streamed", append(r.collect("type"), r.collect("response.error.code")...), []string{"response.failed", "context_length_exceeded"})
			})
		}
	}
}

func TestWhatCannotBeCarried(t *testing.T) {
	t.Parallel()
	g := start(t, oneAPIEach+modelsByAPI+`
  slow:  {provider: messages, rpm: 0.1, fallback: [chat]}
  down:  {provider: chat, fallback: [messages, chat]}
  own:   {provider: untranslated}
  mixed: {provider: [messages, chat]}
`, simulator.Config{})

	t.Run("is refused by name, also if async", func(t *testing.T) {
		for _, prefer := range []string{"", "respond-async"} {
			wantErrorForm(t, chat, g.post(t, chat.path, chat.with("messages", `"n":2`), "Prefer", prefer), 400, `"n"`)
			stored := responses.with("chat", `"previous_response_id":"resp_1"`)
			wantErrorForm(t, responses, g.post(t, responses.path, stored, "Prefer", prefer), 400, "previous_response_id")
		}
		equal(t, "calls", g.provider.Stats().Received, 0)
	})
	t.Run("neither takes nor waits for its target's turn", func(t *testing.T) {
		for _, want := range []string{"chat", "slow", "chat"} {
			choices := map[string]int{"slow": 1, "chat": 2}[want]
			r := g.post(t, chat.path, chat.with("slow", fmt.Sprint(`"n":`, choices)), "Sluice-Max-Wait", "20s")
			equal(t, "model and attempts", []string{r.header.Get("Sluice-Model"), r.header.Get("Sluice-Attempts")}, []string{want, "1"})
		}
	})
	t.Run("passes over a fallback", func(t *testing.T) {
		g.provider.SetFaults(simulator.Fault{Kind: simulator.ContextTooLong, Model: "down"})
		r := g.post(t, chat.path, chat.with("down", `"n":2`))
		equal(t, "model and attempts", []string{r.header.Get("Sluice-Model"), r.header.Get("Sluice-Attempts")}, []string{"chat", "2"})
	})
	t.Run("keeps to the members of a pool that can", func(t *testing.T) {
		plainly, twice := map[string]bool{}, map[string]bool{}
		for i := range 8 {
			session := fmt.Sprint("session-", i)
			plainly[g.ask(t, chat, "mixed", plain, "Session-Id", session).header.Get("Sluice-Provider")] = true
		}
		for i := range 8 {
			twice[g.post(t, chat.path, chat.with("mixed", `"n":2`), "Session-Id", fmt.Sprint("session-", i)).header.Get("Sluice-Provider")] = true
		}
		equal(t, "providers", []map[string]bool{plainly, twice}, []map[string]bool{{"chat": true, "messages": true}, {"chat": true}})
	})
	t.Run("a route that is never translated", func(t *testing.T) {
		wantErrorForm(t, responses, g.post(t, responses.path+"/compact", responses.body("chat", plain)), http.StatusNotFound, "only by translation")
	})
	t.Run("translate: false", func(t *testing.T) {
		wantErrorForm(t, chat, g.ask(t, chat, "own", plain), http.StatusNotFound, "not served on the chat API")
		g.wantAnswer(t, messages, plain, g.ask(t, messages, "own", plain))
	})
}

func TestWhatOneKindLacksGoesToAnotherOfItsAPI(t *testing.T) {
	t.Parallel()
	g := start(t, `
providers:
  deepseek: {kind: deepseek, url: "${PROVIDER}", key: a-key, api: [chat]}
  other:    {url: "${PROVIDER}", api: [chat]}
models:
  alone:    {provider: deepseek}
  deepseek: {provider: deepseek, fallback: [other]}
  other:    {provider: other}
`, simulator.Config{})
	withPDF := func(model string) string {
		const pdf = `{"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"JVBERi0="}}`
		return `{"model":"` + model + `","max_tokens":20,"messages":[{"role":"user","content":[` + pdf + `]}]}`
	}
	r := g.post(t, messages.path, withPDF("deepseek"))
	equal(t, "model and attempts", []string{r.header.Get("Sluice-Model"), r.header.Get("Sluice-Attempts")}, []string{"other", "1"})
	wantErrorForm(t, messages, g.post(t, messages.path, withPDF("alone")), http.StatusBadRequest, "messages[0]")
	equal(t, "calls", g.provider.Stats().Received, 1)
}

func TestACallerIsToldWhatWasLeftOut(t *testing.T) {
	t.Parallel()
	g := start(t, oneAPIEach+modelsByAPI, simulator.Config{})
	const hints = `"seed":7,"verbosity":"low"`
	for _, m := range modes {
		hinted := func(model string) string { return strings.TrimSuffix(chat.body(model, m), "}") + "," + hints + "}" }
		equal(t, "translated", g.post(t, chat.path, hinted("messages")).header.Get("Sluice-Left-Out"), "seed, verbosity")
		equal(t, "untranslated", g.post(t, chat.path, hinted("chat")).header.Values("Sluice-Left-Out"), nil)
		equal(t, "carried whole", g.ask(t, chat, "messages", m).header.Values("Sluice-Left-Out"), nil)
	}
	accepted := g.post(t, chat.path, chat.with("messages", hints), "Prefer", "respond-async")
	job := g.do(t, http.MethodGet, accepted.header.Get("Location")+"?wait=50s", "")
	equal(t, "async", job.get("left_out").Raw, `["seed","verbosity"]`)
}

func TestATargetOfTheCallersAPIGetsItsBytes(t *testing.T) {
	t.Parallel()
	g := start(t, oneAPIEach+modelsByAPI, simulator.Config{})
	for _, a := range textAPIs {
		body := a.with(a.name, ` "unheard_of" : [1.0, "\u00e9"]`)
		g.wantAnswer(t, a, plain, g.post(t, a.path, body))
		equal(t, a.name, string(g.lastCall(t, a.name).Body), body)
	}
}

func TestOtherAPIsUseAndPayForAnthropicsCache(t *testing.T) {
	t.Parallel()
	const tariff = "{input: 3, cached_input: 0.3, cache_write: 3.75, output: 15}"
	rates := simulator.Rates{Input: 3, CachedInput: 0.3, CacheWrite: 3.75, Output: 15}
	for _, c := range []struct {
		from             api
		history, details string
	}{
		{chat, "messages", "usage.prompt_tokens_details"},
		{responses, "input", "usage.input_tokens_details"},
	} {
		g := start(t, oneAPIEach+"models: {claude: {provider: messages, max_output: 500, price: "+tariff+"}}",
			simulator.Config{CacheTokens: 1e6, Tariff: &simulator.Tariff{Rates: rates}})
		turns, charged := `{"role":"user","content":"`+strings.Repeat("word ", 4000)+`"}`, 0.0
		for _, counted := range []string{"cache_write_tokens", "cached_tokens"} {
			r := g.post(t, c.from.path, fmt.Sprintf(`{"model":"claude",%q:[%s]}`, c.history, turns))
			equal(t, c.from.name+": most of the prompt is in "+counted, r.get(c.details+"."+counted).Int() > 4500, true)
			charged += gjson.Parse(r.header.Get("Sluice-Cost-Usd")).Float()
			turns += `,{"role":"assistant","content":"Yes?"},{"role":"user","content":"Go on."}`
		}
		equal(t, c.from.name+": charged and billed", int64(math.Round(charged*1e9)), g.provider.Stats().Bill)
	}
}

func TestStoredStateStaysUntranslated(t *testing.T) {
	t.Parallel()
	g := start(t, oneAPIEach+`
models:
  gpt:    {provider: responses, fallback: [claude]}
  claude: {provider: messages}
`, simulator.Config{Account: "a"})
	first := g.post(t, responses.path, responses.with("gpt", `"reasoning":{"effort":"low"},"include":["reasoning.encrypted_content"]`))
	reasoning := first.get(`output.#(type=="reasoning")`)
	equal(t, "the answer has encrypted reasoning", reasoning.Get("encrypted_content").Str != "", true)
	g.provider.SetFaults(simulator.Fault{Kind: simulator.Unavailable, Model: "gpt"})

	r := g.post(t, responses.path, responses.with("gpt", `"previous_response_id":`+first.get("id").Raw))
	equal(t, "with a previous response", []any{r.status, len(g.received("claude"))}, []any{502, 0})

	history := `[{"role":"user","content":"hi"},` + reasoning.Raw + `,{"role":"assistant","content":"Yes?"},{"role":"user","content":"Go on."}]`
	r = g.post(t, responses.path, `{"model":"gpt","input":`+history+`}`)
	equal(t, "with only earlier reasoning", r.header.Get("Sluice-Model"), "claude")
	equal(t, "the reasoning went along", strings.Contains(string(g.lastCall(t, "claude").Body), reasoning.Get("encrypted_content").Str), false)

	g.provider.SetFaults()
	equal(t, "a translated response, retrieved", g.do(t, http.MethodGet, responses.path+"/"+r.get("id").Str, "").status, http.StatusNotFound)
}

func TestCapsInTranslation(t *testing.T) {
	t.Parallel()
	g := start(t, oneAPIEach+modelsByAPI+`  open: {provider: messages}
tiers: {capped: {max_tokens: 50, rate: 1000, burst: 1000}}
`, simulator.Config{})
	capOf := func(model string) int64 {
		return gjson.GetBytes(g.lastCall(t, model).Body, "[max_tokens,max_completion_tokens,max_output_tokens].0").Int()
	}
	for _, c := range []struct {
		name, tier string
		from       api
		model      string
		members    string
		want       int64
	}{
		{"Messages gets max_output", "", chat, "messages", `"user":"u"`, 500},
		{"or else a default", "", responses, "open", `"user":"u"`, 32000},
		{"others get none", "", chat, "responses", `"user":"u"`, 0},
		{"the caller's", "", chat, "messages", `"max_completion_tokens":77`, 77},
		{"lowered to max_output", "", responses, "chat", `"max_output_tokens":9999`, 500},
		{"the tier's", "capped", responses, "messages", `"user":"u"`, 50},
		{"the tier's, below the caller's", "capped", messages, "responses", `"system":"Hm."`, 50},
	} {
		r := g.post(t, c.from.path, c.from.with(c.model, c.members), "X-User-Tier", c.tier)
		equal(t, c.name, []any{r.status, capOf(c.model)}, []any{200, c.want})
	}
}

func TestBudgetsHoldInTranslation(t *testing.T) {
	t.Parallel()
	g := start(t, oneAPIEach+modelsByAPI+"budget: {daily: 0.03}", simulator.Config{})
	const image = `{"type":"image","source":{"type":"url","url":"https://example.com/a.png"}}`
	withImage := func(model string) string {
		return `{"model":"` + model + `","max_tokens":20,"messages":[{"role":"user","content":[` + image + `]}]}`
	}
	equal(t, "an image at Anthropic's bound", g.post(t, messages.path, withImage("messages")).status, http.StatusOK)
	equal(t, "an image at OpenAI's", g.post(t, messages.path, withImage("chat")).status, http.StatusPaymentRequired)

	g.wantAnswer(t, responses, plain, g.ask(t, responses, "chat", plain))
	equal(t, "the cap that the hold assumes", gjson.GetBytes(g.lastCall(t, "chat").Body, "[max_tokens,max_completion_tokens].0").Int(), 500)

	before := g.provider.Stats().Received
	for _, r := range []reply{
		g.post(t, chat.path, chat.with("responses", `"web_search_options":{}`)),
		g.post(t, chat.path, chat.with("responses", `"service_tier":"priority"`)),
		g.post(t, responses.path, responses.with("chat", `"reasoning":{"mode":"pro"}`)),
		g.post(t, responses.path, responses.with("messages", `"tools":[{"type":"image_generation"}]`)),
	} {
		equal(t, "refused: "+r.String(), r.status/100, 4)
	}
	equal(t, "calls", g.provider.Stats().Received, before)
}

func TestHeadersGoWhereTheyBelong(t *testing.T) {
	t.Parallel()
	g := start(t, oneAPIEach+modelsByAPI, simulator.Config{})
	inEachDirection(t, func(t *testing.T, from, to api) {
		g.ask(t, from, to.name, plain, "Anthropic-Beta", "long", "Anthropic-Version", "2023-01-01", "OpenAI-Beta", "new", "Session-Id", "s")
		header := g.lastCall(t, to.name).Header
		var got []string
		for _, name := range []string{"Anthropic-Beta", "Anthropic-Version", "X-Api-Key", "Authorization", "OpenAI-Beta", "Session-Id"} {
			got = append(got, header.Get(name))
		}
		want := []string{"", "", "", "Bearer a-key", "", "s"}
		if to.name == messages.name {
			want = []string{"long", "2023-06-01", "a-key", "", "", "s"}
		}
		equal(t, "headers", got, want)
	})
}

func TestBrokenStreamIsContinuedInAnotherAPI(t *testing.T) {
	t.Parallel()
	g := start(t, oneAPIEach+`
models:
  chat:                  {provider: chat, prefill: true}
  messages:              {provider: messages, prefill: true}
  responses:             {provider: responses, prefill: true}
  chat-to-messages:      {provider: chat, fallback: [messages]}
  messages-to-chat:      {provider: messages, fallback: [chat]}
  responses-to-messages: {provider: responses, fallback: [responses, messages]}
`, simulator.Config{})
	for _, model := range []string{"chat", "messages", "chat-to-messages", "messages-to-chat", "responses-to-messages"} {
		for _, a := range textAPIs {
			t.Run(a.name+" at "+model, func(t *testing.T) {
				g.provider.SetFaults(breakAfter(simulator.Cut, model, 2))
				r := g.ask(t, a, model, streamed)
				if a.name == responses.name {
					wantBreak(t, a, r, "Simulated answer:", "broke off")
					return
				}
				g.wantAnswer(t, a, streamed, r)
				wantOneAnswer(t, a, r)
			})
		}
	}
	equal(t, "continuations asked of Responses", len(g.received("responses")), 0)
}
