// Package admin serves the admin port: health checks, metrics, the dashboard, and the API that the
// dashboard and the operator's commands use. It also holds that API's client.
package admin

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/admin/overview"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/inventory"
	"github.com/sluice/sluice/internal/requestlog"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/store"
)

// Config is what a Server needs. Only Token, TokenFile and Backups may be left out.
type Config struct {
	Conn      *broker.Conn
	Control   *control.Control
	Spend     *spend.Writer
	Inventory *inventory.Inventory
	Jobs      *store.Jobs
	Requests  *requestlog.Log
	Batches   *batch.Store
	// Token guards the dashboard and the API. Without one they are served on loopback only.
	Token string
	// TokenFile holds the token in place of Token, and is read again when it changes.
	TokenFile string
	// Alive says why a restart of the process might help, or returns nil.
	Alive func() error
	// Ready says why the process cannot do its work, or returns nil.
	Ready   func() error
	Metrics http.Handler
	Backups *Backups
	Log     *slog.Logger
}

// Server is the handler of the admin port.
type Server struct {
	cfg      Config
	token    atomic.Pointer[string]
	recorder *overview.Recorder
	mux      *http.ServeMux
}

// Route is a method and a path, written as OpenAPI writes them.
type Route struct{ Method, Path string }

type route struct {
	Route

	handler http.Handler
}

// New makes a Server. Its overview stays empty until Run is called.
func New(cfg Config) (*Server, error) {
	token, err := firstToken(cfg)
	if err != nil {
		return nil, err
	}
	s := &Server{cfg: cfg, recorder: overview.NewRecorder(time.Now()), mux: http.NewServeMux()}
	s.token.Store(&token)
	for _, r := range s.routes() {
		pattern := r.Method + " " + r.Path
		if r.Path == "/" {
			pattern += "{$}"
		}
		s.mux.Handle(pattern, r.handler)
	}
	s.mux.Handle("GET /assets/", s.assets())
	s.mux.Handle("GET /debug/pprof/", s.guarded(pprof.Index))
	s.mux.Handle("GET /debug/pprof/profile", s.guarded(pprof.Profile))
	s.mux.Handle("GET /debug/pprof/trace", s.guarded(pprof.Trace))
	return s, nil
}

// routes is the table of the admin port. A new route is a row here, and a path in docs/openapi-admin.yaml.
func (s *Server) routes() []route {
	return []route{
		{Route{http.MethodGet, "/healthz"}, probe(s.cfg.Alive)},
		{Route{http.MethodGet, "/readyz"}, probe(s.cfg.Ready)},
		{Route{http.MethodGet, "/metrics"}, s.cfg.Metrics},
		{Route{http.MethodGet, "/"}, http.HandlerFunc(s.page)},
		{Route{http.MethodGet, "/admin/v1/status"}, endpoint(s, http.StatusOK, s.status)},
		{Route{http.MethodGet, "/admin/v1/history"}, endpoint(s, http.StatusOK, s.history)},
		{Route{http.MethodGet, "/admin/v1/usage"}, endpoint(s, http.StatusOK, s.usage)},
		{Route{http.MethodGet, "/admin/v1/usage.csv"}, endpointAs(s, s.usage, writeUsageCSV)},
		{Route{http.MethodGet, "/admin/v1/spend"}, endpoint(s, http.StatusOK, s.spend)},
		{Route{http.MethodGet, "/admin/v1/requests"}, endpoint(s, http.StatusOK, s.listRequests)},
		{Route{http.MethodGet, "/admin/v1/requests/{id}"}, endpoint(s, http.StatusOK, s.getRequest)},
		{Route{http.MethodPost, "/admin/v1/spend/adjust"}, endpoint(s, http.StatusOK, s.adjust)},
		{Route{http.MethodPost, "/admin/v1/pause"}, endpoint(s, http.StatusOK, s.pause)},
		{Route{http.MethodPost, "/admin/v1/resume"}, endpoint(s, http.StatusOK, s.resume)},
		{Route{http.MethodGet, "/admin/v1/keys"}, endpoint(s, http.StatusOK, s.listKeys)},
		{Route{http.MethodPost, "/admin/v1/keys"}, endpoint(s, http.StatusCreated, s.createKey)},
		{Route{http.MethodPatch, "/admin/v1/keys/{name}"}, endpoint(s, http.StatusOK, s.updateKey)},
		{Route{http.MethodPost, "/admin/v1/keys/{name}/rotate"}, endpoint(s, http.StatusOK, s.rotateKey)},
		{Route{http.MethodDelete, "/admin/v1/keys/{name}"}, endpoint(s, http.StatusOK, s.revokeKey)},
		{Route{http.MethodGet, "/admin/v1/teams"}, endpoint(s, http.StatusOK, s.listTeams)},
		{Route{http.MethodPost, "/admin/v1/teams"}, endpoint(s, http.StatusCreated, s.createTeam)},
		{Route{http.MethodPatch, "/admin/v1/teams/{name}"}, endpoint(s, http.StatusOK, s.updateTeam)},
		{Route{http.MethodDelete, "/admin/v1/teams/{name}"}, endpoint(s, http.StatusOK, s.removeTeam)},
		{Route{http.MethodGet, "/admin/v1/backup"}, s.guarded(s.backup)},
		{Route{http.MethodPost, "/admin/v1/restore"}, s.guarded(s.restore)},
		{Route{http.MethodDelete, "/admin/v1/losses"}, endpoint(s, http.StatusOK, s.dismissLosses)},
	}
}

// Routes lists what the admin port serves, apart from the dashboard's scripts and styles and Go's profiles.
func Routes() (list []Route) {
	for _, r := range new(Server).routes() {
		list = append(list, r.Route)
	}
	return list
}

// Run keeps the overview up to date, from the statuses that the processes publish, and the token too, until ctx ends.
func (s *Server) Run(ctx context.Context) error {
	dispatchers, err := bus.DispatcherStatuses.Subscribe(s.cfg.Conn.Bus, func(d status.Dispatcher) {
		s.recorder.RecordDispatcher(time.Now(), d, s.local())
	})
	if err != nil {
		return fmt.Errorf("listen for the dispatcher: %w", err)
	}
	defer dispatchers.Unsubscribe() //nolint:errcheck // it fails only once the connection is closed
	processes, err := bus.ProcessStatuses.Subscribe(s.cfg.Conn.Bus, func(p status.Process) { s.recorder.RecordProcess(time.Now(), p) })
	if err != nil {
		return fmt.Errorf("listen for processes: %w", err)
	}
	defer processes.Unsubscribe() //nolint:errcheck // as above
	if s.cfg.TokenFile != "" {
		s.watchToken(ctx)
	}
	<-ctx.Done()
	return nil
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	if strings.HasPrefix(r.URL.Path, "/v1/") {
		writeProblem(w, apierror.Newf(apierror.RouteNotFound, "this is Sluice's admin port: send calls to the address in SLUICE_LISTEN"))
		return
	}
	s.mux.ServeHTTP(w, r)
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
