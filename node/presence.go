package node

import (
	"context"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/version"
)

const presenceEvery = 500 * time.Millisecond

// announce tells the other processes that this one is alive, and at the end that it is not.
func (n *Node) announce(ctx context.Context) error {
	host, _ := os.Hostname() // only for people to read
	presence := status.Process{ID: n.id, Host: host, PID: os.Getpid(), Version: version.String(), Roles: n.cfg.Settings.Roles}
	for {
		state := n.Control.State()
		presence.Uptime, presence.Draining = time.Since(n.born), n.draining.Load()
		presence.Policy, presence.PolicyError = state.Policy.Digest, state.FileError
		if in := n.ingress.Load(); in != nil {
			presence.Traffic = in.Traffic()
		}
		_ = bus.ProcessStatuses.Publish(n.conn.Bus, presence) // there is another soon, or silence says the same
		setFlag(n.metrics.PolicyValid, state.FileError == "")
		setFlag(n.metrics.NATSConnected, n.conn.NATS.IsConnected())
		if presence.Gone {
			return nil
		}
		presence.Gone = !broker.Sleep(ctx, presenceEvery)
	}
}

func setFlag(gauge prometheus.Gauge, on bool) {
	if on {
		gauge.Set(1)
	} else {
		gauge.Set(0)
	}
}
