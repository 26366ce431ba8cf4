package provider

import (
	"context"
	"io"
	"net"
	"sync"
)

var copyBuffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// wideConn sends an agent's long prompt in one write, where a plain connection makes a new buffer and a write for each 32 KB.
type wideConn struct{ net.Conn }

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return wideConn{conn}, nil
}

func (c wideConn) ReadFrom(body io.Reader) (int64, error) {
	buffer := copyBuffers.Get().(*[256 << 10]byte)
	defer copyBuffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, body, buffer[:])
}
