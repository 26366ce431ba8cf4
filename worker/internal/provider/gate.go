package provider

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/http/httptrace"
	"sync"
	"time"
)

// A Gate decides whether a call may still leave once it has a connection, which DNS, TCP or TLS can have delayed for long.
// A call that may not is Returned, with nothing sent. The connection that it made is kept for the next call.
type Gate struct {
	// Deadline is when the call stops waiting for a connection.
	Deadline time.Time
	// Pass is asked just before the call is written. It may wait.
	Pass func() bool
}

var (
	errLate         = errors.New("the call missed its turn")
	errNoConnection = errors.New("no connection could be made in time")
)

// A departure is one call's way through its gate.
//
// HTTP/1 cannot give back a connection that a request has been handed. But a request that is cancelled
// while it waits leaves its dial running, and that connection joins the pool. So the deadline cancels the wait.
type departure struct {
	gate   *Gate
	secure bool
	cancel context.CancelCauseFunc
	dialed chan error // how its dial ended

	mu                 sync.Mutex
	connected, dialing bool
	late               bool
}

type departureKey struct{}

// sendThrough sends a request if its gate is nil or lets it, and otherwise returns errLate.
func (c *Client) sendThrough(ctx context.Context, gate *Gate, request *http.Request) (*http.Response, error) {
	if gate == nil {
		return c.transport.RoundTrip(request.WithContext(ctx))
	}
	d := &departure{gate: gate, secure: request.URL.Scheme == "https", dialed: make(chan error, 1)}
	sending, cancel := context.WithCancelCause(context.WithValue(ctx, departureKey{}, d))
	d.cancel = cancel // on success the answer still needs the context, which ends with ctx
	trace := &httptrace.ClientTrace{GotConn: d.gotConn, TLSHandshakeDone: func(_ tls.ConnectionState, err error) { d.endDial(err) }}
	defer time.AfterFunc(time.Until(gate.Deadline), d.expire).Stop()

	resp, err := c.transport.RoundTrip(request.WithContext(httptrace.WithClientTrace(sending, trace)))
	d.mu.Lock()
	late, dialing := d.late, d.dialing && !d.connected
	d.mu.Unlock()
	switch {
	case err == nil || !late:
		return resp, err
	case dialing:
		return nil, d.awaitDial(ctx)
	default:
		return nil, errLate
	}
}

func (d *departure) expire() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.connected {
		d.late = true
		d.cancel(errLate)
	}
}

func (d *departure) gotConn(info httptrace.GotConnInfo) {
	d.mu.Lock()
	d.connected = true
	late := d.late
	d.mu.Unlock()
	if !late && d.gate.Pass() {
		return
	}
	d.mu.Lock()
	d.late = true
	d.mu.Unlock()
	d.cancel(errLate)
	// HTTP/2 writes nothing for a cancelled request, and other calls share its connection. HTTP/1 would still write.
	if conn, ok := info.Conn.(*tls.Conn); !ok {
		_ = info.Conn.Close()
	} else if conn.ConnectionState().NegotiatedProtocol != "h2" {
		_ = conn.NetConn().Close()
	}
}

// awaitDial waits for the connection that a late call began, so that a provider that cannot be reached is seen to fail.
func (d *departure) awaitDial(ctx context.Context) error {
	select {
	case err := <-d.dialed:
		if err != nil {
			return err
		}
		return errLate
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(2 * connectTimeout): // one for TCP and one for TLS; a proxy's refusal reaches no hook
		return errNoConnection
	}
}

// watchDial tells the departure that ctx belongs to, if any, that a dial begins. The dialer passes its result to done.
func watchDial(ctx context.Context) (done func(error)) {
	d, ok := ctx.Value(departureKey{}).(*departure)
	if !ok {
		return func(error) {}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dialing = true
	return func(err error) {
		if err != nil || !d.secure {
			d.endDial(err)
		}
	}
}

func (d *departure) endDial(err error) {
	select {
	case d.dialed <- err:
	default:
	}
}
