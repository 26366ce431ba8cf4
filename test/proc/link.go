package proc

import (
	"io"
	"net"
	"sync"
	"testing"
)

// Link is a TCP proxy that a test can cut, to part a process from its NATS server.
type Link struct {
	// URL is for SLUICE_NATS_URL.
	URL string

	mu   sync.Mutex
	cut  bool
	open []net.Conn
}

// LinkTo proxies to a server until the test ends.
func LinkTo(t testing.TB, server *NATS) *Link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	link := &Link{URL: "nats://" + listener.Addr().String()}
	t.Cleanup(func() {
		listener.Close()
		link.Cut()
	})
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			link.join(near, server.Address)
		}
	}()
	return link
}

func (l *Link) join(near net.Conn, address string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.cut {
		if far, err := net.Dial("tcp", address); err == nil {
			l.open = append(l.open, near)
			go pipe(near, far)
			go pipe(far, near)
			return
		}
	}
	near.Close()
}

func pipe(to, from net.Conn) {
	_, _ = io.Copy(to, from) // either end may be cut
	to.Close()
}

// Cut closes every connection, and refuses new ones until Restore.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.open {
		conn.Close()
	}
	l.cut, l.open = true, nil
}

// Restore lets connections through again.
func (l *Link) Restore() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut = false
}
