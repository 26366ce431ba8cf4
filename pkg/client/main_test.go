package client_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/sluice/sluice/node"
	"github.com/sluice/sluice/node/settings"
	"github.com/sluice/sluice/pkg/policy"
	"github.com/sluice/sluice/pkg/simulator"
)

// TestMain serves the examples, which have no testing.T, at NATS_URL.
func TestMain(m *testing.M) {
	code, err := runWithGateway(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func runWithGateway(m *testing.M) (int, error) {
	provider := httptest.NewServer(simulator.New(simulator.Config{Text: "Hello from the simulator."}))
	defer provider.Close()
	yaml := fmt.Appendf(nil, "providers: {sim: {url: '%s/v1', api: [chat, responses]}}\nmodels: {gpt-4.1: {provider: sim}}", provider.URL)
	p, err := policy.Parse(yaml, policy.Options{})
	if err != nil {
		return 0, err
	}
	s := settings.Defaults()
	s.Listen, s.AdminListen, s.NATSListen = "127.0.0.1:0", "127.0.0.1:0", "127.0.0.1:0"
	s.DataDir, err = os.MkdirTemp("", "sluice-examples")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(s.DataDir)
	n, err := node.Start(context.Background(), node.Config{Settings: s, Policy: p, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return 0, err
	}
	defer n.Stop()
	if err := os.Setenv("NATS_URL", n.NATSURL); err != nil {
		return 0, err
	}
	return m.Run(), nil
}
