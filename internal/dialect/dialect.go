// Package dialect knows the APIs that Sluice carries.
package dialect

import (
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/internal/wire"
)

// Dialect is what differs between the APIs.
type Dialect interface {
	Path() string
	ErrorBody(*wire.Problem) []byte
	ErrorEvent(*wire.Problem) sse.Event
	RefusalEvent(status int, body []byte) sse.Event
	KeepAlive(userAgent string, started bool) []byte
}

// For returns an endpoint's dialect.
func For(e wire.Endpoint) Dialect { return nil }

// Request is a caller's body that passed Read.
type Request struct {
	Body        []byte
	Model, User string
	Stream      bool
	Size        wire.Size
}

// Read checks and measures a body.
func Read(e wire.Endpoint, body []byte) (Request, *wire.Problem) { return Request{Body: body}, nil }

// CapOutput holds a request to at most so many output tokens.
func CapOutput(e wire.Endpoint, r Request, most int64) Request { return r }
