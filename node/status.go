package node

import (
	"context"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/version"
)

const statusInterval = 500 * time.Millisecond

// publishStatus tells the other processes that this one is alive, and at the end that it is gone.
func (n *Node) publishStatus(ctx context.Context) error {
	bus.ProcessStatuses.PublishEvery(ctx, n.conn.Bus, statusInterval, n.takeStatus)
	last := n.takeStatus()
	last.Gone = true
	_ = bus.ProcessStatuses.Publish(n.conn.Bus, last) // if it is lost, silence says the same
	return nil
}

// takeStatus returns the process's status, shows it in the gauges, and starts the count of traffic anew.
func (n *Node) takeStatus() status.Process {
	state := n.Control.State()
	current := status.Process{
		ID: n.id, Host: n.host, PID: os.Getpid(), Version: version.String(), Roles: n.cfg.Settings.Roles,
		Uptime: time.Since(n.started), Draining: n.draining.Load(), Policy: state.Policy.Digest, PolicyError: state.FileError,
	}
	before := n.reportedPolicy.Swap(state.Policy)
	current.NewPolicy = before != nil && before != state.Policy
	if in := n.ingress.Load(); in != nil {
		current.Traffic = in.Traffic()
	}
	setFlag(n.metrics.PolicyValid, state.FileError == "")
	setFlag(n.metrics.NATSConnected, n.conn.NATS.IsConnected())
	n.metrics.StoreLosses.Set(float64(len(n.inventory.Losses())))
	return current
}

func setFlag(gauge prometheus.Gauge, on bool) {
	if on {
		gauge.Set(1)
	} else {
		gauge.Set(0)
	}
}
