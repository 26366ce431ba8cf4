package admin_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/broker/brokertest"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/inventory"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/requestlog"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/pkg/policy"
)

const testPolicy = `
providers:
  main: {url: "http://127.0.0.1:1/v1", rpm: 6000}
models:
  big: {provider: main, price: 8, max_output: 100}
  small: {provider: main, price: 1, max_output: 100}
keys:
  - {name: shop, key: the-secret-of-the-shop, names_users: true, daily_budget: 20}
budget: {daily: 50}
`

// fixture is an admin port on a real NATS server, with no roles running.
type fixture struct {
	admin.Config

	handler http.Handler
	url     string
	client  *admin.Client
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, token string) fixture {
	t.Helper()
	conn, log := brokertest.Connect(t, brokertest.Start(t)), slog.New(slog.DiscardHandler)
	cfg := admin.Config{
		Alive:   func() error { return nil },
		Conn:    conn,
		Control: must(control.Open(t.Context(), conn, must(policy.Parse([]byte(testPolicy), policy.Options{})), log)),
		Spend:   must(spend.Open(t.Context(), conn, log)),
		Token:   token, Ready: func() error { return nil }, Metrics: metrics.New().Handler(), Log: log,
	}
	cfg.Batches = must(batch.Open(t.Context(), conn, log))
	cfg.Jobs = must(store.Open(t.Context(), conn, metrics.New(), log))
	cfg.Requests = requestlog.New(conn, func() *policy.Policy { return cfg.Control.State().Policy }, metrics.New(), log)
	cfg.Inventory = must(inventory.Open(t.Context(), conn, cfg.Jobs, cfg.Batches, cfg.Spend, log))
	server := must(admin.New(cfg))
	var running sync.WaitGroup
	running.Go(func() { _ = cfg.Batches.Follow(t.Context()) })
	running.Go(func() {
		if err := server.Run(t.Context()); err != nil && t.Context().Err() == nil {
			t.Error(err)
		}
	})
	port := httptest.NewServer(server)
	t.Cleanup(func() {
		port.Close()
		running.Wait()
		if err := cfg.Spend.Close(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return fixture{cfg, server, port.URL, must(admin.NewClient(port.URL, token))}
}

// repeat calls announce ten times a second until the test ends.
func repeat(t *testing.T, announce func()) {
	var running sync.WaitGroup
	running.Go(func() {
		for broker.Sleep(t.Context(), 100*time.Millisecond) {
			announce()
		}
	})
	t.Cleanup(running.Wait)
}

// do sends a request with the fixture's token.
func (f fixture) do(t *testing.T, method, path, body string) (status int, answer string) {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), method, f.url+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+f.Token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}
