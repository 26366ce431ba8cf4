package api_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/node"
	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/policy"
	"github.com/sluice/sluice/pkg/simulator"
)

const (
	providers = `providers: {sim: {url: "${PROVIDER}", key: provider-secret, api: [chat, embeddings, responses, messages]}}` + "\n"
	oneModel  = "models: {m: {provider: sim}}\n"
	// hold is a prompt that the provider sits on until release.
	hold = "hold"
)

// gateway is a first node with its own NATS server, any nodes that join it, and a simulated provider.
type gateway struct {
	caller // of the first node

	first       *node.Node
	nc          *nats.Conn
	provider    *simulator.Simulator
	providerURL string
	yaml        string
	release     func()

	mu    sync.Mutex
	calls []simulator.Call
}

// start runs a gateway. The policy need not name its provider, which is sim.
func start(t *testing.T, yaml string, provider simulator.Config, options ...nodetest.Option) *gateway {
	t.Helper()
	released := make(chan struct{})
	g := &gateway{yaml: yaml, release: sync.OnceFunc(func() { close(released) })}
	provider.OnCall = func(ctx context.Context, call simulator.Call) {
		g.mu.Lock()
		g.calls = append(g.calls, call)
		g.mu.Unlock()
		if len(call.Body) < 1000 && call.LastMessage() == hold {
			select {
			case <-released:
			case <-ctx.Done():
			}
		}
	}
	g.t = t
	g.provider, g.providerURL = nodetest.Provider(t, provider)
	g.first = nodetest.Start(t, g.policy(yaml), options...)
	g.nc = nodetest.Dial(t, g.first.NATSURL)
	g.caller = newCaller(t, g.first.APIURL)
	return g
}

func (g *gateway) policy(yaml string) *policy.Policy {
	return nodetest.Policy(g.t, providers+yaml, g.providerURL)
}

// join adds a node, and returns a caller of it.
func (g *gateway) join(roles ...string) caller { return newCaller(g.t, g.addNode(roles...).APIURL) }

func (g *gateway) addNode(roles ...string) *node.Node {
	return nodetest.Start(g.t, g.policy(g.yaml), nodetest.On(g.first.NATSURL), nodetest.Roles(roles...))
}

// admin is a caller of the first node's admin port.
func (g *gateway) admin() caller {
	return newCaller(g.t, g.first.AdminURL).with("Content-Type", "application/json")
}

// received returns the calls that have reached the provider, in order.
func (g *gateway) received() []simulator.Call {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.calls)
}

func (g *gateway) prompts() (prompts []string) {
	for _, call := range g.received() {
		prompts = append(prompts, call.LastMessage())
	}
	return prompts
}

func (g *gateway) wantPrompts(want ...string) {
	g.t.Helper()
	equal(g.t, "prompts at the provider", strings.Join(g.prompts(), ", "), strings.Join(want, ", "))
}

func (g *gateway) awaitCalls(n int) {
	g.t.Helper()
	eventually(g.t, "the provider has been called", func() bool { return len(g.received()) >= n })
}

// awaitJobs waits until the dispatcher counts so many unfinished jobs.
func (g *gateway) awaitJobs(n int) {
	g.t.Helper()
	eventually(g.t, "the dispatcher counts the jobs", func() bool {
		ctx, cancel := context.WithTimeout(g.t.Context(), time.Second)
		defer cancel()
		load, err := bus.AskQueueCounts.Ask(ctx, bus.New(g.nc), struct{}{})
		return err == nil && load.Jobs == n
	})
}

// block fills the only slot of a model that has concurrency 1, so that later jobs queue until release.
func (g *gateway) block(c caller) {
	g.t.Helper()
	c.submit(chat("m", hold))
	g.awaitCalls(1)
}

// stream returns the state of one of the store's streams: JOBS, BLOBS or BUCKETS.
func (g *gateway) stream(name string) jetstream.StreamState {
	ctx, cancel := context.WithTimeout(g.t.Context(), testTimeout)
	defer cancel()
	return must(must(jetstream.New(g.nc)).Stream(ctx, "SLUICE_"+name)).CachedInfo().State
}

func (g *gateway) wantHealthy() {
	g.t.Helper()
	g.admin().get("/healthz").want(http.StatusOK)
	g.post(chat("m", "still there?")).want(http.StatusOK)
}

func drainFor(d time.Duration) nodetest.Option {
	return func(cfg *node.Config) { cfg.Settings.Drain = d }
}
