package openfiles

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// minIdle is how long a connection must have been unused before it is closed for another.
	// A client that is about to send on it would see a failure.
	minIdle       = 2 * time.Second
	findIdleEvery = 100 * time.Millisecond
)

// listener keeps only so many connections open. Those beyond wait in the system's backlog, where they take no file.
type listener struct {
	*net.TCPListener

	places    chan struct{} // has a value for each open connection
	open      sync.Map      // of *conn
	closed    chan struct{}
	closeOnce sync.Once
}

// Listen opens a TCP port that serves at most maxConns connections at once. Its server must be passed to TakeTurns.
func Listen(address string, maxConns int) (net.Listener, error) {
	tcp, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	return &listener{TCPListener: tcp.(*net.TCPListener), places: make(chan struct{}, maxConns), closed: make(chan struct{})}, nil
}

// Accept takes a connection before there is a place for it, since only that shows that someone is waiting.
func (l *listener) Accept() (net.Conn, error) {
	tcp, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	for {
		if len(l.places) == cap(l.places) {
			l.closeOneIdle()
		}
		select {
		case l.places <- struct{}{}:
			c := &conn{TCPConn: tcp, listener: l}
			l.open.Store(c, nil)
			return c, nil
		case <-time.After(findIdleEvery):
		case <-l.closed:
			_ = tcp.Close()
			return nil, net.ErrClosed
		}
	}
}

func (l *listener) closeOneIdle() {
	for key := range l.open.Range {
		c := key.(*conn)
		if since := c.idleSince.Load(); since != nil && time.Since(*since) >= minIdle {
			_ = c.Close()
			return
		}
	}
}

func (l *listener) crowded() bool { return len(l.places) >= cap(l.places)*7/8 }

func (l *listener) Close() error {
	l.closeOnce.Do(func() { close(l.closed) })
	return l.TCPListener.Close()
}

type conn struct {
	*net.TCPConn

	listener  *listener
	idleSince atomic.Pointer[time.Time] // nil during a request
}

func (c *conn) Close() error {
	err := c.TCPConn.Close()
	if _, wasOpen := c.listener.open.LoadAndDelete(c); wasOpen {
		<-c.listener.places
	}
	return err
}

// TakeTurns makes a server's connections give way to those that wait for a place at a port that Listen opened.
// While that is nearly full, each answer ends its connection. When it is full, idle connections are closed.
func TakeTurns(server *http.Server) {
	type listenerKey struct{}
	server.ConnState = func(nc net.Conn, state http.ConnState) {
		switch c := unwrap(nc); {
		case c == nil:
		case state == http.StateNew || state == http.StateIdle:
			c.idleSince.Store(new(time.Now()))
		default:
			c.idleSince.Store(nil)
		}
	}
	server.ConnContext = func(ctx context.Context, nc net.Conn) context.Context {
		if c := unwrap(nc); c != nil {
			return context.WithValue(ctx, listenerKey{}, c.listener)
		}
		return ctx
	}
	handler := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if l, ok := r.Context().Value(listenerKey{}).(*listener); ok && l.crowded() {
			w.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(w, r)
	})
}

func unwrap(nc net.Conn) *conn {
	if secure, ok := nc.(*tls.Conn); ok {
		nc = secure.NetConn()
	}
	c, _ := nc.(*conn)
	return c
}
