package providers

import (
	"context"
	"io"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/node"
	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
)

const (
	// waitTimeout is how long a test waits for something that must happen.
	waitTimeout = time.Minute

	everyAPI     = `providers: {sim: {url: "${PROVIDER}", api: [chat, embeddings, responses, messages]}}` + "\n"
	quickRetries = "retry: {attempts: 3, base: 10ms, max: 50ms}\n"
)

// gateway is a whole Sluice in front of a simulated provider.
type gateway struct {
	*node.Node

	provider *simulator.Simulator

	mu    sync.Mutex
	calls map[string][]simulator.Call // by the model that the provider was asked for
}

func start(t *testing.T, policy string, cfg simulator.Config) *gateway {
	t.Helper()
	return oneProcess.start(t, policy, cfg)
}

func (l layout) start(t *testing.T, policy string, cfg simulator.Config) *gateway {
	t.Helper()
	g := &gateway{calls: map[string][]simulator.Call{}}
	cfg.OnCall = func(_ context.Context, call simulator.Call) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.calls[call.Model] = append(g.calls[call.Model], call)
	}
	var url string
	g.provider, url = nodetest.Provider(t, cfg)
	g.Node = l.startNodes(t, nodetest.Policy(t, policy, url))
	return g
}

// received returns the provider's calls for a model.
func (g *gateway) received(model string) []simulator.Call {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.calls[model]
}

func (g *gateway) onlyCall(t *testing.T, model string) simulator.Call {
	t.Helper()
	calls := g.received(model)
	if len(calls) != 1 {
		t.Fatalf("the provider got %d calls for %s, want 1", len(calls), model)
	}
	return calls[0]
}

// open returns as soon as the headers have come. header holds names and values by turns.
func (g *gateway) open(t *testing.T, method, path, body string, header ...string) *http.Response {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, method, g.APIURL+path, strings.NewReader(body))
	must(t, err)
	for i := 0; i < len(header); i += 2 {
		request.Header.Add(header[i], header[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	return response
}

func (g *gateway) do(t *testing.T, method, path, body string, header ...string) reply {
	t.Helper()
	response := g.open(t, method, path, body, header...)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	must(t, err)
	return reply{response.StatusCode, response.Header, answer}
}

func (g *gateway) post(t *testing.T, path, body string, header ...string) reply {
	t.Helper()
	return g.do(t, http.MethodPost, path, body, header...)
}

func (g *gateway) ask(t *testing.T, a api, model string, m mode, header ...string) reply {
	t.Helper()
	return g.post(t, a.path, a.body(model, m), header...)
}

// wantAnswer checks that a caller got the provider's whole answer, and no sign of trouble.
func (g *gateway) wantAnswer(t *testing.T, a api, m mode, r reply) {
	t.Helper()
	if a.name == embeddings.name {
		equal(t, "dimensions of the vectors", r.get("data.#.embedding.#").Raw, "[8,8]")
		return
	}
	if r.status != http.StatusOK || r.problem() != "" || a.text(r) != g.provider.Text() || (m == streamed && !a.finished(r)) {
		t.Errorf("want the whole answer %q, got the text %q in %s", g.provider.Text(), a.text(r), r)
	}
}

// wantBreak checks that a stream ended in an error, and in nothing that passes for success.
func wantBreak(t *testing.T, a api, r reply, text, cause string) {
	t.Helper()
	if a.text(r) != text || a.finished(r) || !strings.Contains(r.problem(), cause) {
		t.Errorf("want %q and then an error that says %q, got %s", text, cause, r)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}
