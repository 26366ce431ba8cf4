package ingress

import (
	"net/http"
	"time"

	"github.com/rs/cors"
)

// preflightLifetime is how long a browser may remember that a call is allowed.
const preflightLifetime = 10 * time.Minute

// withCORS lets the policy's origins read answers, and answers their preflights, which carry no key.
func (in *Ingress) withCORS(next http.Handler) http.Handler {
	shared := cors.New(cors.Options{
		AllowOriginFunc: func(origin string) bool { return in.cfg.Control.State().Policy.CORS.Allows(origin) },
		AllowedMethods:  []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodDelete},
		AllowedHeaders:  []string{"*"}, // the SDKs add headers of their own with each release
		ExposedHeaders: []string{
			"Retry-After", "X-Should-Retry", "RateLimit", "RateLimit-Policy", "X-Request-Id", "Request-Id", "Location",
			"Sluice-Job-Id", "Sluice-Model", "Sluice-Provider", "Sluice-Attempts", "Sluice-Queue-Ms", "Sluice-Cost-Usd", "Sluice-Left-Out",
			"*", // all others, though not to older web views
		},
		AllowPrivateNetwork: true,
		MaxAge:              int(preflightLifetime.Seconds()),
	}).Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(in.cfg.Control.State().Policy.CORS.Origins) == 0 {
			next.ServeHTTP(w, r)
		} else {
			shared.ServeHTTP(w, r)
		}
	})
}
