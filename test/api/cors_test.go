package api_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/pkg/simulator"
)

const (
	allowOrigin = "Access-Control-Allow-Origin"
	twoOrigins  = `cors: {origins: ["https://app.example.com", "app://notes"]}` + "\n"
	pageKey     = "keys: [{name: page, key: page-secret}]\n"
	sdkHeaders  = "anthropic-dangerous-direct-browser-access,authorization,content-type,user-agent,x-api-key,x-stainless-retry-count"
)

func (c caller) preflight(method, path string) answer {
	return c.with("Access-Control-Request-Method", method).with("Access-Control-Request-Headers", sdkHeaders).do(http.MethodOptions, path, "")
}

func TestAListedOriginReadsEveryKindOfAnswer(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel+pageKey+twoOrigins, simulator.Config{})
	for _, origin := range []string{"https://app.example.com", "app://notes"} {
		page := g.with("Origin", origin)
		for method, path := range map[string]string{http.MethodPost: chatPath, http.MethodDelete: "/v1/jobs/x"} {
			allowed := page.preflight(method, path).want(http.StatusNoContent).header
			equal(t, "origin", allowed.Get(allowOrigin), origin)
			equal(t, "method", allowed.Get("Access-Control-Allow-Methods"), method)
			equal(t, "headers", allowed.Get("Access-Control-Allow-Headers"), sdkHeaders)
		}
		keyed := page.key("page-secret")
		for what, got := range map[string]answer{
			"an answer": keyed.post(chat("m", "hi")).want(http.StatusOK),
			"a stream":  keyed.post(chat("m", "hi", streamed)).want(http.StatusOK),
			"no key":    page.post(chat("m", "hi")).want(http.StatusUnauthorized),
			"no route":  keyed.get("/v1/nothing").want(http.StatusNotFound),
		} {
			equal(t, what, got.header.Get(allowOrigin), origin)
			equal(t, what+" varies by", got.header.Get("Vary"), "Origin")
			for name := range got.header {
				if strings.HasPrefix(name, "Sluice-") && !strings.Contains(got.header.Get("Access-Control-Expose-Headers"), name) {
					t.Errorf("%s: %s is not exposed by name", what, name)
				}
			}
		}
	}
}

func TestOtherOriginsReadNothing(t *testing.T) {
	t.Parallel()
	for cors, origins := range map[string][]string{
		"":         {"https://app.example.com"},
		twoOrigins: {"https://app.example.com.other.example", "http://app.example.com", "https://app.example.com:8443", "null"},
	} {
		g := start(t, oneModel+pageKey+cors, simulator.Config{})
		for _, origin := range origins {
			page := g.with("Origin", origin)
			equal(t, "preflight of "+origin, page.preflight(http.MethodPost, chatPath).header.Get(allowOrigin), "")
			equal(t, "call of "+origin, page.key("page-secret").post(chat("m", "hi")).header.Get(allowOrigin), "")
		}
	}
}

func TestAKeylessAPIOpensOnlyToOriginsByName(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel+`cors: {origins: ["*", "app://notes"]}`, simulator.Config{})
	browser := g.with("Sec-Fetch-Site", "cross-site")
	browser.with("Origin", "app://notes").post(chat("m", "listed")).want(http.StatusOK)
	browser.post(chat("m", "no origin")).wantError(apierror.CrossSite)
	refused := browser.with("Origin", "https://other.example").post(chat("m", "any"))
	refused.wantError(apierror.CrossSite)
	equal(t, "the refusal is readable by", refused.header.Get(allowOrigin), "https://other.example")
	g.wantPrompts("listed")
	g.admin().with("Origin", "app://notes").get("/admin/v1/keys").wantError(apierror.CrossSite)
}
