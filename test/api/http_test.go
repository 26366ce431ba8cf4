package api_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/simulator"
)

// oddBody has what a decode and an encode would change: spacing, order, escapes, big numbers and unknown fields.
const oddBody = "{ \"zeta\":1.50,\"seed\": 12345678901234567890 ,\n\t\"model\" : \"m\", " +
	`"messages":[{"content":"<b>\u00e9é สวัสดี\/","role":"user"}], "vendor_only":{"a":[]} }`

var answerHeaders = []string{"Sluice-Job-Id", "Sluice-Model", "Sluice-Attempts", "Sluice-Queue-Ms"}

func TestPlainCall(t *testing.T) {
	t.Parallel()
	g := start(t, "default_model: m\nmodels: {m: {provider: sim}, alias: {provider: sim, upstream: real}}", simulator.Config{Key: "provider-secret"})

	a := g.with("Cookie", "private").post(oddBody).want(http.StatusOK).wantHeaders(answerHeaders...).wantHeaders("RateLimit", "RateLimit-Policy")
	equal(t, "text", a.text(), g.provider.Text())
	equal(t, "content type", a.header.Get("Content-Type"), "application/json")
	equal(t, "attempts", a.header.Get("Sluice-Attempts"), "1")
	equal(t, "body at the provider", string(g.received()[0].Body), oddBody)
	equal(t, "cookie at the provider", g.received()[0].Header.Get("Cookie"), "")

	a = g.do(http.MethodPost, "/v1/chat", strings.Replace(oddBody, `"m"`, `"alias"`, 1)).want(http.StatusOK)
	equal(t, "model", a.header.Get("Sluice-Model"), "alias")
	equal(t, "renamed body", string(g.received()[1].Body), strings.Replace(oddBody, `"m"`, `"real"`, 1))

	a = g.post(`{"messages":[{"role":"user","content":"hi"}]}`).want(http.StatusOK)
	equal(t, "default model", a.header.Get("Sluice-Model"), "m")
}

func TestOtherAPIs(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{})
	for path, c := range map[string]struct{ body, field string }{
		"/v1/embeddings":            {`{"model":"m","input":"hi"}`, "data.0.embedding"},
		"/v1/responses":             {`{"model":"m","input":"hi"}`, "output.0.content"},
		"/v1/messages":              {chat("m", "hi", `"max_tokens":50`), "content.0.text"},
		"/v1/messages/count_tokens": {chat("m", "hi"), "input_tokens"},
	} {
		equal(t, path+" has "+c.field, g.do(http.MethodPost, path, c.body).want(http.StatusOK).json(c.field).Exists(), true)
	}
	refusal := g.do(http.MethodPost, "/v1/messages", chat("nope", "hi")).want(http.StatusNotFound)
	equal(t, "Anthropic's error form", refusal.json("[type,error.type]").Raw, `["error","not_found_error"]`)
}

func TestStreamedCall(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{})

	a := g.post(chat("m", "hi", streamed)).want(http.StatusOK).wantHeaders(answerHeaders...)
	equal(t, "content type", a.header.Get("Content-Type"), "text/event-stream")
	equal(t, "text", streamedText(a.events()), g.provider.Text())
	equal(t, "last event", a.lastEvent(), "[DONE]")
	equal(t, "usage asked of the provider", gjson.GetBytes(g.received()[0].Body, "stream_options.include_usage").Bool(), true)
	equal(t, "usage shown unasked", strings.Contains(a.body, "total_tokens"), false)

	asking := chat("m", "hi", streamed, `"stream_options":{"include_usage":true}`)
	equal(t, "usage shown when asked", strings.Contains(g.post(asking).body, "total_tokens"), true)
	equal(t, "body at the provider", string(g.received()[1].Body), asking)
}

func TestCutStreamEndsInAnErrorEvent(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{Faults: []simulator.Fault{{Kind: simulator.Cut, After: 3}}})
	a := g.post(chat("m", "hi", streamed)).want(http.StatusOK)
	equal(t, "words before the cut", len(strings.Fields(streamedText(a.events()))), 3)
	equal(t, "last event", gjson.Get(a.lastEvent(), "error.code").Str, string(apierror.ProviderUnavailable))
}

