package broker

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

var quiet = slog.New(slog.DiscardHandler)

func start(t *testing.T, dir string) (*Server, *Conn) {
	t.Helper()
	server, err := StartServer(ServerConfig{Listen: "127.0.0.1:0", DataDir: dir, SyncEvery: time.Minute}, quiet)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	conn, err := Connect(ConnConfig{Embedded: server}, quiet)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return server, conn
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestAStoreHasOneServer(t *testing.T) {
	dir := t.TempDir()
	start(t, dir)
	_, err := StartServer(ServerConfig{Listen: "off", DataDir: dir}, quiet)
	wantError(t, err, "another process is using")
}

func TestAUserWithAnEmptyPasswordIsRefused(t *testing.T) {
	file := filepath.Join(t.TempDir(), "nats.conf")
	if err := os.WriteFile(file, []byte(`accounts {A {users: [{user: sluice, password: ""}]}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	wantError(t, CheckConfig(file), `user "sluice" has no password`)
}

func TestOpenStreamRefusesWhatItCannotKeepItsPromisesOn(t *testing.T) {
	_, conn := start(t, t.TempDir())
	if _, err := conn.OpenStream(t.Context(), jetstream.StreamConfig{Name: "S"}, 2); err != nil {
		t.Fatal(err)
	}
	_, err := conn.OpenStream(t.Context(), jetstream.StreamConfig{Name: "S"}, 1)
	wantError(t, err, "upgrade Sluice")

	conn.Replicas = 3
	_, err = conn.OpenStream(t.Context(), jetstream.StreamConfig{Name: "S"}, 2)
	wantError(t, err, "was made with 1")
	_, err = conn.OpenStream(t.Context(), jetstream.StreamConfig{Name: "NEW"}, 2)
	wantError(t, err, "needs a NATS cluster")
}

// test/faults fills a real disk, where it may mount one.
func TestSuperviseReopensTheStoreOnItsPortAfterAFailedWrite(t *testing.T) {
	server, conn := start(t, t.TempDir())
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, err := conn.OpenStream(ctx, jetstream.StreamConfig{Name: "S"}, 1); err != nil {
		t.Fatal(err)
	}
	first := server.current.Load()
	first.log.Errorf("write error: %v", &fs.PathError{Op: "write", Err: diskFullErrors[0]})
	if !IsFull(conn.CheckDiskSpace()) {
		t.Error("there is space on a full disk")
	}

	supervised := make(chan struct{})
	go func() {
		defer close(supervised)
		server.Supervise(ctx, conn)
	}()
	err := Retry(ctx, func(ctx context.Context) error {
		if server.current.Load() == first {
			return errors.New("not reopened")
		}
		_, err := conn.JS.Stream(ctx, "S")
		return err
	})
	cancel()
	<-supervised
	if url := server.current.Load().nats.ClientURL(); err != nil || url != server.URL() {
		t.Errorf("the server moved from %s to %s, or lost its stream: %v", server.URL(), url, err)
	}
}
