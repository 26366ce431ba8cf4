package providers

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
)

const billedPolicy = everyAPI + quickRetries + `
models:
  m: &model
    provider: sim
    max_output: 100
    price:
      {input: 3, cached_input: 0.3, cache_write: 3.75, cache_write_1h: 6, output: 15,
       long_context: {from: 1500, input: 6, output: 22.5}, service_tiers: {priority: 2, flex: 0.5}}
  other: *model
  plain: {provider: sim, max_output: 100, price: 1}
  small: {provider: sim, max_output: 100, context: 1000, price: 1}
tiers: {guest: {daily_budget: 0.01, max_tokens: 7}}
keys:
  - {name: rich, key: sk-rich-0123456789abcdef, tier: open, daily_budget: 100}
  - {name: poor, key: sk-poor-0123456789abcdef, tier: open, daily_budget: 0.003}
  - {name: listed, key: sk-listed-0123456789abcdef, tier: open, models: [m, plain]}
  - {name: trusted, key: sk-trusted-0123456789abcdef, tier: open}
  - {name: shop, key: sk-shop-0123456789abcdef, tier: guest, names_users: true}
`

func as(key string, more ...string) []string {
	return append([]string{"Authorization", "Bearer sk-" + key + "-0123456789abcdef"}, more...)
}

// asking returns a body that chat and Messages both take.
func asking(model string, words int, more string) string {
	return fmt.Sprintf(`{"model":%q,"messages":[{"role":"user","content":%q}]%s}`, model, strings.Repeat("word ", words), more)
}

func nanoDollars(usd float64) int64 { return int64(math.Round(usd * 1e9)) }

func TestChargesEqualTheProvidersBill(t *testing.T) {
	t.Parallel()
	g := start(t, billedPolicy, simulator.Config{CacheTokens: 1 << 20, Tariff: &simulator.Tariff{
		Rates:           simulator.Rates{Input: 3, CachedInput: 0.3, CacheWrite: 3.75, CacheWrite1h: 6, Output: 15},
		LongContext:     simulator.Rates{Input: 6, CachedInput: 0.6, CacheWrite: 7.5, CacheWrite1h: 12, Output: 22.5},
		LongContextFrom: 1500, ServiceTiers: map[string]float64{"priority": 2, "fast": 2, "flex": 0.5}, DowngradeEvery: 3,
	}})
	for i, call := range []struct{ path, more string }{
		{chat.path, `,"service_tier":"fast"`},
		{chat.path, `,"service_tier":"flex","n":2`},
		{messages.path, `,"speed":"fast","cache_control":{"type":"ephemeral"}`},
		{messages.path, `,"cache_control":{"type":"ephemeral","ttl":"1h"}`},
		{messages.path, `,"context_management":{"edits":[{"type":"compact_20260112","trigger":{"value":100}}]}`},
	} {
		for _, words := range []int{200 + 100*i, 1500 + 100*i} {
			before, repeat := g.provider.Stats().Bill, as("rich", "Idempotency-Key", fmt.Sprint(i, words))
			for range 2 { // the second is a replay
				r := g.post(t, call.path, asking("m", words, call.more), repeat...)
				cost, _ := strconv.ParseFloat(r.header.Get("Sluice-Cost-Usd"), 64)
				equal(t, call.more, []any{r.status, nanoDollars(cost), r.header.Get("Sluice-Provider")}, []any{200, g.provider.Stats().Bill - before, "sim"})
			}
			r := g.post(t, call.path, asking("m", words+70, call.more+`,"stream":true`), as("rich")...)
			equal(t, "a stream's headers", []string{r.header.Get("Sluice-Provider"), r.header.Get("Sluice-Cost-Usd")}, []string{"sim", ""})
		}
	}
	bill := g.provider.Stats()
	for deadline := time.Now().Add(waitTimeout); g.usage(t, "m").Calls < bill.Answered && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond) // a stream's charge trails its last event
	}
	books := g.usage(t, "m")
	equal(t, "the books", []int64{nanoDollars(books.CostUSD), books.InputTokens, books.CachedTokens, books.CacheWriteTokens, books.OutputTokens},
		[]int64{bill.Bill, bill.InputTokens, bill.CachedTokens, bill.CacheWriteTokens, bill.OutputTokens})
}

