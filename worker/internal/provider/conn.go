package provider

import (
	"context"
	"io"
	"net"
	"sync"
)

var copyBuffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// bulkConn sends a long prompt in one write from a pooled buffer.
// A plain connection would allocate a buffer, and make a write for each 32 KB.
type bulkConn struct{ net.Conn }

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	done := watchDial(ctx)
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
	done(err)
	if err != nil {
		return nil, err
	}
	return bulkConn{conn}, nil
}

func (c bulkConn) ReadFrom(body io.Reader) (int64, error) {
	buffer := copyBuffers.Get().(*[256 << 10]byte)
	defer copyBuffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, body, buffer[:])
}
