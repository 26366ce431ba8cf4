package provider

import (
	"net/http"
	"time"
)

const connectTimeout = 10 * time.Second

// Client calls providers over pooled connections. It is safe for concurrent use.
type Client struct {
	// A bare transport follows no redirect, which would take the key elsewhere,
	// and its errors do not quote the URL.
	transport *http.Transport
}

// NewClient returns a Client that keeps connections for so many calls at once.
func NewClient(slots int) *Client {
	return &Client{transport: &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            dial,
		TLSHandshakeTimeout:    connectTimeout,
		MaxIdleConns:           slots,
		MaxIdleConnsPerHost:    slots,
		IdleConnTimeout:        50 * time.Second, // load balancers tend to close theirs at 60
		MaxResponseHeaderBytes: 1 << 20,
		ForceAttemptHTTP2:      true,
		// One dead HTTP/2 connection would otherwise swallow every call until it times out.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}}
}

// Close closes the connections that are not in use.
func (c *Client) Close() { c.transport.CloseIdleConnections() }
