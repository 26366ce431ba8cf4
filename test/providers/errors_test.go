package providers

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/node/nodetest"
)

// startScripted starts a Sluice in front of a provider that answers each model as the test says.
func startScripted(t *testing.T, policy string, answer func(w http.ResponseWriter, model string)) *gateway {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		answer(w, gjson.GetBytes(body, "model").Str)
	}))
	t.Cleanup(server.Close)
	return &gateway{Node: oneProcess.startNodes(t, nodetest.Policy(t, everyAPI+quickRetries+policy, server.URL+"/v1"))}
}

func write(w http.ResponseWriter, status int, body string) {
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

// stream frames events, and names those that have a type.
func stream(events ...string) string {
	var framed strings.Builder
	for _, event := range events {
		if name := gjson.Get(event, "type").Str; name != "" {
			framed.WriteString("event: " + name + "\n")
		}
		framed.WriteString("data: " + event + "\n\n")
	}
	return framed.String()
}

const goodAnswer = `{"choices":[{"message":{"content":"fine"},"finish_reason":"stop"}]}`

func TestRequestsOwnErrorReachesItsSenderAlone(t *testing.T) {
	t.Parallel()
	const tooLong = `{"code":400,"type":"invalid_request_error","message":"the request exceeds the available context size"}`
	for name, c := range map[string]struct {
		api        api
		sent, want int // statuses
		body, says string
	}{
		"template":     {chat, 500, 500, `{"error":{"code":500,"message":"Jinja Exception: no"}}`, "Jinja Exception"},
		"image":        {chat, 500, 500, `{"error":{"code":500,"message":"image input is not supported"}}`, "image input"},
		"error line":   {chat, 200, 400, "error: " + tooLong + "\n\n" + stream("[DONE]"), "context size"},
		"flat event":   {responses, 200, 400, stream(`{"type":"error","code":"invalid_image_url","message":"no image"}`), "no image"},
		"thread":       {messages, 404, 404, `{"type":"error","error":{"message":"no thread","details":{"error_code":"thread_not_found"}}}`, "no thread"},
		"long context": {messages, 429, 429, `{"type":"error","error":{"message":"Extra usage is required for long context requests"}}`, "Extra usage"},
	} {
		t.Run(name, func(t *testing.T) {
			const badRequests = 6
			var calls atomic.Int32
			g := startScripted(t, "breaker: {failures: 2, cooldown: 1h}\nmodels: {m: {provider: sim}}", func(w http.ResponseWriter, _ string) {
				if calls.Add(1) > badRequests {
					write(w, http.StatusOK, goodAnswer)
					return
				}
				write(w, c.sent, c.body)
			})
			for range badRequests {
				if r := g.ask(t, c.api, "m", streamed); r.status != c.want || !strings.Contains(r.problem(), c.says) {
					t.Fatalf("want %d and %q, got %s", c.want, c.says, r)
				}
			}
			equal(t, "the next caller's answer", chat.text(g.ask(t, chat, "m", plain)), "fine")
		})
	}
}

func TestStreamEndsWithTheProvidersOwnError(t *testing.T) {
	t.Parallel()
	const (
		chatText      = `{"choices":[{"index":0,"delta":{"content":"Hi"}}]}`
		responsesText = `{"type":"response.output_text.delta","delta":"Hi"}`
		messagesText  = `{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"Hi"}}`
		tooLong       = `{"type":"response.failed","response":{"error":{"code":"context_length_exceeded","message":"its words"}}}`
	)
	cases := map[string]struct {
		api        api
		events     []string
		path, code string
	}{
		"chat":     {chat, []string{chatText, `{"error":{"code":"own_code","message":"its words"}}`}, "error.code", "own_code"},
		"messages": {messages, []string{messagesText, `{"type":"error","error":{"type":"overloaded_error","message":"its words"}}`}, "error.type", "overloaded_error"},
		"too-long": {responses, []string{responsesText, tooLong}, "response.error.code", "context_length_exceeded"},
		"policy":   {responses, []string{responsesText, `{"type":"error","code":"cyber_policy","message":"its words"}`}, "response.error.code", "cyber_policy"},
		"no-code":  {responses, []string{responsesText, `{"type":"error","error":{"type":"server_error","message":"its words"}}`}, "response.error.code", "server_error"},
		"late":     {responses, []string{tooLong}, "response.error.code", "context_length_exceeded"},
	}
	keptAlive := make(chan struct{})
	g := startScripted(t, "queue: {keepalive: 50ms}\n"+`models: {"*": {provider: sim}}`, func(w http.ResponseWriter, model string) {
		if model == "late" {
			select {
			case <-keptAlive:
			case <-time.After(waitTimeout):
			}
		}
		write(w, http.StatusOK, stream(cases[model].events...))
	})
	for model, c := range cases {
		response := g.open(t, http.MethodPost, c.api.path, c.api.body(model, streamed))
		if model == "late" {
			close(keptAlive)
		}
		body, err := io.ReadAll(response.Body)
		must(t, err)
		response.Body.Close()
		r := reply{response.StatusCode, response.Header, body}
		equal(t, model+": code", r.collect(c.path), []string{c.code})
		equal(t, model+": message", r.problem(), "its words")
		equal(t, model+": finished", c.api.finished(r), false)
	}
}

func TestFallbacksRefusalDoesNotEndTheJob(t *testing.T) {
	t.Parallel()
	const models = "models: {first: {provider: sim, fallback: [picky, last]}, picky: {provider: sim}, last: {provider: sim}}"
	g := startScripted(t, models, func(w http.ResponseWriter, model string) {
		switch model {
		case "first":
			write(w, http.StatusTooManyRequests, `{"error":{"code":"1113","message":"Insufficient balance"}}`)
		case "picky":
			write(w, http.StatusBadRequest, `{"error":{"message":"Unknown name \"store\""}}`)
		default:
			write(w, http.StatusOK, goodAnswer)
		}
	})
	r := g.ask(t, chat, "first", plain)
	equal(t, "answer", []string{chat.text(r), r.header.Get("Sluice-Model"), r.header.Get("Sluice-Attempts")}, []string{"fine", "last", "3"})
}

func TestCallsWaitForWhatWillPass(t *testing.T) {
	t.Parallel()
	for status, body := range map[int]string{
		http.StatusServiceUnavailable: `{"error":{"code":503,"message":"Loading model","type":"unavailable_error"}}`,
		http.StatusTooManyRequests:    `{"error":{"code":"insufficient_quota","message":"See https://example.com/error-code#token-limit"}}`,
	} {
		var calls atomic.Int32
		g := startScripted(t, "breaker: {failures: 2, cooldown: 1h}\nmodels: {m: {provider: sim}}", func(w http.ResponseWriter, _ string) {
			if calls.Add(1) > 3 { // all of a job's attempts
				write(w, http.StatusOK, goodAnswer)
				return
			}
			write(w, status, body)
		})
		equal(t, "the answer after "+body, chat.text(g.ask(t, chat, "m", plain)), "fine")
	}
}
