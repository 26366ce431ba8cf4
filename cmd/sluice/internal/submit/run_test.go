package submit

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/batchfile"
	"github.com/sluice/sluice/node"
	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/simulator"
)

func connect(t *testing.T, address, key string) *Gateway {
	gateway, err := NewGateway(address, key, "")
	must(t, err)
	return gateway
}

func start(t *testing.T, policy string, config simulator.Config) (*Gateway, *simulator.Simulator) {
	t.Parallel()
	sim, url := nodetest.Provider(t, config)
	return connect(t, nodetest.Start(t, nodetest.Policy(t, policy, url)).APIURL+"/v1/", ""), sim
}

func prompts(texts ...string) (file string) {
	for _, text := range texts {
		file += fmt.Sprintf(`{"model":"m","messages":[{"role":"user","content":%q}]}`+"\n", text)
	}
	return file
}

func mustRun(t *testing.T, gateway *Gateway, options Options) (Summary, []record) {
	t.Helper()
	summary, err := Run(t.Context(), gateway, options)
	must(t, err)
	return summary, recordsIn(t, summary.Output)
}

func recordsIn(t *testing.T, path string) (records []record) {
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	for l, err := range batchfile.Lines(file) {
		must(t, err)
		var r record
		must(t, json.Unmarshal(l.Text, &r))
		records = append(records, r)
	}
	return records
}

func customIDs(records []record) (ids []string) {
	for _, r := range records {
		ids = append(ids, r.CustomID)
	}
	return ids
}

// A notice closes when a run first says that it is waiting.
type notice struct {
	once sync.Once
	seen chan struct{}
}

func (n *notice) Write(text []byte) (int, error) {
	if strings.HasPrefix(string(text), "waiting:") {
		n.once.Do(func() { close(n.seen) })
	}
	return len(text), nil
}

func TestEditingTheInputPaysOnlyForNewLines(t *testing.T) {
	gateway, sim := start(t, nodetest.OpenPolicy, simulator.Config{})
	ofUser := `{"model":"m","user":" ann\n","messages":[{"role":"user","content":"hi"}]}` + "\n"
	options := Options{Input: fileWith(t, prompts("a", "a", "b")+ofUser+batchLine)}
	summary, first := mustRun(t, gateway, options)
	equal(t, "summary", summary, Summary{Output: strings.Replace(options.Input, "in.jsonl", "in.results.jsonl", 1), Requests: 5, Succeeded: 5, New: 5})
	equal(t, "ids", customIDs(first), []string{"line-1", "line-2", "line-3", "line-4", "a"})
	equal(t, "answer", gjson.GetBytes(first[0].Response.Body, "choices.0.message.content").Str, sim.Text())
	equal(t, "embedding", gjson.GetBytes(first[4].Response.Body, "data.0.object").Str, "embedding")
	equal(t, "calls", sim.Stats().Received, 5)

	must(t, os.WriteFile(options.Input, []byte(prompts("new", "a", "a", "b, edited")+ofUser+batchLine), 0o600))
	summary, second := mustRun(t, gateway, options)
	equal(t, "kept and set aside", []int{summary.Kept, summary.SetAside}, []int{4, 1})
	equal(t, "ids", customIDs(second), []string{"line-1", "line-2", "line-3", "line-4", "line-5", "a"})
	equal(t, "the moved line's result", second[1].Response, first[0].Response)
	equal(t, "the edited line's old result", recordsIn(t, summary.Output+asideSuffix), first[2:3])
	equal(t, "calls", sim.Stats().Received, 7)

	// With every result in the output, no gateway is needed.
	gone := httptest.NewServer(nil)
	gone.Close()
	_, third := mustRun(t, connect(t, gone.URL, ""), options)
	equal(t, "results", third, second)

	options.Run = "again"
	mustRun(t, gateway, options)
	equal(t, "calls under a new name", sim.Stats().Received, 13)
}

func TestInterruptedRunPaysForNothingTwice(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	gateway, sim := start(t, nodetest.OpenPolicy, simulator.Config{OnCall: func(_ context.Context, call simulator.Call) {
		if call.Number == 6 {
			interrupt()
		}
	}})
	options := Options{Input: fileWith(t, strings.Repeat(prompts("a"), 12)), Output: fileWith(t, ""), Parallel: 3}
	_, err := Run(ctx, gateway, options)
	mentions(t, err, "interrupted")
	_, whole := mustRun(t, gateway, options)

	text, err := os.ReadFile(options.Output)
	must(t, err)
	firstLine := strings.IndexByte(string(text), '\n')
	for _, crashAt := range []int{0, 3, firstLine, firstLine + 1, len(text) - 20} {
		must(t, os.WriteFile(options.Output, text[:crashAt], 0o600))
		_, resumed := mustRun(t, gateway, options)
		equal(t, "results", resumed, whole)
	}
	equal(t, "calls", sim.Stats().Received, 12)
}