func TestNoFieldGetsRoundABudgetOrAListOfModels(t *testing.T) {
	t.Parallel()
	g := start(t, billedPolicy, simulator.Config{})
	for _, c := range []struct {
		more, field      string
		budgeted, listed int
	}{
		{`"models":["other"]`, "models", 403, 403},
		{`"models":["m"]`, "models", 403, 200},
		{`"fallbacks":[{"model":"other"}]`, "fallbacks", 403, 403},
		{`"fallbacks":"default"`, "fallbacks", 403, 403},
		{`"preset":"dear"`, "preset", 403, 403},
		{`"tools":[{"type":"advisor_20260301","name":"advisor","model":"other"}]`, "tools[].model", 403, 403},
		{`"tools":[{"type":"x","M\u006fdel":"other"}]`, "tools[].model", 403, 403},
		{`"tools":[{"type":"openrouter:advisor","parameters":{"model":"other"}}]`, "tools[].model", 403, 403},
		{`"tools":[{"type":"image_generation"}]`, "tools[].type", 403, 403},
		{`"extra_body":{"model":"other"}`, "extra_body.model", 403, 403},
		{`"plugins":[{"id":"web"}]`, "plugins", 400, 200},
		{`"reasoning":{"mode":"pro"}`, "reasoning.mode", 400, 200},
		{`"modalities":["text","audio"]`, "modalities", 400, 200},
		{`"web_search_options":{}`, "web_search_options", 400, 200},
		{`"modalities":["text"],"web_search_options":null`, "", 200, 200},
		{`"service_tier":"priority"`, "service_tier", 400, 400},
		{`"speed":"fast"`, "speed", 400, 400},
		{`"inference_geo":"us"`, "inference_geo", 400, 400},
		{`"service_tier":"flex","speed":"standard","inference_geo":"global","models":["plain"],"fallbacks":null`, "", 200, 200},
		{`"service_tier":"auto","models":[],"max_tool_calls":3,"reasoning":{"effort":"low"},"extra_body":{"google":{}}`, "", 200, 200},
		{`"tools":[{"type":"function","function":{"name":"f","parameters":{"properties":{"model":{}}}}}]`, "", 200, 200},
	} {
		for key, want := range map[string]int{"rich": c.budgeted, "listed": c.listed, "trusted": 200} {
			r := g.post(t, chat.path, asking("plain", 1, ","+c.more), as(key)...)
			if r.status != want || want != 200 && !strings.Contains(r.problem(), c.field) {
				t.Errorf("%s from %s: want %d that names %s, got %s", c.more, key, want, c.field, r)
			}
		}
	}
}

func TestARefusalNamesThePartOfTheHoldThatIsTooLarge(t *testing.T) {
	t.Parallel()
	g := start(t, billedPolicy, simulator.Config{})
	for body, want := range map[string]string{
		asking("m", 1, `,"service_tier":"priority"`): "service tier multiplies the price by 2",
		asking("m", 1, `,"n_cmpl":4`):                "400 tokens of output",
		asking("m", 1, `,"best_of":3`):               "300 tokens of output",
		asking("plain", 1000, ""):                    "tokens of input",
	} {
		if r := g.post(t, chat.path, body, as("poor")...); r.status != http.StatusPaymentRequired || !strings.Contains(r.problem(), want) {
			t.Errorf("want a 402 that says %q, got %s", want, r)
		}
	}
	equal(t, "in the standard tier", g.post(t, chat.path, asking("m", 1, ""), as("poor")...).status, 200)
	equal(t, "bounded by its context", g.post(t, chat.path, asking("small", 1000, ""), as("poor")...).status, 200)
}

