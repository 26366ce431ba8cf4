package providers

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/pkg/simulator"
)

const (
	providerKey = "the-key-of-the-provider"
	callerKey   = "the-key-of-the-caller"

	settingsPolicy = `
providers:
  usual: {url: "${PROVIDER}", key: ` + providerKey + `, api: [chat, responses, messages]}
  fussy:
    url: "${PROVIDER}"
    key: ` + providerKey + `
    auth_header: api-key
    headers: {X-Title: shop}
    query: {api-version: 2025-04-01}
    drop: [store, metadata]
    include_usage: false
models:
  alias: {provider: fussy, upstream: deployment}
  "*": {provider: usual}
keys: [{name: team, key: ` + callerKey + `, tier: vip}]
`
)

func TestWhatTheProviderIsSent(t *testing.T) {
	t.Parallel()
	g := start(t, settingsPolicy, simulator.Config{Key: providerKey, Models: []string{"listed-b", "listed-a"}})
	bearer := []string{"Authorization", "Bearer " + callerKey}

	t.Run("its own settings", func(t *testing.T) {
		r := g.post(t, chat.path, `{"model":"alias","stream":true,"store":false,"metadata":{"a":"b"},"novel":1.0,`+chat.prompt+`}`, bearer...)
		g.wantAnswer(t, chat, streamed, r)
		equal(t, "Sluice-Model", r.header.Get("Sluice-Model"), "alias")
		call := g.onlyCall(t, "deployment")
		equal(t, "body", string(call.Body), `{"model":"deployment","stream":true,"novel":1.0,`+chat.prompt+`}`)
		equal(t, "api-key", call.Header.Get("Api-Key"), providerKey)
		equal(t, "Authorization", call.Header.Get("Authorization"), "")
		equal(t, "X-Title", call.Header.Get("X-Title"), "shop")
		equal(t, "address", call.URL.String(), "/v1/chat/completions?api-version=2025-04-01")
	})

	t.Run("its key and never the caller's", func(t *testing.T) {
		for _, a := range textAPIs {
			model := "keys-" + a.name
			g.wantAnswer(t, a, plain, g.ask(t, a, model, plain, append(bearer, "X-Api-Key", callerKey, "Api-Key", callerKey, "Cookie", callerKey)...))
			call := g.onlyCall(t, model)
			if all := fmt.Sprint(call.URL, call.Header, string(call.Body)); strings.Contains(all, callerKey) {
				t.Errorf("the caller's key reached the provider: %s", all)
			}
			equal(t, a.name+" body", string(call.Body), a.body(model, plain))
		}
		equal(t, "OpenAI's header", g.onlyCall(t, "keys-chat").Header.Get("Authorization"), "Bearer "+providerKey)
		equal(t, "Anthropic's header", g.onlyCall(t, "keys-messages").Header.Get("X-Api-Key"), providerKey)
	})

	t.Run("the caller's anthropic headers", func(t *testing.T) {
		r := g.post(t, messages.path+"?beta=true", messages.body("claude", plain), "X-Api-Key", callerKey,
			"Anthropic-Version", "2031-01-01", "Anthropic-Beta", "one,two", "Anthropic-Beta", "three", "Anthropic-Novel", "yes")
		g.wantAnswer(t, messages, plain, r)
		header := g.onlyCall(t, "claude").Header
		equal(t, "version", header.Values("Anthropic-Version"), []string{"2031-01-01"})
		equal(t, "betas", strings.Join(header.Values("Anthropic-Beta"), ","), "one,two,three")
		equal(t, "a header that Sluice does not know", header.Get("Anthropic-Novel"), "yes")
	})

	t.Run("a request for usage, whose chunk only those who asked get", func(t *testing.T) {
		hidden := g.ask(t, chat, "unasked", streamed, bearer...)
		g.wantAnswer(t, chat, streamed, hidden)
		equal(t, "include_usage sent", gjson.GetBytes(g.onlyCall(t, "unasked").Body, "stream_options.include_usage").Bool(), true)
		equal(t, "usage chunks", hidden.collect("usage"), nil)

		shown := g.post(t, chat.path, `{"model":"asked","stream":true,"stream_options":{"include_usage":true},`+chat.prompt+`}`, bearer...)
		equal(t, "usage chunks when asked for", shown.collect("usage.completion_tokens"), []string{"12"})
	})

	t.Run("a request for its models, which are listed with the policy's", func(t *testing.T) {
		equal(t, "models", g.do(t, http.MethodGet, "/v1/models", "", bearer...).get("data.#.id").Raw, `["alias","listed-a","listed-b"]`)
	})
}

func TestFallbackThatLacksTheAPIIsSkipped(t *testing.T) {
	t.Parallel()
	g := start(t, `
providers:
  every: {url: "${PROVIDER}", api: [chat, responses, messages]}
  chatty: {url: "${PROVIDER}", api: [chat], translate: false}
models:
  down: {provider: every, fallback: [chat-only, last]}
  chat-only: {provider: chatty}
  last: {provider: every}
`, simulator.Config{Faults: []simulator.Fault{{Kind: simulator.OutOfCredit, Model: "down"}}})

	for _, c := range []struct {
		api  api
		want string
	}{{messages, "last"}, {responses, "last"}, {chat, "chat-only"}} {
		r := g.ask(t, c.api, "down", streamed)
		g.wantAnswer(t, c.api, streamed, r)
		equal(t, c.api.name+" answered by", r.header.Get("Sluice-Model"), c.want)
	}
	equal(t, "the only call to chat-only", g.onlyCall(t, "chat-only").URL.Path, chat.path)

	if r := g.ask(t, messages, "chat-only", plain); r.status != http.StatusNotFound || !strings.Contains(r.problem(), "messages API") {
		t.Errorf("want a 404 that names the API, got %s", r)
	}
}
