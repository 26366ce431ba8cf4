// Package nodetest runs Sluice inside a test, on free loopback ports.
package nodetest

import (
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice/sluice/node"
	"github.com/sluice/sluice/node/settings"
	"github.com/sluice/sluice/pkg/policy"
	"github.com/sluice/sluice/pkg/simulator"
)

// OpenPolicy is a keyless API with no limits, for every model name and every API.
const OpenPolicy = `
providers: {sim: {url: "${PROVIDER}", api: [chat, embeddings, responses, messages]}}
models: {"*": {provider: sim}}
`

// Provider serves a simulated provider until the test ends, and returns it with its base URL.
func Provider(t testing.TB, cfg simulator.Config) (*simulator.Simulator, string) {
	t.Helper()
	provider := simulator.New(cfg)
	server := httptest.NewServer(provider)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return provider, server.URL + "/v1"
}

// Policy parses a policy in which ${PROVIDER} stands for a provider's URL.
func Policy(t testing.TB, yaml, providerURL string) *policy.Policy {
	t.Helper()
	p, err := policy.Parse([]byte(strings.ReplaceAll(yaml, "${PROVIDER}", providerURL)), policy.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// An Option changes how a node is started.
type Option func(*node.Config)

// Roles runs only some roles.
func Roles(roles ...string) Option { return func(cfg *node.Config) { cfg.Settings.Roles = roles } }

// On uses another's NATS server in place of an embedded one.
func On(natsURL string) Option { return func(cfg *node.Config) { cfg.Settings.NATSURL = natsURL } }

// NATSOnly makes the roles talk through NATS, as they do when each is a process of its own.
func NATSOnly() Option { return func(cfg *node.Config) { cfg.NATSOnly = true } }

// Start runs a process, by default with every role and its own NATS server, until the test ends.
func Start(t testing.TB, p *policy.Policy, options ...Option) *node.Node {
	t.Helper()
	const freePort = "127.0.0.1:0"
	s := settings.Defaults()
	s.Listen, s.AdminListen, s.NATSListen = freePort, freePort, freePort
	s.DataDir, s.Sync, s.Drain = t.TempDir(), time.Minute, time.Second
	cfg := node.Config{Settings: s, Policy: p, Log: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))}
	for _, option := range options {
		option(&cfg)
	}
	n, err := node.Start(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(n.Stop)
	return n
}

// Dial connects to NATS as a caller does.
func Dial(t testing.TB, url string, options ...nats.Option) *nats.Conn {
	t.Helper()
	nc, err := nats.Connect(url, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(nc.Close)
	return nc
}
