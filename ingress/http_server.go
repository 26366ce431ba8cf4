package ingress

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/openfiles"
)

const (
	headerTimeout  = 10 * time.Second
	maxHeaderBytes = 64 << 10
	// idleTimeout is longer than load balancers', which would otherwise send into a closing connection.
	idleTimeout = 11 * time.Minute
	// closeNotice is how long busy connections are told to close before idle ones are closed for them.
	closeNotice = 250 * time.Millisecond
)

// httpServer serves the routes over HTTP.
type httpServer struct {
	server *http.Server
	served chan struct{} // closed when Serve has returned
}

func (in *Ingress) startHTTP() *httpServer {
	mux := http.NewServeMux()
	newTransport := func(w http.ResponseWriter, r *http.Request) *httpTransport {
		if in.accepting.Err() != nil {
			w.Header().Set("Connection", "close")
		}
		return &httpTransport{w: w, r: r, control: http.NewResponseController(w), unread: r.ContentLength != 0}
	}
	for _, route := range routes() {
		mux.HandleFunc(route.method+" "+route.path, func(w http.ResponseWriter, r *http.Request) {
			in.serve(r.Context(), route, r.Header, newTransport(w, r))
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		in.refuse(newExchange("", r.Header, newTransport(w, r)), noRoute(w.Header(), r))
	})
	s := &httpServer{served: make(chan struct{}), server: &http.Server{
		Handler: in.withCORS(mux), ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		BaseContext: func(net.Listener) context.Context { return in.serving },
		ErrorLog:    slog.NewLogLogger(in.cfg.Log.Handler(), slog.LevelWarn),
	}}
	openfiles.TakeTurns(s.server)
	go func() {
		defer close(s.served)
		if err := s.server.Serve(in.cfg.Listener); !errors.Is(err, http.ErrServerClosed) {
			in.cfg.Log.Error("the API has stopped listening", "error", err)
		}
	}()
	return s
}

// close stops listening, and waits for open requests until ctx ends.
func (s *httpServer) close(ctx context.Context) {
	broker.Sleep(ctx, closeNotice)
	if err := s.server.Shutdown(ctx); err != nil { // time is up: give the last callers a moment to get their 503
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
		defer cancel()
		_ = s.server.Shutdown(last)
		_ = s.server.Close()
	}
	<-s.served
}

// noRoute explains why no route matched a request.
func noRoute(answer http.Header, r *http.Request) *apierror.Problem {
	var methods []string
	for _, route := range routes() {
		if route.hasPath(r.URL.Path) {
			methods = append(methods, route.method)
		}
	}
	methods = slices.Compact(methods)
	if len(methods) > 0 && !slices.Contains(methods, r.Method) {
		answer.Set("Allow", strings.Join(methods, ", "))
		return apierror.Newf(apierror.MethodNotAllowed, "%.100q takes %s, not %.20s.", r.URL.Path, strings.Join(methods, " or "), r.Method)
	}
	if meant := misplacedRoute(r.URL.Path); meant != "" {
		return apierror.Newf(apierror.RouteNotFound,
			"There is no route %.100q, but there is %s. OpenAI clients need a base URL that ends in /v1, Anthropic clients one that does not.",
			r.URL.Path, meant)
	}
	var paths []string
	for _, spec := range api.Main() {
		paths = append(paths, spec.Path)
	}
	return apierror.Newf(apierror.RouteNotFound, "The route %.100q is not served by Sluice. It serves %s.", r.URL.Path, strings.Join(paths, ", "))
}

// misplacedRoute returns the route that a path would be with the right base URL, or "".
// A path such as /v1/threads/t/messages only happens to end like a route.
func misplacedRoute(path string) string {
	const version = "/v1/"
	meant := "/v1" + path
	if i := strings.LastIndex(path, version); i >= 0 {
		meant = path[i:]
	}
	if meant != path && slices.ContainsFunc(routes(), func(r route) bool { return r.path == meant }) {
		return meant
	}
	if strings.HasSuffix(path, "/chat/completions") {
		return api.Chat.Spec().Path
	}
	return ""
}
