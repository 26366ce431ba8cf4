package ingress

import (
	"context"
	"net/http"
	"path"
	"strings"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
)

// An operation serves a request whose key has been checked. It either sends the answer or returns a problem.
type operation func(*Ingress, context.Context, *exchange) *apierror.Problem

// overHTTP makes an operation of one that needs more of HTTP than a transport offers. Its route must have no subject.
func overHTTP(serve func(*Ingress, context.Context, *exchange, *httpTransport) *apierror.Problem) operation {
	return func(in *Ingress, ctx context.Context, x *exchange) *apierror.Problem {
		return serve(in, ctx, x, x.transport.(*httpTransport)) //nolint:forcetypeassert // only HTTP has the route
	}
}

// route is an operation, and where each transport offers it.
type route struct {
	method, path string
	subject      string       // after sluice.v1.; empty if NATS does not offer it
	endpoint     api.Endpoint // empty unless it makes a job
	serve        operation
}

func (r route) makesJob() bool { return r.endpoint != "" }

// hasPath reports whether a request's path is the route's, whatever its method.
func (r route) hasPath(requested string) bool {
	if prefix, ok := strings.CutSuffix(r.path, "{id...}"); ok {
		return strings.HasPrefix(requested, prefix)
	}
	matches, _ := path.Match(strings.Replace(r.path, api.IDInPath, "*", 1), requested) // the pattern is well formed
	return matches
}

// routes lists all that an ingress serves.
func routes() []route {
	var all []route
	for _, spec := range api.All() {
		all = append(all, route{spec.Method(), spec.Path, spec.Subject, spec.Endpoint, (*Ingress).submit})
		for _, alias := range spec.Aliases {
			all = append(all, route{spec.Method(), alias, "", spec.Endpoint, (*Ingress).submit})
		}
	}
	return append(all,
		route{method: http.MethodGet, path: "/v1/models", subject: "models", serve: (*Ingress).listModels},
		route{method: http.MethodGet, path: "/v1/models/{id...}", serve: (*Ingress).getModel},
		route{method: http.MethodGet, path: "/v1/jobs", subject: "jobs.list", serve: (*Ingress).listJobs},
		route{method: http.MethodGet, path: "/v1/jobs/{id}", subject: "jobs.get", serve: (*Ingress).getJob},
		route{method: http.MethodDelete, path: "/v1/jobs/{id}", subject: "jobs.cancel", serve: (*Ingress).cancelJob},
		route{method: http.MethodDelete, path: "/v1/jobs/{id}/result", subject: "jobs.delete", serve: (*Ingress).deleteResult},
		route{method: http.MethodGet, path: "/v1/quota", subject: "quota", serve: (*Ingress).getQuota},
		route{method: http.MethodGet, path: "/v1/usage", subject: "usage", serve: (*Ingress).getUsage},
		route{method: http.MethodPost, path: "/v1/files", serve: overHTTP((*Ingress).uploadFile)},
		route{method: http.MethodGet, path: "/v1/files", serve: overHTTP((*Ingress).listFiles)},
		route{method: http.MethodGet, path: "/v1/files/{id}", serve: (*Ingress).getFile},
		route{method: http.MethodDelete, path: "/v1/files/{id}", serve: (*Ingress).deleteFile},
		route{method: http.MethodGet, path: "/v1/files/{id}/content", serve: overHTTP((*Ingress).sendFile)},
		route{method: http.MethodPost, path: "/v1/batches", serve: (*Ingress).createBatch},
		route{method: http.MethodGet, path: "/v1/batches", serve: (*Ingress).listBatches},
		route{method: http.MethodGet, path: "/v1/batches/{id}", serve: (*Ingress).getBatch},
		route{method: http.MethodPost, path: "/v1/batches/{id}/cancel", serve: (*Ingress).cancelBatch},
	)
}
