package node

import (
	"crypto/tls"
	"fmt"
	"net"

	"github.com/sluice/sluice/node/settings"
)

// ports are nil where the process does not listen.
type ports struct{ api, admin net.Listener }

func (n *Node) listen() (p ports, err error) {
	s := n.cfg.Settings
	if s.AdminListen != settings.Off {
		p.admin, err = n.open("SLUICE_ADMIN_LISTEN", s.AdminListen)
		if err != nil {
			return p, err
		}
		n.AdminURL = "http://" + p.admin.Addr().String()
	}
	if !s.Has(settings.Ingress) {
		return p, nil
	}
	p.api, err = n.open("SLUICE_LISTEN", s.Listen)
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

func (n *Node) open(setting, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; choose another address", setting, err)
	}
	n.closers = append(n.closers, func() { _ = listener.Close() }) // its server may have closed it
	return listener, nil
}
