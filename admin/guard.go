package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/apierror"
)

// guard returns why a request may not use the API, or nil.
func (s *Server) guard(r *http.Request) *apierror.Problem {
	if crossSite(r) {
		return apierror.Newf(apierror.CrossSite, "the admin API takes no requests from other sites' pages")
	}
	if problem := s.checkLocal(r); problem != nil {
		return problem
	}
	return s.checkToken(r)
}

// crossSite covers reads as well as writes, which http.CrossOriginProtection does not.
func crossSite(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin" && site != "none"
	}
	origin := r.Header.Get("Origin")
	from, err := url.Parse(origin)
	return origin != "" && (err != nil || from.Host != r.Host)
}

var proxyHeaders = []string{"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip"}

// checkLocal keeps a port that has no token to this machine's own users. A loopback peer is not proof enough:
// it may be a proxy, or a browser on a page whose name was rebound to this address.
func (s *Server) checkLocal(r *http.Request) *apierror.Problem {
	proxied := slices.ContainsFunc(proxyHeaders, func(name string) bool { return r.Header[name] != nil })
	if *s.token.Load() != "" || (isLoopback(r.RemoteAddr) && isLoopback(r.Host) && !proxied) {
		return nil
	}
	return apierror.Newf(apierror.InvalidAPIKey, "without SLUICE_ADMIN_TOKEN, the dashboard and the admin API are served only to "+
		"this machine, at localhost and with no proxy between: set it on the server to reach them from elsewhere")
}

func isLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && addr.IsLoopback())
}

func (s *Server) checkToken(r *http.Request) *apierror.Problem {
	inForce := *s.token.Load()
	if inForce == "" {
		return nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return apierror.Newf(apierror.InvalidAPIKey, "the admin API needs the server's SLUICE_ADMIN_TOKEN: "+
			"set that variable for a command, or send it as a bearer token")
	}
	// Hashes have one length, so the comparison does not give away the token's.
	given, want := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(inForce))
	if subtle.ConstantTimeCompare(given[:], want[:]) != 1 {
		return apierror.Newf(apierror.InvalidAPIKey, "the admin token is wrong: use the server's SLUICE_ADMIN_TOKEN")
	}
	return nil
}

// guarded runs a handler only for requests that guard lets through.
func (s *Server) guarded(handle http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if problem := s.guard(r); problem != nil {
			writeProblem(w, problem)
			return
		}
		handle(w, r)
	}
}