func TestProvidersRefusalKeepsItsStatus(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{Faults: []simulator.Fault{{Kind: simulator.ContentFilter}}})
	direct := newCaller(t, strings.TrimSuffix(g.providerURL, "/v1")).post(chat("m", "hi"))
	for _, body := range []string{chat("m", "hi"), chat("m", "hi", streamed)} {
		equal(t, "body", g.post(body).want(http.StatusBadRequest).body, direct.body)
	}
	equal(t, "calls, with no retry", len(g.received()), 3)
}

func TestKeepAliveWhileQueued(t *testing.T) {
	t.Parallel()
	g := start(t, "models: {m: {provider: sim, concurrency: 1}}\nqueue: {keepalive: 20ms}", simulator.Config{})
	g.block(g.caller)

	expired := g.with("Sluice-Max-Wait", "2s").post(chat("m", "impatient", streamed)).want(http.StatusOK)
	equal(t, "begins with a comment", strings.HasPrefix(expired.body, ":"), true)
	equal(t, "events", len(expired.events()), 1)
	equal(t, "error event", gjson.Get(expired.lastEvent(), "error.code").Str, string(apierror.QueueTimeout))

	waiting := g.begin(chat("m", "patient", streamed)).want(http.StatusOK).wantHeaders("Sluice-Job-Id").readUntil("\n:")
	g.release()
	equal(t, "text after the comments", streamedText(waiting.finish().events()), g.provider.Text())
	g.wantPrompts(hold, "patient")
}

func TestHangUpCancelsAQueuedJob(t *testing.T) {
	t.Parallel()
	g := start(t, "models: {m: {provider: sim, concurrency: 1}}", simulator.Config{})
	g.block(g.caller)
	leaver, hangUp := g.leaving()
	left := later(func() []answer {
		return atOnce(2, func(i int) answer { return leaver.post(chat("m", "unwanted", []string{streamed}[:i]...)) })
	})
	g.awaitJobs(3)
	hangUp()
	left()
	g.awaitJobs(1)
	g.release()
	g.post(chat("m", "next")).want(http.StatusOK)
	g.wantPrompts(hold, "next")
}

func TestHangUpClosesARunningCall(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{Faults: []simulator.Fault{{Kind: simulator.Stall, After: 3, Times: 1}}})
	leaver, hangUp := g.leaving()
	// The provider never ends this answer, so its words can only have come live.
	live := leaver.begin(chat("m", "hi", streamed)).readUntil("word3")
	plain := later(func() answer { return leaver.post(chat("m", hold)) })
	g.awaitCalls(2)
	hangUp()
	plain()
	eventually(t, "both calls are closed", func() bool { return g.provider.Stats().Running == 0 })
	g.await(live.finish().header.Get("Sluice-Job-Id"), work.Cancelled)
}

func TestModels(t *testing.T) {
	t.Parallel()
	g := start(t, `
models: {m: {provider: sim}, org/big: {provider: sim}, "*": {provider: sim}}
keys: [{name: all, key: all-secret}, {name: few, key: few-secret, models: [m]}]`, simulator.Config{Models: []string{"listed"}})
	all, few := g.key("all-secret"), g.key("few-secret")
	eventually(t, "the provider's models are listed", func() bool {
		return all.get("/v1/models").json("data.#.id").Raw == `["listed","m","org/big"]`
	})
	equal(t, "a limited key's", few.get("/v1/models").json("data.#.id").Raw, `["m"]`)
	equal(t, "a name with a slash", all.get("/v1/models/org/big").json("id").Str, "org/big")
	few.get("/v1/models/org/big").wantError(apierror.ModelNotFound)
	few.post(chat("org/big", "hi")).wantError(apierror.ModelNotAllowed, "It may use: m")
}

func TestStopLetsWaitingCallersFinish(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{}, drainFor(testTimeout))
	running := later(func() answer { return g.post(chat("m", hold)) })
	g.awaitCalls(1)
	stopped := later(func() bool { g.first.Stop(); return true })
	eventually(t, "the port is closed", func() bool { return g.get("/v1/models").err != nil })
	g.release()
	equal(t, "text", running().want(http.StatusOK).text(), g.provider.Text())
	stopped()
}

func TestStopTellsThoseItCannotWaitFor(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{}, drainFor(time.Millisecond))
	running := later(func() answer { return g.post(chat("m", hold)) })
	g.awaitCalls(1)
	g.first.Stop()
	running().wantError(apierror.StoreUnavailable, "shutting down").wantHeaders("Retry-After")
}
