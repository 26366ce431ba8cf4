package policy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/pkg/policy"
)

const beforeOrigins = "providers: {p: {url: https://example.com}}\nmodels: {m: {provider: p}}\ncors:\n  origins:\n"

func TestOriginsAreReadAsBrowsersSendThem(t *testing.T) {
	p, err := policy.Parse([]byte(beforeOrigins+`    ["HTTPS://App.Example.com:443/", "https://app.example.com", "app://notes", "app://.", "http://[::1]:3000"]`), secrets)
	if err != nil {
		t.Fatal(err)
	}
	if want := []string{"app://.", "app://notes", "http://[::1]:3000", "https://app.example.com"}; !slices.Equal(p.CORS.Origins, want) {
		t.Errorf("got %q, want %q", p.CORS.Origins, want)
	}
}

func TestABadOriginIsRefusedByItsLine(t *testing.T) {
	for origin, want := range map[string]string{
		"app.example.com": "is not an origin", "localhost:3000": "is not an origin", "https://me@example.com": "is not an origin",
		"https://example.com/chat": "more than an origin", "https://example.com?a": "more than an origin",
		"https://*.example.com": "is a pattern", "null": "sandboxed", "file://": "sandboxed",
		"https://bücher.example": "no browser sends", "http://localhost:99999": "no browser sends", "https://a.example,b.example": "no browser sends",
	} {
		got := mistakes(t, beforeOrigins+"    - app://notes\n    - \""+origin+"\"\n").Error()
		if !strings.Contains(got, "line 6: cors.origins[1]") || !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want line 6 and %q", origin, got, want)
		}
	}
}
