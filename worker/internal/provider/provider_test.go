package provider

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/pkg/policy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	providerKey = "sk-test-0123456789"
	plainAnswer = `{"id":"a","choices":[{"index":0,"message":{"role":"assistant","content":"Hello"},"finish_reason":"stop"}],"usage":{"prompt_tokens":7,"completion_tokens":2}}`

	opener     = "data: " + `{"id":"a","choices":[{"index":0,"delta":{"role":"assistant","content":""}}]}` + "\n\n"
	usage      = "data: " + `{"id":"a","choices":[],"usage":{"prompt_tokens":7,"completion_tokens":2}}` + "\n\n"
	theEnd     = "data: [DONE]\n\n"
	failure500 = `{"error":{"message":"boom","type":"server_error"}}`
)

func data(json string) string { return "data: " + json + "\n\n" }

func delta(json string) string {
	return data(`{"id":"a","choices":[{"index":0,"delta":` + json + `}]}`)
}

func say(text string) string { return delta(`{"content":"` + text + `"}`) }

func finish(reason string) string {
	return data(`{"id":"a","choices":[{"index":0,"delta":{},"finish_reason":"` + reason + `"}]}`)
}

// named writes events that are named after their types.
func named(events ...string) (stream string) {
	for _, e := range events {
		stream += "event: " + gjson.Get(e, "type").Str + "\n" + data(e)
	}
	return stream
}

// answer replies with a status, a body, and headers given as "Name: value".
func answer(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for _, h := range headers {
			name, value, _ := strings.Cut(h, ": ")
			w.Header().Set(name, value)
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// send writes the start of a 200, and then does the rest.
func send(start string, rest ...http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, start)
		w.(http.Flusher).Flush()
		for _, next := range rest {
			next(w, r)
		}
	}
}

func stall(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func cut(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func reset(w http.ResponseWriter, _ *http.Request) {
	conn, _, _ := w.(http.Hijacker).Hijack()
	_ = conn.(*net.TCPConn).SetLinger(0)
	conn.Close()
}

// fixture is a client and a provider of its own.
type fixture struct {
	t        *testing.T
	client   *Client
	server   *httptest.Server
	target   *policy.Target
	received chan received
}

type received struct {
	*http.Request
	body string
}

func newFixture(t *testing.T, provider http.HandlerFunc) *fixture {
	b := &fixture{t: t, client: NewClient(4), received: make(chan received, 16)}
	b.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		b.received <- received{r, string(body)}
		provider(w, r)
	}))
	t.Cleanup(b.server.Close)
	t.Cleanup(b.client.Close)
	b.target = &policy.Target{Model: "m", Provider: &policy.Provider{
		Name: "p", URL: b.server.URL + "/v1", Key: providerKey, IncludeUsage: true, APIs: []policy.API{policy.Chat, policy.Responses, policy.Messages},
	}}
	return b
}

const (
	plainBody     = `{"model":"m","max_tokens":100,"messages":[{"role":"user","content":"hi"}]}`
	streamBody    = `{"model":"m","stream":true,"max_tokens":100,"messages":[{"role":"user","content":"hi"}]}`
	responsesBody = `{"model":"m","stream":true,"input":"hi"}`
)

func (b *fixture) request(e api.Endpoint, body string) CallSpec {
	b.t.Helper()
	r, problem := dialect.Read(e, []byte(body))
	if problem != nil {
		b.t.Fatal(problem)
	}
	return CallSpec{Endpoint: e, Body: r.Body, Stream: r.Stream, Size: r.Size, Name: "m", Target: b.target, MayResume: true}
}

func (b *fixture) doWith(ctx context.Context, r CallSpec, emit func([]byte) error) Report {
	b.t.Helper()
	call, err := b.client.Prepare(r)
	if err != nil {
		b.t.Fatal(err)
	}
	return call.Do(ctx, emit)
}

// do makes an attempt, and also returns what the caller was sent.
func (b *fixture) do(r CallSpec) (result Report, sent string) {
	b.t.Helper()
	result = b.doWith(b.t.Context(), r, func(events []byte) error {
		sent += string(events)
		return nil
	})
	return result, sent
}

// collect returns the value at a path of each event that has one.
func collect(stream, path string) (values []string) {
	events := sse.NewReader(strings.NewReader(stream), len(stream))
	for e, err := events.Next(); err == nil; e, err = events.Next() {
		if v := gjson.GetBytes(e.Data, path); v.Exists() {
			values = append(values, v.String())
		}
	}
	return values
}
