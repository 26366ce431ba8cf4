// Package node puts one Sluice process together: NATS, the stores, the roles and the admin port.
package node

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/dispatcher"
	"github.com/sluice/sluice/ingress"
	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/inventory"
	"github.com/sluice/sluice/internal/issued"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/openfiles"
	"github.com/sluice/sluice/internal/requestlog"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/tracing"
	"github.com/sluice/sluice/node/settings"
	"github.com/sluice/sluice/pkg/policy"
	"github.com/sluice/sluice/worker"
)

// Config is what a process is given.
type Config struct {
	Settings settings.Settings
	Policy   *policy.Policy
	// Reload makes the process read its policy file again. It may be nil.
	Reload <-chan os.Signal
	// Ready is called by Serve whenever the process has begun to serve. It may be nil.
	Ready func()
	Log   *slog.Logger
	// NATSOnly sends even the messages between this process's own roles through NATS. It is for tests.
	NATSOnly bool

	lasting *embedded // set by Serve, whose server outlasts each Node
}

// Node is a running process.
type Node struct {
	// The addresses that it listens on, as URLs. Each is empty if it does not.
	APIURL, AdminURL, NATSURL string
	Control                   *control.Control

	cfg       Config
	id        string
	host      string
	started   time.Time
	files     openfiles.Shares
	metrics   *metrics.Metrics
	target    broker.ConnConfig
	conn      *broker.Conn
	jobs      *store.Jobs
	batches   *batch.Store
	spend     *spend.Writer
	issued    *issued.Records
	inventory *inventory.Inventory
	requests  *requestlog.Log
	tracer    *tracing.Tracer

	ingress        atomic.Pointer[ingress.Ingress]
	dispatcher     *dispatcher.Dispatcher
	worker         *worker.Worker
	stopDispatcher func()

	reportedPolicy atomic.Pointer[policy.Policy] // as of the last status
	draining       atomic.Bool
	failed         chan error
	closers        []func() // run last to first
	stop           sync.Once
}

// run keeps a loop going until Stop, or until the function that it returns is called. Its failure ends Wait.
func (n *Node) run(loop func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := loop(ctx); err != nil && ctx.Err() == nil {
			select {
			case n.failed <- err:
			default:
			}
		}
	}()
	stop = func() {
		cancel()
		<-done
	}
	n.closers = append(n.closers, stop)
	return stop
}

// Wait serves until ctx ends or a part fails for good, and then stops the process.
func (n *Node) Wait(ctx context.Context) (err error) {
	select {
	case <-ctx.Done():
	case err = <-n.failed:
	}
	n.cfg.Log.Info("draining", "for_at_most", n.cfg.Settings.Drain)
	n.Stop()
	return err
}

// Stop drains the roles and closes everything. It is safe to call twice.
func (n *Node) Stop() {
	n.stop.Do(func() {
		n.draining.Store(true)
		ctx, cancel := context.WithTimeout(context.Background(), n.cfg.Settings.Drain)
		defer cancel()
		// Ingress goes first, as its waiting callers may need this process's other roles.
		// But the worker takes its last grant by half time, to leave its calls the rest.
		lastGrants, stopTaking := context.WithTimeout(ctx, n.cfg.Settings.Drain/2)
		var working sync.WaitGroup
		if n.worker != nil {
			working.Go(func() {
				<-lastGrants.Done()
				n.worker.Drain(ctx)
			})
		}
		if in := n.ingress.Load(); in != nil {
			in.Drain(ctx)
		}
		stopTaking()
		if n.stopDispatcher != nil {
			n.stopDispatcher()
		}
		working.Wait()
		for _, closer := range slices.Backward(n.closers) {
			closer()
		}
	})
}
