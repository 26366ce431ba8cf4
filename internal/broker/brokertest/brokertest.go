// Package brokertest gives a test a real NATS server of its own.
package brokertest

import (
	"log/slog"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/broker"
)

// Start runs a server on a free loopback port until the test ends.
func Start(t testing.TB) *broker.Server {
	t.Helper()
	cfg := broker.ServerConfig{Listen: "127.0.0.1:0", DataDir: t.TempDir(), SyncEvery: time.Minute}
	server, err := broker.StartServer(cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return server
}

// Connect dials a server over its socket, and hangs up when the test ends.
func Connect(t testing.TB, server *broker.Server) *broker.Conn {
	t.Helper()
	conn, err := broker.Connect(broker.ConnConfig{URL: server.URL()}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}
