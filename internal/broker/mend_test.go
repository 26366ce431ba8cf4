package broker

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

func TestServersBefore211AreTooOld(t *testing.T) {
	for version, want := range map[string]bool{"1.4.1": true, "2.9.25": true, "2.10.27": true, "2.11.0-RC.1": false, "2.15.3": false, "3.0.0": false, "": false} {
		if tooOld(version) != want {
			t.Errorf("tooOld(%q) is not %v", version, want)
		}
	}
}

func TestStreamWithoutLifetimesGetsThem(t *testing.T) {
	server, err := StartServer(ServerConfig{Listen: "off", DataDir: t.TempDir(), SyncEvery: time.Minute}, quiet)
	if err != nil {
		t.Fatal(err)
	}
	defer server.Stop()
	conn, err := Connect(ConnConfig{Embedded: server}, quiet)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	for _, lifetimes := range []bool{false, true} {
		if _, err := conn.OpenStream(t.Context(), jetstream.StreamConfig{Name: "S", Subjects: []string{"s"}, AllowMsgTTL: lifetimes}, 1); err != nil {
			t.Fatal(err)
		}
		if _, err := conn.JS.Publish(t.Context(), "s", nil, TTL(time.Minute)); (err == nil) != lifetimes {
			t.Errorf("with lifetimes %v, a message that has one got %v", lifetimes, err)
		}
	}
}
