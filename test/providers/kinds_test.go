package providers

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
)

func TestCapFitsTheTargetThatIsCalled(t *testing.T) {
	t.Parallel()
	g := start(t, `
providers:
  openai: {kind: openai, url: "${PROVIDER}"}
  deepseek: {kind: deepseek, url: "${PROVIDER}"}
  capless: {kind: openai, url: "${PROVIDER}", drop: [max_output_tokens]}
models:
  down: {provider: openai, max_output: 500, fallback: [small]}
  small: {provider: deepseek, max_output: 100}
  "*": {provider: capless, price: 1}
tiers: {capped: {max_tokens: 10}}
`, simulator.Config{Faults: []simulator.Fault{{Kind: simulator.OutOfCredit, Model: "down"}}})
	caps := func(model string) string {
		return gjson.GetBytes(g.onlyCall(t, model).Body, "{max_tokens,max_completion_tokens,max_output_tokens}").Raw
	}

	g.wantAnswer(t, chat, plain, g.post(t, chat.path, `{"model":"down","max_tokens":900,`+chat.prompt+`}`))
	equal(t, "at the first model", caps("down"), `{"max_completion_tokens":500}`)
	equal(t, "at the fallback", caps("small"), `{"max_tokens":100}`)

	g.post(t, responses.path, `{"model":"free","max_output_tokens":900,"input":"hi"}`)
	equal(t, "dropped", caps("free"), `{}`)
	g.post(t, responses.path, `{"model":"tiered","input":"hi"}`, "X-User-Tier", "capped")
	equal(t, "kept for a tier", caps("tiered"), `{"max_output_tokens":10}`)
}

func TestCompletionsRerankAndModerations(t *testing.T) {
	t.Parallel()
	g := start(t, `
providers: {sim: {url: "${PROVIDER}", api: [completions, rerank, moderations]}}
models: {"*": {provider: sim, price: {input: 1000000, output: 2000000}}}
`, simulator.Config{})

	whole := g.post(t, "/v1/completions", `{"model":"plain","prompt":"Once"}`)
	equal(t, "plain text", whole.get("choices.0.text").Str, g.provider.Text())
	stream := g.post(t, "/v1/completions", `{"model":"streamed","prompt":"Once","stream":true}`)
	equal(t, "streamed text", strings.Join(stream.collect("choices.0.text"), ""), g.provider.Text())
	equal(t, "usage that was not asked for", stream.collect("usage"), nil)

	ranked := g.post(t, "/v1/rerank", `{"model":"ranker","query":"cat","documents":["a dog","a cat"]}`)
	equal(t, "ranking", ranked.get("results.#.index").Raw, "[1,0]")
	judged := g.post(t, "/v1/moderations", `{"input":"Hello"}`)
	equal(t, "moderation", judged.get("results.#").Int(), 1)
	equal(t, "the default model", judged.header.Get("Sluice-Model"), "omni-moderation-latest")
}

func TestSessionAndBillingHeaders(t *testing.T) {
	t.Parallel()
	g := start(t, `
providers:
  a:
    kind: anthropic
    url: "${PROVIDER}"
    headers: {anthropic-workspace-id: ours, anthropic-user-profile-id: ""}
models: {"*": {provider: a}}
`, simulator.Config{})

	g.wantAnswer(t, messages, plain, g.ask(t, messages, "m", plain, "session_id", "one", "X-Session-Id", "two", "Session-Id", "สาม",
		"Anthropic-Workspace-Id", "theirs", "Anthropic-User-Profile-Id", "theirs"))
	header := g.onlyCall(t, "m").Header
	for name, want := range map[string][]string{
		"session_id": {"one"}, "X-Session-Id": {"two"}, "Session-Id": nil, "Anthropic-Workspace-Id": {"ours"}, "Anthropic-User-Profile-Id": nil,
	} {
		equal(t, name, header.Values(name), want)
	}
}

func TestModelsKeepWhatTheProviderLists(t *testing.T) {
	t.Parallel()
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"data":[{"id":"b","created":"soon","max_model_len":4096},{"id":"c","meta":{"n_ctx":512},"created_at":"2026-01-02T00:00:00Z"}]}`)
	}))
	t.Cleanup(provider.Close)
	g := &gateway{Node: oneProcess.startNodes(t, nodetest.Policy(t, `
providers: {p: {url: "${PROVIDER}"}}
models: {a: {provider: p, upstream: b}, "*": {provider: p}}
`, provider.URL))}

	equal(t, "list", g.do(t, http.MethodGet, "/v1/models/", "").get("[first_id,last_id,data.#.max_model_len,data.2.meta.n_ctx,data.2.created_at]").Raw,
		`["a","c",[4096,4096],512,"2026-01-02T00:00:00Z"]`)
	equal(t, "one model", g.do(t, http.MethodGet, "/v1/models/b", "").get("max_model_len").Int(), 4096)
}

func TestNamedModelsKeepWhatTheirOwnProvidersList(t *testing.T) {
	t.Parallel()
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/small/models":
			_, _ = io.WriteString(w, `{"data":[{"id":"m","max_model_len":512},{"id":"unused"}]}`)
		case "/large/models":
			_, _ = io.WriteString(w, `{"data":[{"id":"m","max_model_len":4096}]}`)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(provider.Close)
	g := &gateway{Node: oneProcess.startNodes(t, nodetest.Policy(t, `
providers: {small: {url: "${PROVIDER}/small"}, large: {url: "${PROVIDER}/large"}, unlisted: {url: "${PROVIDER}/none"}}
models: {a: {provider: large, upstream: m}, m: {provider: small}, z: {provider: unlisted}}
`, provider.URL))}

	equal(t, "list", g.do(t, http.MethodGet, "/v1/models", "").get("[data.#.id,data.#.max_model_len]").Raw, `[["a","m","z"],[4096,512]]`)
}

func TestOnlyAMisplacedRouteBlamesTheBaseURL(t *testing.T) {
	t.Parallel()
	g := start(t, everyAPI+`models: {m: {provider: sim}}`, simulator.Config{})
	for path, blamed := range map[string]bool{
		"/chat/completions": true, "/v1/v1/messages": true, "/api/v1/responses": true, "/models": true,
		"/v1/images/generations": false, "/v1/threads/t/messages": false, "/api/hello": false,
	} {
		r := g.post(t, path, "{}")
		if r.status != http.StatusNotFound || strings.Contains(r.problem(), "base URL") != blamed || strings.Contains(r.problem(), "not served") == blamed {
			t.Errorf("%s: got %s", path, r)
		}
	}
}
