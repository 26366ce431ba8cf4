// Package broker starts the embedded NATS server, and connects to it or to an outside one.
// It also holds what every user of JetStream needs: retries, opening a stream and following one.
package broker

import (
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/bus"
)

// Conn is a process's connection to NATS. It reconnects for ever.
type Conn struct {
	NATS *nats.Conn
	JS   jetstream.JetStream
	// BulkJS is for bodies. It has a connection of its own, so that no heartbeat, grant or lease waits behind them.
	BulkJS jetstream.JetStream
	// Bus carries the messages between roles.
	Bus *bus.Bus
	// Replicas is the number of copies that each stream and bucket is made with.
	Replicas int
	Clock    Clock

	embedded     *Server // nil unless it is in this process
	lowDiskHeard atomic.Pointer[time.Time]
}

// ConnConfig says how to reach NATS.
type ConnConfig struct {
	Embedded *Server // if set, the connection stays inside the process
	URL      string
	Creds    string
	CA       string
	Replicas int
}

// Connect dials NATS once, and fails if it cannot be reached.
func Connect(cfg ConnConfig, log *slog.Logger) (*Conn, error) {
	opts := []nats.Option{
		nats.Name("sluice"),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(200 * time.Millisecond),
		nats.ReconnectJitter(50*time.Millisecond, 100*time.Millisecond),
		// A frozen server keeps its sockets open: only pings find it out.
		nats.PingInterval(time.Second),
		nats.MaxPingsOutstanding(2),
		nats.Timeout(time.Second),
		nats.FlusherTimeout(5 * time.Second),
		// A grant or a lease renewal that waited out an outage must not be sent after it.
		nats.ReconnectBufSize(-1),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("lost NATS; reconnecting", "error", err) }),
		nats.ReconnectHandler(func(nc *nats.Conn) { log.Info("reconnected to NATS", "server", nc.ConnectedAddr()) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Error("NATS error", "error", err) }),
	}
	if s := cfg.Embedded; s != nil {
		// The server shares this process's stalls, so missed pings would prove nothing.
		opts = append(opts, nats.InProcessServer(s), nats.PingInterval(time.Minute),
			nats.Timeout(time.Minute), nats.FlusherTimeout(time.Minute))
		if s.user != nil {
			opts = append(opts, nats.UserInfo(s.user.Username, s.user.Password))
		}
	}
	if cfg.Creds != "" {
		opts = append(opts, nats.UserCredentials(cfg.Creds))
	}
	if cfg.CA != "" {
		opts = append(opts, nats.RootCAs(cfg.CA))
	}
	js, err := dial(cfg.URL, opts)
	if err != nil {
		return nil, err
	}
	nc := js.Conn()
	// It goes to the same servers, so the first connection's news of them is enough.
	bulk, err := dial(cfg.URL, append(opts, nats.Name("sluice-bulk"), nats.DisconnectErrHandler(nil), nats.ReconnectHandler(nil)))
	if err != nil {
		nc.Close()
		return nil, err
	}
	c := &Conn{NATS: nc, JS: js, BulkJS: bulk, Bus: bus.New(nc), Replicas: max(1, cfg.Replicas), embedded: cfg.Embedded}
	c.Bus.SendBulkOver(bulk.Conn())
	if _, err := nc.Subscribe(lowDiskSubject, c.hearLowDisk); err != nil {
		c.Close()
		return nil, fmt.Errorf("subscribe: %w", err)
	}
	return c, nil
}

func dial(url string, opts []nats.Option) (jetstream.JetStream, error) {
	nc, err := nats.Connect(url, opts...)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	js, err := jetstream.New(nc)
	if err != nil {
		nc.Close()
		return nil, fmt.Errorf("open JetStream: %w", err)
	}
	return js, nil
}

// Close sends what is buffered, and hangs up.
func (c *Conn) Close() {
	for _, nc := range []*nats.Conn{c.BulkJS.Conn(), c.NATS} {
		_ = nc.FlushTimeout(time.Second) // nothing is left to do about a failure
		nc.Close()
	}
}
