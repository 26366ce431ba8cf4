package node

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"time"

	"github.com/sluice/sluice/internal/backup"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/node/settings"
)

// Serve runs a process until ctx ends. When a restore replaces the store, it stops its Node and starts another,
// so nothing is remembered of the old store. Only the embedded server lasts, since the restore goes through it.
func Serve(ctx context.Context, cfg Config) error {
	cfg.lasting = new(embedded)
	defer cfg.lasting.stop()
	for {
		n, err := Start(ctx, cfg)
		if err != nil {
			return err
		}
		if cfg.Ready != nil {
			cfg.Ready()
		}
		if err := n.Wait(ctx); !errors.Is(err, backup.ErrRestoring) || ctx.Err() != nil {
			return err
		}
		cfg.Log.Info("a restore is replacing the store; serving again once it has")
		cfg.Settings.Listen = addressOf(n.APIURL, cfg.Settings.Listen)
		cfg.Settings.AdminListen = addressOf(n.AdminURL, cfg.Settings.AdminListen)
		if p, err := cfg.Settings.LoadPolicy(); err == nil { // the file may have changed; if it is bad, the next Node reports that
			cfg.Policy = p
		}
	}
}

// addressOf returns the address that a Node listened on, which differs from the setting if that asked for any free port.
func addressOf(listened, setting string) string {
	if u, err := url.Parse(listened); err == nil && u.Host != "" {
		return u.Host
	}
	return setting
}

// embedded is a NATS server that starts when it is first needed.
type embedded struct{ server *broker.Server }

func (e *embedded) start(s settings.Settings, maxClients int, log *slog.Logger) (_ *broker.Server, err error) {
	if e.server == nil {
		cfg := s.ServerConfig()
		cfg.MaxClients = maxClients
		e.server, err = broker.StartServer(cfg, log)
	}
	return e.server, err
}

func (e *embedded) stop() {
	if e.server != nil {
		e.server.Stop()
	}
}

// awaitStore returns once no restore stands in the way, and has the Node stop for the next.
func (n *Node) awaitStore(ctx context.Context, slowWarning *time.Timer) error {
	use, err := backup.BeginUse(ctx, n.conn, func() {
		slowWarning.Stop()
		n.cfg.Log.Info("waiting for a restore to end")
	})
	if err == nil {
		n.run(use.Watch)
	}
	return err
}