func TestTheCapOfAHoldOrATierReachesTheProvider(t *testing.T) {
	t.Parallel()
	g := start(t, billedPolicy, simulator.Config{})
	g.post(t, chat.path, asking("m", 1, ""), as("rich")...)
	g.post(t, chat.path, asking("other", 1, ""), as("trusted")...)
	misspelt := as("shop", "X-User-Id", "u", "X-User-Tier", "Guest")
	g.post(t, chat.path, asking("plain", 1, ""), misspelt...)
	for model, want := range map[string]int64{"m": 100, "other": 0, "plain": 7} {
		equal(t, model, gjson.GetBytes(g.onlyCall(t, model).Body, "max_tokens").Int(), want)
	}
	equal(t, "past the budget of the key's tier", g.post(t, chat.path, asking("plain", 3000, ""), misspelt...).status, 402)
	quota := g.do(t, http.MethodGet, "/v1/quota", "", misspelt...)
	equal(t, "burst and budget", []float64{quota.get("buckets.0.burst").Num, quota.get("budgets.0.limit_usd").Num}, []float64{10, 0.01})
}

func TestACapThatTheModelCannotReachIsLeftOut(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	vllm := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		if body, _ := io.ReadAll(r.Body); gjson.GetBytes(body, "max_tokens").Exists() {
			http.Error(w, `{"error":{"message":"This model's maximum context length is 100 tokens. However, you requested 109 tokens (9 in the messages, 100 in the completion)."}}`, http.StatusBadRequest)
			return
		}
		_, _ = io.WriteString(w, `{"choices":[{"message":{"content":"hi"},"finish_reason":"stop"}],"usage":{"prompt_tokens":9,"completion_tokens":1,"cost":1.5}}`)
	}))
	defer vllm.Close()
	g := &gateway{Node: nodetest.Start(t, nodetest.Policy(t, billedPolicy, vllm.URL+"/v1"))}
	r := g.post(t, chat.path, asking("plain", 1, ""), as("rich")...)
	equal(t, "answer, reported cost and calls", []any{r.status, r.header.Get("Sluice-Cost-Usd"), calls.Load()}, []any{200, "1.5", int64(2)})
	equal(t, "with the caller's own cap", g.post(t, chat.path, asking("plain", 1, `,"max_tokens":100`), as("rich")...).status, 400)
}

func TestSilenceInACutStreamIsChargedAsReasoning(t *testing.T) {
	t.Parallel()
	g := start(t, pricedPolicy, simulator.Config{Latency: 1200 * time.Millisecond, TokenInterval: time.Hour})
	g.hangUpAt(t, responses, "m", "Simulated")
	if got := g.charged(t, "m"); got.OutputTokens < 60 || !got.Estimated {
		t.Errorf("want at least 50 tokens for each second, got %+v", got)
	}
}

func TestACancelledJobShowsWhatItCost(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]simulator.Kind{"running": simulator.Silence, "waiting for a retry": simulator.Cut} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := start(t, everyAPI+"retry: {base: 1h, max: 1h}\nmodels: {m: {provider: sim, price: 1000000}}",
				simulator.Config{Faults: []simulator.Fault{{Kind: fault}}})
			path := "/v1/jobs/" + g.ask(t, chat, "m", plain, "Prefer", "respond-async").get("id").Str
			until := func(done func() bool) {
				for deadline := time.Now().Add(waitTimeout); !done() && time.Now().Before(deadline); {
					time.Sleep(20 * time.Millisecond)
				}
			}
			job := func() reply { return g.do(t, http.MethodGet, path, "") }
			until(func() bool {
				return len(g.received("m")) > 0 && (fault == simulator.Silence || job().get("status").Str == "queued")
			})
			cancelled := g.do(t, http.MethodDelete, path, "")
			until(func() bool { return job().get("cost_usd").Num > 0 })
			want := g.charged(t, "m").CostUSD
			equal(t, "status and cost", []any{job().get("status").Str, job().get("cost_usd").Num}, []any{"cancelled", want})
			equal(t, "the cost in the answer to the cancellation, if it was known", cmp.Or(cancelled.get("cost_usd").Num, want), want)
			equal(t, "listed", g.do(t, http.MethodGet, "/v1/jobs", "").get("data.#.cost_usd").Raw, fmt.Sprintf("[%v]", want))
		})
	}
}
