package admin

import (
	"embed"
	"net/http"
)

// contentSecurityPolicy lets the page use its own files and API and nothing else, and turn no string into markup.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

var (
	//go:embed dashboard/index.html
	page []byte
	//go:embed dashboard/assets
	assets embed.FS
)

// page serves the dashboard, which holds no data of its own. A browser cannot send the token
// with a page load, so the page is also the body of the 401, and then asks for the token.
func (s *Server) page(w http.ResponseWriter, r *http.Request) {
	if problem := s.checkLocal(r); problem != nil {
		writeProblem(w, problem)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if s.checkToken(r) != nil {
		w.Header().Set("WWW-Authenticate", "Bearer")
		w.WriteHeader(http.StatusUnauthorized)
	}
	_, _ = w.Write(page) // the browser hung up
}

func (s *Server) assets() http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if problem := s.checkLocal(r); problem != nil {
			writeProblem(w, problem)
			return
		}
		http.ServeFileFS(w, r, assets, "dashboard"+r.URL.Path)
	}
}
