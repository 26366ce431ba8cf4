package provider

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

func TestPlainAnswersComeBackUnchanged(t *testing.T) {
	const unreported = `{"choices":[{"message":{"content":"twelve bytes"}}]}`
	for name, c := range map[string]struct {
		endpoint     api.Endpoint
		body, answer string
		want         work.Usage
	}{
		"chat":         {api.Chat, plainBody, "\n\n" + plainAnswer, work.Usage{Input: 7, Output: 2}},
		"no usage":     {api.Chat, plainBody, unreported, work.Usage{Input: 5, Output: 3, Estimated: true}},
		"embeddings":   {api.Embeddings, `{"input":"hi"}`, `{"data":[],"usage":{"prompt_tokens":7,"total_tokens":7}}`, work.Usage{Input: 7}},
		"responses":    {api.Responses, `{"input":"hi"}`, `{"error":null,"output":[],"usage":{"input_tokens":7,"output_tokens":2}}`, work.Usage{Input: 7, Output: 2}},
		"messages":     {api.Messages, plainBody, `{"content":[],"usage":{"input_tokens":2,"cache_read_input_tokens":5,"output_tokens":2}}`, work.Usage{Input: 7, Cached: 5, Output: 2}},
		"count_tokens": {api.CountTokens, plainBody, `{"input_tokens":7}`, work.Usage{}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t, gzipped(c.answer))
			if r, _ := b.do(b.request(c.endpoint, c.body)); r.Verdict != attempt.Answered || string(r.Body) != c.answer || r.Usage != c.want {
				t.Errorf("got %s (%+v), %+v, %s", r.Verdict, r.Failure, r.Usage, r.Body)
			}
		})
	}
}

func TestRefusalComesBackAsSDKsCanReadIt(t *testing.T) {
	const refusal = `{ "error": {"message": "no"} }`
	for _, given := range []string{refusal, "[" + refusal + "]\n"} {
		b := newFixture(t, answer(422, given))
		if r, _ := b.do(b.request(api.Chat, streamBody)); r.Status != 422 || string(r.Body) != refusal || r.ContentType != "application/json" {
			t.Errorf("%s came back as %d, %s, %s", given, r.Status, r.ContentType, r.Body)
		}
	}
}

func TestWhatTheProviderGets(t *testing.T) {
	b := newFixture(t, send(say("a")+finish("stop")+usage))
	const odd = `{ "x": 1.0e0, "model" : "m", "messages": [ ] }`
	b.do(b.request(api.Chat, odd))
	if got := <-b.received; got.body != odd || got.URL.String() != "/v1/chat/completions" || got.Header.Get("Authorization") != "Bearer "+providerKey {
		t.Errorf("got %s %v %s", got.URL, got.Header, got.body)
	}

	r := b.request(api.Messages, plainBody)
	r.Header = http.Header{"Anthropic-Beta": {"b"}}
	b.do(r)
	if h := (<-b.received).Header; h.Get("X-Api-Key") != providerKey || h.Get("Anthropic-Beta") != "b" || h.Get("Anthropic-Version") == "" || h.Get("Authorization") != "" {
		t.Errorf("got %v", h)
	}

	p := b.target.Provider
	b.target.Upstream, p.AuthHeader, p.Drop = "up", "api-key", []string{"store", "a.b", "max_tokens"}
	p.Query, p.Headers = []policy.Param{{Name: "v", Value: "1 2"}}, []policy.Param{{Name: "x-org", Value: "o"}}
	b.do(b.request(api.Chat, `{"store":true,"a.b":1,"max_tokens":5,"stream":true,"stream_options":null,"messages":[]}`))
	got := <-b.received
	if got.body != `{"stream":true,"stream_options":{"include_usage":true},"messages":[],"model":"up","max_completion_tokens":5}` ||
		got.URL.RawQuery != "v=1+2" || got.Header.Get("Api-Key") != providerKey || got.Header.Get("X-Org") != "o" || got.Header.Get("Authorization") != "" {
		t.Errorf("got %s %v %s", got.URL, got.Header, got.body)
	}

	p.IncludeUsage = false
	b.do(b.request(api.Chat, streamBody))
	if got := <-b.received; strings.Contains(got.body, "stream_options") {
		t.Errorf("got %s", got.body)
	}
	if _, sent := b.do(b.request(api.Chat, `{"stream":true,"stream_options":{"include_usage":true},"messages":[]}`)); !strings.Contains(sent, usage) {
		t.Errorf("a caller who asked for usage got %s", sent)
	}
}

