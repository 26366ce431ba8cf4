package admin_test

import (
	"cmp"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/admin"
)

func TestWhoMayUseEachRoute(t *testing.T) {
	t.Parallel()
	open, locked := start(t, ""), start(t, "sesame\n")
	const elsewhere, bearer = "192.0.2.7:5000", "Authorization: Bearer sesame"
	cases := []struct {
		name       string
		port       fixture
		peer, host string
		headers    []string
		refusal    int
	}{
		{name: "loopback", port: open},
		{name: "localhost over IPv6", port: open, peer: "[::1]:5000", host: "LOCALHOST:8081"},
		{name: "the dashboard's own page", port: open, headers: []string{"Origin: http://127.0.0.1:8081"}},
		{name: "another machine", port: open, peer: elsewhere, refusal: 401},
		{name: "a rebound name", port: open, host: "localhost.example:8081", refusal: 401},
		{name: "a local proxy", port: open, headers: []string{"X-Forwarded-For: 192.0.2.7"}, refusal: 401},
		{name: "another port's page", port: open, headers: []string{"Sec-Fetch-Site: same-site"}, refusal: 403},
		{name: "an old browser on another site", port: open, headers: []string{"Origin: http://other.example"}, refusal: 403},
		{name: "a sandboxed page", port: open, headers: []string{"Origin: null"}, refusal: 403},
		{name: "the token, through a proxy", port: locked, peer: elsewhere, host: "sluice.example", headers: []string{bearer, "Via: 1.1 proxy"}},
		{name: "no token, on loopback", port: locked, refusal: 401},
		{name: "a part of the token", port: locked, headers: []string{"Authorization: Bearer sesam"}, refusal: 401},
		{name: "the token, from another site", port: locked, headers: []string{bearer, "Sec-Fetch-Site: cross-site"}, refusal: 403},
	}
	for _, c := range cases {
		for _, route := range append(admin.Routes(), admin.Route{Method: http.MethodGet, Path: "/debug/pprof/"}) {
			request := httptest.NewRequest(route.Method, route.Path, nil)
			request.RemoteAddr, request.Host = cmp.Or(c.peer, "127.0.0.1:5000"), cmp.Or(c.host, "127.0.0.1:8081")
			for _, header := range c.headers {
				name, value, _ := strings.Cut(header, ": ")
				request.Header.Set(name, value)
			}
			response := httptest.NewRecorder()
			c.port.handler.ServeHTTP(response, request)

			want := c.refusal
			linkedTo := route.Path == "/" && want == http.StatusForbidden // as from an alert in a chat
			if linkedTo || slices.Contains([]string{"/healthz", "/readyz", "/metrics"}, route.Path) {
				want = 0
			}
			served := response.Code < 300 || response.Code == http.StatusBadRequest || strings.Contains(response.Body.String(), "nothing with the id")
			if (want == 0 && !served) || (want != 0 && response.Code != want) {
				t.Errorf("%s, %v: got %d, want refusal %d", c.name, route, response.Code, want)
			}
		}
	}
}

func TestReadyzSaysWhyNot(t *testing.T) {
	server := must(admin.New(admin.Config{Alive: func() error { return nil }, Ready: func() error { return errors.New("draining") }, Metrics: http.NotFoundHandler()}))
	response := httptest.NewRecorder()
	server.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/readyz", nil))
	if response.Code != http.StatusServiceUnavailable || response.Body.String() != "draining\n" {
		t.Errorf("got %d %q", response.Code, response.Body)
	}
}
