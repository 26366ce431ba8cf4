package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/node"
	"github.com/sluice/sluice/node/settings"
	"github.com/sluice/sluice/pkg/policy"
	"github.com/sluice/sluice/pkg/simulator"
)

const (
	providerRPM     = 6000
	providerLatency = 200 * time.Millisecond
	freePort        = "127.0.0.1:0"
)

// The prices are examples, there to give the dashboard some money to show.
const policyFormat = `
providers:
  simulated: {url: %q, api: [chat, embeddings, responses, messages], rpm: %d}
models:
  simulated: &model {provider: simulated, max_output: 100, price: {input: 2, output: 8}}
  "*": *model
default_model: simulated
budget: {daily: 10}
allow_anonymous: %t
`

// provider is a simulated provider on a free port.
type provider struct {
	*simulator.Simulator

	url    string
	server *http.Server
}

func startProvider() (*provider, error) {
	listener, err := net.Listen("tcp", freePort)
	if err != nil {
		return nil, fmt.Errorf("start the simulated provider: %w", err)
	}
	sim := simulator.New(simulator.Config{RPM: providerRPM, Latency: providerLatency})
	p := &provider{sim, "http://" + listener.Addr().String() + "/v1", &http.Server{Handler: sim, ReadHeaderTimeout: time.Minute}}
	go func() { _ = p.server.Serve(listener) }() // until stop
	return p, nil
}

func (p *provider) stop() { _ = p.server.Close() }

func startSluice(ctx context.Context, o Options, providerURL, dataDir string) (*node.Node, error) {
	p, err := policy.Parse(fmt.Appendf(nil, policyFormat, providerURL, providerRPM, o.AllowAnonymous), policy.Options{})
	if err != nil {
		return nil, err
	}
	s := settings.Defaults()
	s.Listen, s.AdminListen, s.NATSListen = address(o.Listen, s.Listen), address(o.AdminListen, s.AdminListen), address(o.NATSListen, s.NATSListen)
	s.AdminToken, s.DataDir, s.Drain = o.AdminToken, dataDir, time.Second
	if s.NATSListen != settings.Off && !broker.IsLoopback(s.NATSListen) {
		return nil, errors.New("SLUICE_NATS_LISTEN: the demo's NATS server has no accounts: listen on 127.0.0.1, or write off")
	}
	if err := s.CheckExposure(p, true); err != nil {
		return nil, err
	}
	log := slog.New(slog.NewTextHandler(o.Errors, &slog.HandlerOptions{Level: slog.LevelError}))
	return node.Start(ctx, node.Config{Settings: s, Policy: p, Log: log})
}

// address is the one asked for, or else the usual one, or a free port if that is taken.
func address(asked, usual string) string {
	if asked != "" {
		return strings.ToLower(asked)
	}
	listener, err := net.Listen("tcp", usual)
	if err != nil {
		return freePort
	}
	_ = listener.Close()
	return usual
}

// reachable turns the URL of a listener on every interface into one that can be called.
func reachable(url string) string {
	return strings.NewReplacer("//[::]:", "//127.0.0.1:", "//0.0.0.0:", "//127.0.0.1:").Replace(url)
}
