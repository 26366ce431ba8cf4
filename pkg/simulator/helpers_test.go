package simulator_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/sluice/sluice/pkg/simulator"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	chatPath   = "/v1/chat/completions"
	plainBody  = `{"model":"m","messages":[{"role":"user","content":"hi"}]}`
	streamBody = `{"model":"m","stream":true,"stream_options":{"include_usage":true},"messages":[{"role":"user","content":"hi"}]}`
)

type provider struct {
	*simulator.Simulator

	t      *testing.T
	server *httptest.Server
}

func start(t *testing.T, config simulator.Config) provider {
	sim := simulator.New(config)
	server := httptest.NewServer(sim)
	t.Cleanup(server.Close)
	return provider{sim, t, server}
}

// A reply is as much of an answer as came before err.
type reply struct {
	status  int
	header  http.Header
	body    string
	gzipped bool
	err     error
}

func (p provider) do(ctx context.Context, method, path, body string) reply {
	req, _ := http.NewRequestWithContext(ctx, method, p.server.URL+path, strings.NewReader(body))
	req.Header.Set("Anthropic-Version", "2023-06-01")
	resp, err := p.server.Client().Do(req)
	if err != nil {
		return reply{err: err}
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return reply{resp.StatusCode, resp.Header, string(text), resp.Uncompressed, err}
}

func (p provider) chat(body string) reply {
	return p.do(p.t.Context(), http.MethodPost, chatPath, body)
}

func (p provider) statuses(calls int) (statuses []int) {
	for range calls {
		statuses = append(statuses, p.chat(plainBody).status)
	}
	return statuses
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
