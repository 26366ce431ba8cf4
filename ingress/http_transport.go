package ingress

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/pkg/policy"
)

// A caller has writeTimeout to read each writeChunk of its answer.
const (
	writeTimeout = 30 * time.Second
	writeChunk   = 256 << 10
)

// httpTransport is the transport of one HTTP request.
type httpTransport struct {
	w         http.ResponseWriter
	r         *http.Request
	control   *http.ResponseController
	unread    bool // some of the request's body may be still to come
	streaming bool
	writeBy   time.Time // the connection's write deadline
}

// checkKeyless keeps web pages from spending through a keyless API on their visitor's
// machine, directly or by pointing a name of their own at it (DNS rebinding). Only an origin that the policy names may.
func (t *httpTransport) checkKeyless(p *policy.Policy) *apierror.Problem {
	origin, site := t.r.Header.Get("Origin"), t.r.Header.Get("Sec-Fetch-Site")
	if p.CORS.Lists(origin) {
		return nil
	}
	foreign := site == "cross-site" || site == "same-site"
	if origin != "" {
		parsed, err := url.Parse(origin)
		foreign = foreign || err != nil || parsed.Host != t.r.Host
	}
	browser := origin != "" || site != "" || strings.HasPrefix(t.r.UserAgent(), "Mozilla/")
	if foreign || browser && !p.AllowAnonymous && !broker.IsLoopback(t.r.Host) {
		return apierror.Newf(apierror.CrossSite, "This API has no keys, so it refuses requests from other sites' pages. Call it from a backend, add keys to the policy, or name the page's origin in cors.origins.")
	}
	return nil
}

func (t *httpTransport) arguments() (arguments, *apierror.Problem) {
	query := t.r.URL.Query()
	args := arguments{ID: t.r.PathValue("id"), Wait: query.Get("wait"), After: query.Get("after"), User: query.Get("user")}
	args.By, args.From, args.To = strings.Join(query["by"], ","), query.Get("from"), query.Get("to")
	args.Users, args.Status = query.Get("users"), query.Get("status")
	args.Include, args.Stream = slices.Concat(query["include[]"], query["include"]), query.Get("stream") == "true"
	limit, err := strconv.Atoi("0" + query.Get("limit")) // the 0 allows an empty limit, and no sign
	if err != nil {
		return args, apierror.Newf(apierror.InvalidRequest, "limit must be a whole number, not %.40q.", query.Get("limit"))
	}
	args.Limit = limit
	return args, nil
}

func (t *httpTransport) header() http.Header { return t.w.Header() }

func (t *httpTransport) send(status int, body []byte) {
	t.header().Set("Content-Length", strconv.Itoa(len(body)))
	if t.unread {
		t.header().Set("Connection", "close") // or net/http waits for the rest before it answers, with no time limit
		defer t.discardBody()
	}
	t.w.WriteHeader(status)
	_ = t.write(body) // a caller who has gone needs nothing more
}

func (t *httpTransport) stream(events []byte, last bool) error {
	if !t.streaming {
		t.streaming = true
		t.header().Set("Content-Type", "text/event-stream")
		t.header().Set("Cache-Control", "no-cache")
		t.header().Set("X-Accel-Buffering", "no") // or nginx buffers the stream
		t.w.WriteHeader(http.StatusOK)
	}
	if err := t.write(events); err != nil || last {
		return err
	}
	return t.control.Flush()
}

func (t *httpTransport) keepAlive(filler []byte) error { return t.stream(filler, false) }

func (t *httpTransport) fail(status int, body []byte, event func() sse.Event) {
	if t.streaming {
		_ = t.stream(event().Append(nil), true) // a caller who has gone needs nothing more
	} else {
		t.send(status, body)
	}
}

func (t *httpTransport) write(data []byte) error {
	for { // once even for no data, so that the end of a stream does not meet an old deadline
		if time.Until(t.writeBy) < writeTimeout { // it is set a little ahead, to spare most events the cost
			t.writeBy = time.Now().Add(writeTimeout + time.Second)
			if err := t.control.SetWriteDeadline(t.writeBy); err != nil {
				return err
			}
		}
		n, err := t.w.Write(data[:min(len(data), writeChunk)])
		data = data[n:]
		if err != nil || len(data) == 0 {
			return err
		}
	}
}
