package ingress

import (
	"context"
	"errors"
	"log/slog"
	"net"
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

const (
	headerTimeout = 10 * time.Second
	mostHeader    = 64 << 10
	// idleTimeout is longer than load balancers', which would otherwise send into a closing connection.
	idleTimeout = 11 * time.Minute
	// A caller has writeTimeout to read each writeChunk of its answer.
	writeTimeout = 30 * time.Second
	writeChunk   = 256 << 10
	// closeNotice is how long busy connections are told to close before idle ones are closed for them.
	closeNotice = 250 * time.Millisecond
)

// httpDoors is the HTTP server.
type httpDoors struct {
	server *http.Server
	served chan struct{}
}

func (in *Ingress) openHTTP() *httpDoors {
	mux := http.NewServeMux()
	newDoor := func(w http.ResponseWriter, r *http.Request) *httpDoor {
		if in.draining.Load() {
			w.Header().Set("Connection", "close")
		}
		return &httpDoor{w: w, r: r, control: http.NewResponseController(w), unread: r.ContentLength != 0}
	}
	for _, route := range routes() {
		mux.HandleFunc(route.method+" "+route.path, func(w http.ResponseWriter, r *http.Request) {
			in.serve(r.Context(), route, r.Header, newDoor(w, r))
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		newExchange("", r.Header, newDoor(w, r)).refuse(noRoute(w.Header(), r))
	})
	d := &httpDoors{served: make(chan struct{}), server: &http.Server{
		Handler: mux, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: mostHeader,
		BaseContext: func(net.Listener) context.Context { return in.callers },
		ErrorLog:    slog.NewLogLogger(in.cfg.Log.Handler(), slog.LevelWarn),
	}}
	go func() {
		defer close(d.served)
		if err := d.server.Serve(in.cfg.Listener); !errors.Is(err, http.ErrServerClosed) {
			in.cfg.Log.Error("the API has stopped listening", "error", err)
		}
	}()
	return d
}

func (d *httpDoors) close(ctx context.Context) {
	broker.Sleep(ctx, closeNotice)
	if d.server.Shutdown(ctx) != nil { // the callers that are left are being told so
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWords)
		defer cancel()
		_ = d.server.Shutdown(last)
		_ = d.server.Close()
	}
	<-d.served
}

func noRoute(answer http.Header, r *http.Request) *apierror.Problem {
	var methods []string
	for _, route := range routes() {
		if prefix, _, hasID := strings.Cut(route.path, "{"); r.URL.Path == route.path || hasID && strings.HasPrefix(r.URL.Path, prefix) {
			methods = append(methods, route.method)
		}
	}
	if len(methods) > 0 && !slices.Contains(methods, r.Method) {
		answer.Set("Allow", strings.Join(methods, ", "))
		return apierror.Newf(apierror.MethodNotAllowed, "%.100q takes %s, not %.20s.", r.URL.Path, strings.Join(methods, " or "), r.Method)
	}
	return apierror.Newf(apierror.RouteNotFound,
		"There is no route %.100q. Chat is at /v1/chat/completions: OpenAI clients need a base URL that ends in /v1, Anthropic clients one that does not.",
		r.URL.Path)
}

// httpDoor is one HTTP request.
type httpDoor struct {
	w         http.ResponseWriter
	r         *http.Request
	control   *http.ResponseController
	unread    bool // some of the request's body may be still to come
	streaming bool
}

// guard keeps web pages from spending through a keyless API on their visitor's
// machine, directly or by pointing a name of their own at it.
func (d *httpDoor) guard(p *policy.Policy) *apierror.Problem {
	origin, site := d.r.Header.Get("Origin"), d.r.Header.Get("Sec-Fetch-Site")
	foreign := site == "cross-site" || site == "same-site"
	if origin != "" {
		parsed, err := url.Parse(origin)
		foreign = foreign || err != nil || parsed.Host != d.r.Host
	}
	browser := origin != "" || site != "" || strings.HasPrefix(d.r.UserAgent(), "Mozilla/")
	if foreign || browser && !p.AllowAnonymous && !broker.IsLoopback(d.r.Host) {
		return apierror.Newf(apierror.CrossSite, "This API has no keys, so it refuses requests from other sites' pages. Call it from a backend, or add keys to the policy.")
	}
	return nil
}

func (d *httpDoor) arguments() (arguments, *apierror.Problem) {
	query := d.r.URL.Query()
	args := arguments{ID: d.r.PathValue("id"), Wait: query.Get("wait"), After: query.Get("after"), User: query.Get("user")}
	var err error
	if args.Limit, err = strconv.Atoi("0" + query.Get("limit")); err != nil {
		return args, apierror.Newf(apierror.InvalidRequest, "limit must be a whole number, not %.40q.", query.Get("limit"))
	}
	return args, nil
}

func (d *httpDoor) header() http.Header { return d.w.Header() }

func (d *httpDoor) send(status int, body []byte) {
	d.header().Set("Content-Length", strconv.Itoa(len(body)))
	if d.unread {
		d.header().Set("Connection", "close") // or net/http waits for the rest before it answers, with no time limit
		defer d.discardBody()
	}
	d.w.WriteHeader(status)
	_ = d.write(body) // a caller who has gone needs nothing more
}

func (d *httpDoor) stream(events []byte, last bool) error {
	if !d.streaming {
		d.streaming = true
		d.header().Set("Content-Type", "text/event-stream")
		d.header().Set("Cache-Control", "no-cache")
		d.header().Set("X-Accel-Buffering", "no") // or nginx holds the tokens back
		d.w.WriteHeader(http.StatusOK)
	}
	if err := d.write(events); err != nil || last {
		return err
	}
	return d.control.Flush()
}

func (d *httpDoor) keepAlive(filler []byte) error { return d.stream(filler, false) }

func (d *httpDoor) fail(status int, body []byte, event func() sse.Event) {
	if d.streaming {
		_ = d.stream(event().Append(nil), true) // as in send
	} else {
		d.send(status, body)
	}
}

func (d *httpDoor) write(data []byte) error {
	for { // once even for no data, so that the end of a stream does not meet an old deadline
		if err := d.control.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
			return err
		}
		n, err := d.w.Write(data[:min(len(data), writeChunk)])
		if data = data[n:]; err != nil || len(data) == 0 {
			return err
		}
	}
}
