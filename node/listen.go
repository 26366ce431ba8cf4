package node

import (
	"crypto/tls"
	"fmt"
	"net"

	"github.com/sluice/sluice/internal/openfiles"
	"github.com/sluice/sluice/node/settings"
)

// ports are nil where the process does not listen.
type ports struct{ api, admin net.Listener }

// shareFiles divides the limit on open files among the process's kinds of connection.
func shareFiles(cfg Config) openfiles.Shares {
	s, limit := cfg.Settings, openfiles.Limit()
	wanted := openfiles.Wanted{Callers: s.Has(settings.Ingress), NATSClients: s.NATSURL == ""}
	if s.Has(settings.Worker) {
		wanted.Slots = s.WorkerSlots
	}
	shares := openfiles.Divide(limit, wanted)
	if shares.Slots < wanted.Slots || wanted.Callers && shares.Callers < 1000 {
		cfg.Log.Warn("the limit on open files is low, so callers and jobs may have to wait; raise it (ulimit -n, LimitNOFILE)",
			"limit", limit, "callers", shares.Callers, "worker_slots", shares.Slots, "nats_clients", shares.NATSClients)
	}
	return shares
}

func (n *Node) listen() (p ports, err error) {
	s := n.cfg.Settings
	if s.AdminListen != settings.Off {
		p.admin, err = n.open("SLUICE_ADMIN_LISTEN", s.AdminListen, n.files.Admin)
		if err != nil {
			return p, err
		}
		n.AdminURL = "http://" + p.admin.Addr().String()
	}
	if !s.Has(settings.Ingress) {
		return p, nil
	}
	p.api, err = n.open("SLUICE_LISTEN", s.Listen, n.files.Callers)
	if err != nil {
		return p, err
	}
	n.APIURL = "http://" + p.api.Addr().String()
	if s.TLSCert == "" {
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

func (n *Node) open(setting, address string, maxConns int) (net.Listener, error) {
	listener, err := openfiles.Listen(address, maxConns)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; choose another address", setting, err)
	}
	n.closers = append(n.closers, func() { _ = listener.Close() }) // its server may have closed it
	return listener, nil
}