func TestFailedLinesAreRetriedOnlyOnRequest(t *testing.T) {
	gateway, sim := start(t, `
providers: {sim: {url: "${PROVIDER}"}}
models: {m: {provider: sim}}
`, simulator.Config{Faults: []simulator.Fault{{Kind: simulator.ContentFilter, Times: 1}}})
	options := Options{Input: fileWith(t, prompts("a", "b")+strings.Replace(bareLine, `"m"`, `"unknown"`, 1)), Parallel: 1}
	for range 2 {
		summary, records := mustRun(t, gateway, options)
		equal(t, "failed", summary.Failed, 2)
		equal(t, "codes", []string{records[0].Error.Code, records[2].Error.Code}, []string{"content_filter", "model_not_found"})
		equal(t, "calls", sim.Stats().Received, 2)
	}
	options.RetryFailed = true
	summary, records := mustRun(t, gateway, options)
	equal(t, "failed", summary.Failed, 1)
	equal(t, "tries", []int{records[0].Sluice.Try, records[1].Sluice.Try, len(records)}, []int{2, 1, 3})
	equal(t, "calls", sim.Stats().Received, 3)
}

func TestRateLimitIsWaitedOutAndWrongKeyStops(t *testing.T) {
	keyless, sim := start(t, nodetest.OpenPolicy+`
tiers: {slow: {burst: 2, rate: 2, weight: 1}}
keys: [{name: shop, key: secret-key-of-the-shop, tier: slow}]
`, simulator.Config{})
	options := Options{Input: fileWith(t, prompts("a", "b", "c", "d"))}
	_, err := Run(t.Context(), keyless, options)
	mentions(t, err, "401", "SLUICE_KEY")
	summary, _ := mustRun(t, connect(t, keyless.base, "secret-key-of-the-shop"), options)
	equal(t, "succeeded", summary.Succeeded, 4)
	equal(t, "calls", sim.Stats().Received, 4)
}

func TestRunOutlastsAGatewayRestart(t *testing.T) {
	t.Parallel()
	running, release := make(chan struct{}), make(chan struct{})
	sim, url := nodetest.Provider(t, simulator.Config{OnCall: func(ctx context.Context, call simulator.Call) {
		if call.Number == 2 {
			close(running)
			select {
			case <-release:
			case <-ctx.Done():
			}
		}
	}})
	policy := nodetest.Policy(t, nodetest.OpenPolicy, url)
	core := nodetest.Start(t, policy, nodetest.Roles("dispatcher", "worker"))
	ingress := nodetest.Start(t, policy, nodetest.Roles("ingress"), nodetest.On(core.NATSURL))

	waiting := &notice{seen: make(chan struct{})}
	gateway, options := connect(t, ingress.APIURL, ""), Options{Input: fileWith(t, prompts("a", "b", "c")), Parallel: 1, Progress: waiting}
	done := make(chan error, 1)
	go func() {
		_, err := Run(t.Context(), gateway, options)
		done <- err
	}()
	<-running
	ingress.Stop()
	<-waiting.seen
	nodetest.Start(t, policy, nodetest.Roles("ingress"), nodetest.On(core.NATSURL), func(cfg *node.Config) {
		cfg.Settings.Listen = strings.TrimPrefix(ingress.APIURL, "http://")
	})
	close(release)
	must(t, <-done)
	equal(t, "calls", sim.Stats().Received, 3)
}

func TestWrongAddressStopsAtOnce(t *testing.T) {
	options := Options{Input: fileWith(t, bareLine)}
	other := httptest.NewServer(nil)
	_, err := Run(t.Context(), connect(t, other.URL, ""), options)
	mentions(t, err, "does not answer as Sluice", "SLUICE_URL")
	other.Close()
	_, err = Run(t.Context(), connect(t, other.URL, ""), options)
	mentions(t, err, "cannot reach", "SLUICE_URL")
	_, err = NewGateway("localhost:8080", "", "")
	mentions(t, err, "SLUICE_URL must be")
}

func TestJobsAreShownAsText(t *testing.T) {
	gateway, _ := start(t, nodetest.OpenPolicy, simulator.Config{Faults: []simulator.Fault{{Kind: simulator.Silence}}})
	job, _, err := gateway.submit(t.Context(), request{endpoint: api.Chat, body: []byte(bareLine)}, nil)
	must(t, err)
	job, err = gateway.Await(t.Context(), job.ID, 10*time.Millisecond)
	must(t, err)
	equal(t, "done", job.Done(), false)
	job, err = gateway.Cancel(t.Context(), job.ID)
	must(t, err)
	page, err := gateway.List(t.Context(), Listing{Listing: client.Listing{Limit: 5}})
	must(t, err)
	equal(t, "listed", page.Jobs, []client.Job{*job})

	job.Model = "\x1b[2Jmodel"
	var shown strings.Builder
	must(t, ShowJob(&shown, job))
	equal(t, "status shown", strings.Contains(shown.String(), "cancelled"), true)
	equal(t, "escape shown", strings.Contains(shown.String(), "\x1b"), false)
}

func TestJobsAreFoundHoweverTheirUserIsNamed(t *testing.T) {
	gateway, _ := start(t, nodetest.OpenPolicy, simulator.Config{Latency: 100 * time.Millisecond})
	const ask = `"model":"m","max_tokens":9,"messages":[{"role":"user","content":"hi"}]`
	summary, _ := mustRun(t, gateway, Options{Input: fileWith(t, `{"user":7,`+ask+"}\n"+
		`{"custom_id":"b","url":"/v1/messages","body":{"metadata":{"user_id":"ann"},`+ask+"}}\n")})
	equal(t, "succeeded", summary.Succeeded, 2)
}