func TestEventsAreLive(t *testing.T) {
	heard := make(chan string, 8)
	b := newFixture(t, func(w http.ResponseWriter, r *http.Request) {
		for _, event := range []string{say("a"), say("b")} {
			send(event+": and the start of more")(w, r)
			if <-heard != event {
				t.Errorf("the caller did not get %q", event)
			}
			send("\n")(w, r)
		}
		send(finish("stop"))(w, r)
	})
	r := b.doWith(t.Context(), b.request(api.Chat, streamBody), func(events []byte) error {
		heard <- string(events)
		return nil
	})
	if r.Verdict != attempt.Answered {
		t.Errorf("got %s", r.Verdict)
	}
}

func TestStoppedCallsAreCharged(t *testing.T) {
	check := func(r Report) {
		t.Helper()
		if u := r.Usage; r.Verdict != attempt.Stopped || r.Failure != nil || u.Input == 0 || u.Output == 0 || u.Output > 100 || !u.Estimated {
			t.Errorf("got %+v", r)
		}
	}
	for _, body := range []string{plainBody, streamBody} {
		ctx, cancel := context.WithCancel(t.Context())
		b := newFixture(t, func(w http.ResponseWriter, r *http.Request) { cancel(); stall(w, r) })
		check(b.doWith(ctx, b.request(api.Chat, body), nil))
	}
	b := newFixture(t, send(say("a"), stall))
	check(b.doWith(t.Context(), b.request(api.Chat, streamBody), func([]byte) error { return errors.New("gone") }))
}

func TestUnreachableProviderCostsNothing(t *testing.T) {
	b := newFixture(t, nil)
	b.target.Provider.URL = strings.Replace(b.target.Provider.URL, "http:", "https:", 1)
	b.target.Provider.Query = []policy.Param{{Name: "key", Value: "abc"}}
	if r, _ := b.do(b.request(api.Chat, plainBody)); r.Verdict != attempt.Faulted || r.Usage != (work.Usage{}) || strings.Contains(r.Failure.Message, "abc") {
		t.Errorf("got %+v, %+v", r, r.Failure)
	}
}

func TestFlappingProviderLeavesNoTraceInTheClient(t *testing.T) {
	turns := make(chan http.HandlerFunc, 1)
	b := newFixture(t, func(w http.ResponseWriter, r *http.Request) { (<-turns)(w, r) })
	for _, fault := range []http.HandlerFunc{answer(500, failure500), reset, send(opener, cut)} {
		turns <- fault
		failed, _ := b.do(b.request(api.Chat, streamBody))
		turns <- send(say("a") + finish("stop"))
		if next, _ := b.do(b.request(api.Chat, streamBody)); failed.Verdict != attempt.Faulted || next.Verdict != attempt.Answered {
			t.Errorf("got %s, then %s", failed.Verdict, next.Verdict)
		}
	}
}

func TestModels(t *testing.T) {
	b := newFixture(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer "+providerKey:
			answer(401, "")(w, r)
		case r.FormValue("after_id") == "":
			send(`{"data":[{"id":"a"}],"has_more":true,"last_id":"a"}`)(w, r)
		default:
			send(`{"data":[{"id":"b"}]}`)(w, r)
		}
	})
	if ids, err := b.client.Models(t.Context(), b.target.Provider); err != nil || !slices.EqualFunc(ids, []string{"a", "b"}, func(m api.ListedModel, id string) bool { return m.ID == id }) {
		t.Errorf("got %v, %v", ids, err)
	}
	b.target.Provider.Key = "wrong"
	if _, err := b.client.Models(t.Context(), b.target.Provider); err == nil || !strings.Contains(err.Error(), "401") {
		t.Errorf("got %v", err)
	}
}
