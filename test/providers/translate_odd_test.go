package providers

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
)

// An oddity sees a call before the simulated provider does. It returns the body to pass on, or nil if it has answered.
type oddity func(w http.ResponseWriter, r *http.Request, body []byte) []byte

func startOdd(t *testing.T, policy string, odd oddity) *gateway {
	g := &gateway{provider: simulator.New(simulator.Config{})}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		body = odd(w, r, body)
		if body != nil {
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
			g.provider.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	g.Node = nodetest.Start(t, nodetest.Policy(t, policy, server.URL+"/v1"))
	return g
}

func answerWith(w http.ResponseWriter, status int, body string) []byte {
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
	return nil
}

func anthropicRefusal(w http.ResponseWriter, message string) []byte {
	return answerWith(w, http.StatusBadRequest, `{"type":"error","error":{"type":"invalid_request_error","message":"`+message+`"}}`)
}

func TestAWholeAnswerIsStreamedInAnotherAPI(t *testing.T) {
	t.Parallel()
	g := startOdd(t, oneAPIEach+modelsByAPI, func(_ http.ResponseWriter, _ *http.Request, body []byte) []byte {
		body, _ = sjson.DeleteBytes(body, "stream")
		body, _ = sjson.DeleteBytes(body, "stream_options")
		return body
	})
	inEachDirection(t, func(t *testing.T, from, to api) { g.wantAnswer(t, from, streamed, g.ask(t, from, to.name, streamed)) })
}

func TestATranslatedStreamIsLive(t *testing.T) {
	t.Parallel()
	g := start(t, oneAPIEach+modelsByAPI, simulator.Config{})
	g.provider.SetFaults(simulator.Fault{Kind: simulator.Stall, After: 2})
	inEachDirection(t, func(t *testing.T, from, to api) {
		response := g.open(t, http.MethodPost, from.path, from.body(to.name, streamed))
		defer response.Body.Close()
		r, piece := reply{header: response.Header}, make([]byte, 4096)
		for from.text(r) != "Simulated answer:" { // which is all that the provider ever sends
			n, err := response.Body.Read(piece)
			must(t, err)
			r.body = append(r.body, piece[:n]...)
		}
	})
}

func TestRefusedReasoningIsLeftOut(t *testing.T) {
	t.Parallel()
	g := startOdd(t, oneAPIEach+modelsByAPI, func(w http.ResponseWriter, _ *http.Request, body []byte) []byte {
		if bytes.Contains(body, []byte("signature")) {
			return anthropicRefusal(w, "messages.1.content.0: Invalid `signature` in `thinking` block")
		}
		return body
	})
	const history = `{"role":"user","content":"hi"},{"role":"assistant","content":[` +
		`{"type":"thinking","thinking":"Hm.","signature":"RnJvbSBhbm90aGVyIGFjY291bnQ="},{"type":"text","text":"Yes?"}]},`
	for _, m := range modes {
		r := g.post(t, messages.path, strings.Replace(messages.body("messages", m), `"messages":[`, `"messages":[`+history, 1))
		g.wantAnswer(t, messages, m, r)
		equal(t, "attempts", r.header.Get("Sluice-Attempts"), "2")
	}
	r := g.post(t, messages.path, messages.with("messages", `"system":"The word signature is refused every time."`))
	wantErrorForm(t, messages, r, http.StatusBadRequest, "Invalid `signature`")
	equal(t, "attempts", r.header.Get("Sluice-Attempts"), "2")
}

const musingAnswer = `{"choices":[{"message":{"role":"assistant","reasoning_content":"Musing.","content":"Yes?"},"finish_reason":"stop"}]}`

func TestTranslatedReasoningTiesACallToNoAccount(t *testing.T) {
	t.Parallel()
	g := startOdd(t, oneAPIEach+`
  second: {url: "${PROVIDER}", api: [responses]}
models:
  chat: {provider: chat}
  gpt:  {provider: responses, fallback: [twin]}
  twin: {provider: second}
`, func(w http.ResponseWriter, r *http.Request, body []byte) []byte {
		if r.URL.Path == chat.path {
			return answerWith(w, http.StatusOK, musingAnswer)
		}
		return body
	})
	said := g.ask(t, responses, "chat", plain).get("output")
	equal(t, "the first item", said.Get("0.type").Str, "reasoning")

	g.provider.SetFaults(simulator.Fault{Kind: simulator.Unavailable, Model: "gpt"})
	r := g.post(t, responses.path, `{"model":"gpt","input":[{"role":"user","content":"hi"},`+said.Raw[1:len(said.Raw)-1]+`,{"role":"user","content":"Go on."}]}`)
	equal(t, "who answered", r.header.Get("Sluice-Provider"), "second")
}

func TestAnotherProvidersReasoningStaysOutOfAnUntranslatedCall(t *testing.T) {
	t.Parallel()
	var sent atomic.Value
	g := startOdd(t, oneAPIEach+modelsByAPI, func(w http.ResponseWriter, r *http.Request, body []byte) []byte {
		if r.URL.Path == chat.path {
			return answerWith(w, http.StatusOK, musingAnswer)
		}
		sent.Store(string(body))
		return body
	})
	const asked, next = `{"role":"user","content":"hi"}`, `{"role":"user","content":"Go on."}`

	said := g.post(t, messages.path, messages.with("chat", `"thinking":{"type":"adaptive"}`)).get("content")
	equal(t, "thinking", said.Get("0.thinking").Str, "Musing.")
	r := g.post(t, messages.path, `{"model":"messages","max_tokens":99,"messages":[`+asked+`,{"role":"assistant","content":`+said.Raw+`},`+next+`]}`)
	g.wantAnswer(t, messages, plain, r)
	equal(t, "blocks", gjson.Get(sent.Load().(string), "messages.1.content.#.type").Raw, `["text"]`)

	said = g.post(t, responses.path, responses.with("chat", `"include":["reasoning.encrypted_content"]`)).get("output")
	equal(t, "reasoning", said.Get("0.type").Str, "reasoning")
	r = g.post(t, responses.path, `{"model":"responses","input":[`+asked+`,`+said.Raw[1:len(said.Raw)-1]+`,`+next+`]}`)
	g.wantAnswer(t, responses, plain, r)
	equal(t, "reasoning items", gjson.Get(sent.Load().(string), `input.#(type=="reasoning")#`).Raw, "[]")
}

func TestARefusedDefaultCapIsLowered(t *testing.T) {
	t.Parallel()
	refusals := map[string]string{
		"small": "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens for small",
		"full":  "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000",
	}
	g := startOdd(t, oneAPIEach+"models: {small: {provider: messages}, full: {provider: messages}}", func(w http.ResponseWriter, _ *http.Request, body []byte) []byte {
		if gjson.GetBytes(body, "max_tokens").Int() > 8192 {
			return anthropicRefusal(w, refusals[gjson.GetBytes(body, "model").Str])
		}
		return body
	})
	for model := range refusals {
		g.wantAnswer(t, chat, plain, g.ask(t, chat, model, plain))
	}
	wantErrorForm(t, chat, g.post(t, chat.path, chat.with("small", `"max_tokens":32000`)), http.StatusBadRequest, "maximum allowed")
}

func TestTokensAreEstimatedWhereNoProviderCounts(t *testing.T) {
	t.Parallel()
	g := startOdd(t, oneAPIEach+`
models:
  chat:   {provider: chat, rpm: 0.1, fallback: [counts]}
  async:  {provider: responses}
  counts: {provider: messages}
  lacks:  {provider: messages}
  zero:   {provider: messages}
`, func(w http.ResponseWriter, _ *http.Request, body []byte) []byte {
		switch gjson.GetBytes(body, "model").Str {
		case "lacks":
			return answerWith(w, http.StatusNotFound, "404 page not found")
		case "zero":
			return answerWith(w, http.StatusOK, `{"input_tokens":0}`)
		default:
			return answerWith(w, http.StatusOK, `{"input_tokens":42}`)
		}
	})
	count := func(model string, bytes int, header ...string) reply {
		body := `{"model":"` + model + `","messages":[{"role":"user","content":"` + strings.Repeat("word", bytes/4) + `"}]}`
		return g.post(t, messages.path+"/count_tokens", body, header...)
	}
	equal(t, "a provider's own count", count("counts", 40_000).get("input_tokens").Int(), 42)
	for _, model := range []string{"chat", "lacks", "zero"} {
		equal(t, model+", short", count(model, 0).get("input_tokens").Int(), 4)
		equal(t, model+", long", count(model, 40_000).get("input_tokens").Int(), 10_004)
	}
	job := g.do(t, http.MethodGet, count("async", 400, "Prefer", "respond-async").header.Get("Location")+"?wait=50s", "")
	equal(t, "async", job.get("result.body.input_tokens").Int(), 104)
}
