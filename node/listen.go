package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/node/settings"
)

// ports are nil where the process does not listen.
type ports struct{ api, admin net.Listener }

func (n *Node) listen() (p ports, err error) {
	s := n.cfg.Settings
	if s.AdminListen != settings.Off {
		if p.admin, err = n.open("SLUICE_ADMIN_LISTEN", s.AdminListen); err != nil {
			return p, err
		}
		n.AdminURL = "http://" + p.admin.Addr().String()
	}
	if !s.Has(settings.Ingress) {
		return p, nil
	}
	if p.api, err = n.open("SLUICE_LISTEN", s.Listen); err != nil {
		return p, err
	}
	if n.APIURL = "http://" + p.api.Addr().String(); s.TLSCert == "" {
		return p, nil
	}
	certificate, err := tls.LoadX509KeyPair(s.TLSCert, s.TLSKey)
	if err != nil {
		return p, fmt.Errorf("SLUICE_TLS_CERT and SLUICE_TLS_KEY must be a PEM certificate and its key: %w", err)
	}
	n.APIURL = "https://" + p.api.Addr().String()
	p.api = tls.NewListener(p.api, &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"http/1.1"}})
	return p, nil
}

func (n *Node) open(setting, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; choose another address", setting, err)
	}
	n.closers = append(n.closers, func() { _ = listener.Close() }) // its server may have closed it
	return listener, nil
}

func (n *Node) serveAdmin(listener net.Listener) error {
	if listener == nil {
		return nil
	}
	handler, err := admin.New(admin.Config{
		Conn: n.conn, Control: n.Control, Spend: n.spend, Token: n.cfg.Settings.AdminToken,
		Ready: n.ready, Metrics: n.metrics.Handler(), Log: n.cfg.Log,
	})
	if err != nil {
		return err
	}
	n.run(handler.Run)
	server := &http.Server{
		Handler: handler, ReadTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(n.cfg.Log.Handler(), slog.LevelWarn),
	}
	n.run(func(ctx context.Context) error {
		defer context.AfterFunc(ctx, func() { _ = server.Close() })()
		return server.Serve(listener)
	})
	return nil
}

func (n *Node) ready() error {
	switch {
	case n.draining.Load():
		return errors.New("shutting down")
	case !n.conn.NATS.IsConnected():
		return errors.New("not connected to NATS")
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if _, err := n.jobs.Size(ctx); err != nil {
		return errors.New("JetStream does not answer")
	}
	return nil
}
