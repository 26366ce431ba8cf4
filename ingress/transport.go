package ingress

import (
	"context"
	"net/http"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/pkg/policy"
)

// A transport carries one request in and its answer out, over HTTP or NATS.
// Everything behind it speaks HTTP's language of statuses and headers.
type transport interface {
	// checkKeyless refuses a request that must not be served without a key.
	checkKeyless(p *policy.Policy) *apierror.Problem
	// readBody returns the request's body, and a function that gives its memory back.
	readBody(ctx context.Context, maxBytes int64, memory keyShare) (body []byte, release func(), problem *apierror.Problem)
	arguments() (arguments, *apierror.Problem)

	// header returns the answer's headers. Changes have no effect once something has been sent.
	header() http.Header
	// send gives a whole answer.
	send(status int, body []byte)
	// stream gives whole server-sent events, after a 200 if they are the first.
	stream(events []byte, last bool) error
	// keepAlive sends filler, if the transport's streams need it to stay open.
	keepAlive(filler []byte) error
	// fail gives an error: as a status and a body if it still can, else as an event.
	fail(status int, body []byte, event func() sse.Event)
}

// arguments are the parameters of the routes that take no provider's request: the path and query in HTTP, a JSON body in NATS.
type arguments struct {
	ID     string `json:"id"`
	Wait   string `json:"wait"`
	After  string `json:"after"`
	Limit  int    `json:"limit"`
	User   string `json:"user"`
	Users  string `json:"users"`
	Status string `json:"status"`
	By     string `json:"by"`
	From   string `json:"from"`
	To     string `json:"to"`

	Include []string `json:"include"`
	Stream  bool     `json:"stream"`
}

func tooLarge(maxBytes int64) *apierror.Problem {
	return apierror.Newf(apierror.RequestTooLarge, "The request body is larger than %d bytes. Send less, or raise queue.max_body.", maxBytes)
}
