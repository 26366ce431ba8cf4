// Package node puts one Sluice process together: NATS, the stores, the roles and the admin port.
package node

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/dispatcher"
	"github.com/sluice/sluice/ingress"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/version"
	"github.com/sluice/sluice/node/settings"
	"github.com/sluice/sluice/pkg/policy"
	"github.com/sluice/sluice/worker"
)

const (
	// connectPatience covers a NATS server that is starting beside us, and openPatience a cluster that is still forming.
	connectPatience = 5 * time.Second
	openPatience    = 2 * time.Minute
	flushPatience   = 3 * time.Second
)

// Config is what a process is given.
type Config struct {
	Settings settings.Settings
	Policy   *policy.Policy
	// Reload makes the process read its policy file again. It may be nil.
	Reload <-chan os.Signal
	Log    *slog.Logger
	// NATSOnly sends even the messages between this process's own roles through NATS. It is for tests.
	NATSOnly bool
}

// Node is a running process.
type Node struct {
	// The addresses that it listens on, as URLs. Each is empty if it does not.
	APIURL, AdminURL, NATSURL string
	Control                   *control.Control

	cfg     Config
	id      string
	born    time.Time
	metrics *metrics.Metrics
	conn    *broker.Conn
	jobs    *store.Jobs
	spend   *spend.Writer

	ingress        atomic.Pointer[ingress.Ingress]
	worker         *worker.Worker
	stopDispatcher func()

	draining atomic.Bool
	failed   chan error
	closers  []func() // run last to first
	stop     sync.Once
}

// Start returns once the process serves.
func Start(ctx context.Context, cfg Config) (_ *Node, err error) {
	n := &Node{cfg: cfg, id: rand.Text()[:12], born: time.Now(), metrics: metrics.New(), failed: make(chan error, 1)}
	defer func() {
		if err != nil {
			n.Stop()
		}
	}()
	// Ports come first, since a taken one is the quickest failure to find.
	ports, err := n.listen()
	if err != nil {
		return nil, err
	}
	if err := n.connect(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, openPatience)
	defer cancel()
	slow := time.AfterFunc(3*time.Second, func() { cfg.Log.Warn("waiting for JetStream: is it enabled, and has the cluster a quorum?") })
	defer slow.Stop()
	if err := n.openStores(ctx); err != nil {
		return nil, err
	}
	if err := n.startRoles(ctx, ports); err != nil {
		return nil, err
	}
	if err := n.serveAdmin(ports.admin); err != nil {
		return nil, err
	}
	cfg.Log.Info("sluice is ready", "version", version.String(), "id", n.id, "roles", cfg.Settings.Roles,
		"api", n.APIURL, "admin", n.AdminURL, "nats", n.NATSURL)
	return n, nil
}

func (n *Node) connect(ctx context.Context) error {
	s := n.cfg.Settings
	target := broker.ConnConfig{URL: s.NATSURL, Creds: s.NATSCreds, CA: s.NATSCA, Replicas: s.Replicas}
	if s.NATSURL == "" {
		server, err := broker.StartServer(broker.ServerConfig{
			Listen: s.NATSListen, ConfigFile: s.NATSConfig, DataDir: s.DataDir, SyncEvery: s.Sync,
		}, n.cfg.Log)
		if err != nil {
			return err
		}
		n.closers = append(n.closers, server.Stop)
		target.Embedded, n.NATSURL = server, server.URL()
	}
	ctx, cancel := context.WithTimeout(ctx, connectPatience)
	defer cancel()
	err := broker.Retry(ctx, func(context.Context) (err error) {
		n.conn, err = broker.Connect(target, n.cfg.Log)
		return err
	})
	if err != nil {
		return errors.Join(err, errors.New("check SLUICE_NATS_URL, SLUICE_NATS_CREDS and SLUICE_NATS_CA; "+
			"a SLUICE_NATS_CONFIG with accounts needs a user named sluice"))
	}
	n.closers = append(n.closers, n.conn.Close)
	if n.cfg.NATSOnly {
		n.conn.Bus = bus.NewNATSOnly(n.conn.NATS)
	}
	if target.Embedded != nil {
		n.run(func(ctx context.Context) error {
			target.Embedded.Supervise(ctx, n.conn)
			return nil
		})
	}
	return nil
}

func (n *Node) openStores(ctx context.Context) (err error) {
	s, log := n.cfg.Settings, n.cfg.Log
	if n.jobs, err = store.Open(ctx, n.conn, n.metrics, log); err != nil {
		return err
	}
	if n.spend, err = spend.Open(ctx, n.conn, log); err != nil {
		return err
	}
	n.closers = append(n.closers, func() {
		ctx, cancel := context.WithTimeout(context.Background(), flushPatience)
		defer cancel()
		if err := n.spend.Close(ctx); err != nil {
			log.Error("some spend was not stored", "error", err)
		}
	})
	if n.Control, err = control.Open(ctx, n.conn, n.cfg.Policy, log); err != nil {
		return err
	}
	n.run(n.Control.Run)
	if s.Policy != "" {
		n.run(func(ctx context.Context) error {
			n.Control.WatchFile(ctx, s.Policy, n.reloadPolicy, n.cfg.Reload)
			return nil
		})
	}
	state := n.Control.State()
	return s.CheckExposure(state.Policy, state.Keyless)
}

func (n *Node) reloadPolicy() (*policy.Policy, error) {
	p, err := n.cfg.Settings.LoadPolicy()
	if err != nil {
		return nil, err
	}
	return p, n.cfg.Settings.CheckExposure(p, n.Control.State().Keyless && len(p.Keys) == 0)
}

func (n *Node) startRoles(ctx context.Context, ports ports) (err error) {
	s, log := n.cfg.Settings, n.cfg.Log
	if s.Has(settings.Dispatcher) { // first, so that it hears the other roles' first words
		d, err := dispatcher.New(ctx, dispatcher.Config{
			ID: n.id, Conn: n.conn,
			Jobs: n.jobs, Spend: n.spend, Control: n.Control, Metrics: n.metrics, Log: log,
		})
		if err != nil {
			return err
		}
		n.stopDispatcher = n.run(d.Run)
	}
	n.run(n.announce)
	if s.Has(settings.Worker) {
		n.worker, err = worker.Start(worker.Config{
			ID: n.id, Slots: s.WorkerSlots, Conn: n.conn,
			Jobs: n.jobs, Spend: n.spend, Control: n.Control, Metrics: n.metrics, Log: log,
		})
		if err != nil {
			return err
		}
	}
	if s.Has(settings.Ingress) {
		in, err := ingress.Start(ctx, ingress.Config{
			ID: n.id, Listener: ports.api, Conn: n.conn,
			Jobs: n.jobs, Control: n.Control, Metrics: n.metrics, Log: log,
		})
		if err != nil {
			return err
		}
		n.ingress.Store(in)
	}
	return nil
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
