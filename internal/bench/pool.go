package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/url"
	"sync"
	"time"
)

// idleTimeout is below any server's keep-alive time, so that no call is sent into a closing connection.
const idleTimeout = time.Second

// pool keeps HTTP/1.1 connections. It stands in for http.Transport, whose two goroutines
// for each connection would take processor time from what is being measured.
type pool struct {
	address string
	dialer  interface {
		DialContext(ctx context.Context, network, address string) (net.Conn, error)
	}

	mu   sync.Mutex
	idle []*conn // the last one used is on top
}

// conn is a connection with the buffers that its calls share.
type conn struct {
	net.Conn

	source    io.LimitedReader // limited while it gives headers
	reader    *bufio.Reader
	start     []byte
	answer    bytes.Buffer
	idleSince time.Time
	unwatch   func() bool
}

func newPool(endpoint *url.URL) *pool {
	if endpoint.Scheme == "https" {
		return &pool{address: net.JoinHostPort(endpoint.Hostname(), cmp.Or(endpoint.Port(), "443")), dialer: new(tls.Dialer)}
	}
	return &pool{address: net.JoinHostPort(endpoint.Hostname(), cmp.Or(endpoint.Port(), "80")), dialer: new(net.Dialer)}
}

// take returns a connection that works until the deadline, and is closed when ctx ends.
func (p *pool) take(ctx context.Context, deadline time.Time) (*conn, error) {
	for c := p.pop(); c != nil; c = p.pop() {
		if time.Since(c.idleSince) < idleTimeout && c.SetDeadline(deadline) == nil {
			return c, nil
		}
		c.discard()
	}
	dialCtx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	socket, err := p.dialer.DialContext(dialCtx, "tcp", p.address)
	if err != nil {
		return nil, err
	}
	_ = socket.SetDeadline(deadline) // fails only on a closed socket, as the write will
	c := &conn{Conn: socket, source: io.LimitedReader{R: socket}, unwatch: context.AfterFunc(ctx, func() { _ = socket.Close() })}
	c.reader = bufio.NewReader(&c.source)
	return c, nil
}

func (p *pool) pop() (c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		c, p.idle = p.idle[last], p.idle[:last]
	}
	return c
}

func (p *pool) put(c *conn) {
	c.idleSince = time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, c)
}

func (p *pool) close() {
	for c := p.pop(); c != nil; c = p.pop() {
		c.discard()
	}
}

func (c *conn) discard() {
	c.unwatch()
	_ = c.Close()
}
