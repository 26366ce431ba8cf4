package node

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/openfiles"
)

// serveAdmin keeps an overview even with no port to serve it on, if there is a dispatcher: its alerts about floods rest on that.
func (n *Node) serveAdmin(listener net.Listener) error {
	if listener == nil && n.dispatcher == nil {
		return nil
	}
	tokenFile := n.cfg.Settings.AdminTokenFile
	if listener == nil {
		tokenFile = "" // it need not exist
	}
	handler, err := admin.New(admin.Config{
		Conn: n.conn, Control: n.Control, Spend: n.spend, Inventory: n.inventory, Token: n.cfg.Settings.AdminToken, TokenFile: tokenFile,
		Jobs: n.jobs, Batches: n.batches, Requests: n.requests,
		Alive: n.conn.CheckOwnStore, Ready: n.ready, Metrics: n.metrics.Handler(), Log: n.cfg.Log, Backups: n.backups(),
	})
	if err != nil {
		return err
	}
	n.run(handler.Run)
	if n.dispatcher != nil {
		n.run(func(ctx context.Context) error {
			n.dispatcher.AlertOnFloods(ctx, handler.Floods)
			return nil
		})
	}
	if listener == nil {
		return nil
	}
	server := &http.Server{
		Handler: handler, ReadTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(n.cfg.Log.Handler(), slog.LevelWarn),
	}
	openfiles.TakeTurns(server)
	n.run(func(ctx context.Context) error {
		defer context.AfterFunc(ctx, func() { _ = server.Close() })()
		return server.Serve(listener)
	})
	return nil
}

// backups is nil without Serve, since nothing would start the Node again after a restore.
func (n *Node) backups() *admin.Backups {
	if n.cfg.lasting == nil {
		return nil
	}
	connect := func() (*broker.Conn, error) { return broker.Connect(n.target, n.cfg.Log) }
	return &admin.Backups{Connect: connect, UploadDir: n.cfg.Settings.DataDir}
}

func (n *Node) ready() error {
	switch err := n.conn.CheckDiskSpace(); {
	case n.draining.Load():
		return errors.New("shutting down")
	case err != nil:
		return err
	case !n.conn.NATS.IsConnected():
		return errors.New("not connected to NATS")
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if _, err := n.jobs.Size(ctx); err != nil {
		return errors.New("JetStream does not answer")
	}
	if in := n.ingress.Load(); in != nil {
		return in.CheckStore(ctx)
	}
	return nil
}
