package node

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"time"

	"github.com/sluice/sluice/dispatcher"
	"github.com/sluice/sluice/ingress"
	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/inventory"
	"github.com/sluice/sluice/internal/issued"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/requestlog"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/version"
	"github.com/sluice/sluice/node/settings"
	"github.com/sluice/sluice/pkg/policy"
	"github.com/sluice/sluice/worker"
)

const (
	// connectTimeout covers a NATS server that is starting beside us, and openTimeout a cluster that is still forming.
	connectTimeout = 5 * time.Second
	openTimeout    = 2 * time.Minute
	flushTimeout   = 3 * time.Second
)

// Start returns once the process serves.
func Start(ctx context.Context, cfg Config) (_ *Node, err error) {
	host, _ := os.Hostname() // only for people to read
	n := &Node{cfg: cfg, id: rand.Text()[:12], host: host, started: time.Now(), metrics: metrics.New(), failed: make(chan error, 1)}
	defer func() {
		if err != nil {
			n.Stop()
		}
	}()
	n.files = shareFiles(cfg)
	// Ports come first, since a taken one is the quickest failure to find.
	ports, err := n.listen()
	if err != nil {
		return nil, err
	}
	n.startTracing(ctx)
	if err := n.connect(ctx); err != nil {
		return nil, err
	}
	slow := time.AfterFunc(3*time.Second, func() { cfg.Log.Warn("waiting for JetStream: is it enabled, and has the cluster a quorum?") })
	defer slow.Stop()
	if err := n.awaitStore(ctx, slow); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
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
	target := s.ConnConfig()
	if s.NATSURL == "" {
		own := n.cfg.lasting
		if own == nil {
			own = new(embedded)
			n.closers = append(n.closers, own.stop)
		}
		server, err := own.start(s, n.files.NATSClients, n.cfg.Log)
		if err != nil {
			return err
		}
		target.Embedded, n.NATSURL = server, server.URL()
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	err := broker.Retry(ctx, func(context.Context) (err error) {
		n.conn, err = broker.Connect(target, n.cfg.Log)
		return err
	})
	if err != nil {
		return errors.Join(err, errors.New("check SLUICE_NATS_URL, SLUICE_NATS_CREDS and SLUICE_NATS_CA; "+
			"a SLUICE_NATS_CONFIG with accounts needs a user named sluice"))
	}
	n.target, n.closers = target, append(n.closers, n.conn.Close)
	if n.cfg.NATSOnly {
		n.conn.Bus = bus.NewNATSOnly(n.conn.NATS)
	}
	if target.Embedded != nil {
		n.run(func(ctx context.Context) error {
			target.Embedded.Supervise(ctx, n.conn)
			return nil
		})
	}
	return n.conn.CheckVersion()
}

func (n *Node) openStores(ctx context.Context) (err error) {
	s, log := n.cfg.Settings, n.cfg.Log
	n.jobs, err = store.Open(ctx, n.conn, n.metrics, log)
	if err != nil {
		return err
	}
	n.batches, err = batch.Open(ctx, n.conn, log)
	if err != nil {
		return err
	}
	n.run(n.batches.Follow)
	n.spend, err = spend.Open(ctx, n.conn, log)
	if err != nil {
		return err
	}
	n.closers = append(n.closers, func() {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		if err := n.spend.Close(ctx); err != nil {
			log.Error("some spend was not stored", "error", err)
		}
	})
	n.issued, err = issued.Open(ctx, n.conn)
	if err != nil {
		return err
	}
	n.Control, err = control.Open(ctx, n.conn, n.cfg.Policy, log)
	if err != nil {
		return err
	}
	n.run(n.Control.Run)
	n.requests = requestlog.New(n.conn, func() *policy.Policy { return n.Control.State().Policy }, n.metrics, log)
	n.jobs.ReportEndings(n.requests, n.tracer)
	n.run(n.requests.Run)
	n.jobs.UseKeys(func(name string) *policy.Key { return n.Control.State().Policy.Keys[name] })
	n.inventory, err = inventory.Open(ctx, n.conn, n.jobs, n.batches, n.spend, log)
	if err != nil {
		return err
	}
	n.run(n.inventory.Run)
	if s.Policy != "" {
		n.run(func(ctx context.Context) error {
			n.Control.WatchFile(ctx, s.Policy, n.reloadPolicy, n.cfg.Reload)
			return nil
		})
	}
	if err := n.guardKeys(); err != nil {
		return err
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
	if s.Has(settings.Dispatcher) { // first, so that it hears the other roles' first reports
		d, err := dispatcher.New(ctx, dispatcher.Config{
			ID: n.id, Conn: n.conn,
			Jobs: n.jobs, Spend: n.spend, Inventory: n.inventory, Requests: n.requests, Tracer: n.tracer, Control: n.Control, Metrics: n.metrics, Log: log,
		})
		if err != nil {
			return err
		}
		n.dispatcher, n.stopDispatcher = d, n.run(d.Run)
	}
	n.run(n.publishStatus)
	if s.Has(settings.Worker) {
		n.worker, err = worker.Start(worker.Config{
			ID: n.id, Slots: n.files.Slots, Conn: n.conn,
			Jobs: n.jobs, Spend: n.spend, Issued: n.issued, Requests: n.requests, Tracer: n.tracer, Control: n.Control, Metrics: n.metrics, Log: log,
		})
		if err != nil {
			return err
		}
	}
	if s.Has(settings.Ingress) {
		in, err := ingress.Start(ctx, ingress.Config{
			ID: n.id, Listener: ports.api, Conn: n.conn, Batches: n.batches,
			Jobs: n.jobs, Spend: n.spend, Issued: n.issued, Requests: n.requests, Tracer: n.tracer, Control: n.Control, Metrics: n.metrics, Log: log,
		})
		if err != nil {
			return err
		}
		n.ingress.Store(in)
	}
	n.run(func(ctx context.Context) error { // last, as each role opens its own streams
		n.conn.ExpireOldMessages(ctx, log)
		return nil
	})
	return nil
}
