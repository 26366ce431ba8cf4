package provider

import (
	"cmp"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/pkg/policy"
)

func detailed(errorCode string) string {
	return `{"type":"error","error":{"type":"some_error","message":"Not found","details":{"error_code":"` + errorCode + `"}}}`
}

func worded(message string) string { return `{"error":{"message":"` + message + `"}}` }

func TestBlameNeedsEvidence(t *testing.T) {
	var (
		account  = accountFault("")
		server   = ruling{verdict: attempt.Faulted, blame: attempt.Server}
		unproven = ruling{verdict: attempt.Faulted}
	)
	const final = "X-Should-Retry: false"
	for name, c := range map[string]struct {
		provider http.HandlerFunc
		want     ruling
		status   int    // with which the caller may be given the provider's error; 0 if it may not
		body     string // of the request
	}{
		"a template's exception":  {provider: answer(500, worded(`\nWhile executing: Error: Jinja Exception: no`)), want: refused, status: 500},
		"a lone surrogate":        {provider: answer(500, worded("[json.exception.parse_error.101] parse error")), want: refused, status: 500},
		"broken tool arguments":   {provider: answer(500, worded("Failed to parse tool call arguments as JSON")), want: refused, status: 500},
		"a missing thread":        {provider: answer(404, detailed("thread_not_found")), want: refused, status: 404},
		"a profile's own limit":   {provider: answer(402, detailed("linked_organization_spend_limit_reached")), want: refused, status: 402},
		"an unknown 403":          {provider: answer(403, coded("new", "no")), want: refused, status: 403},
		"an unknown 404":          {provider: answer(404, worded("File not found: file_1")), want: refused, status: 404},
		"an unknown 409":          {provider: answer(409, coded("new", "no")), want: refused, status: 409},
		"a tool's own key":        {provider: answer(401, `{"error":{"message":"no","param":"tools"}}`), want: refused, status: 401},
		"a final 408":             {provider: answer(408, worded("no"), final), want: refused, status: 408},
		"a policy inside a 200":   {provider: answer(200, coded("cyber_policy", "no")), want: refused, status: 400},
		"an image for text":       {provider: answer(500, worded("image input is not supported - hint")), want: unfit, status: 500},
		"long context costs more": {provider: answer(429, worded("Extra usage is required for long context requests.")), want: unfit, status: 429},
		"a final 429":             {provider: answer(429, worded("no"), final), want: unfit, status: 429},
		"a tool's model":          {provider: answer(404, worded("model: m-2")), want: unfit, status: 404},
		"the same, with a code":   {provider: answer(404, coded("model_not_found", "The model `x` does not exist")), want: unfit, status: 404},

		"a quotation": {
			body:     `{"messages":[],"Your credit balance is too l\u006fw":1e999}`,
			provider: answer(400, worded("Your credit balance is too low: Extra inputs are not permitted")), want: refused, status: 400,
		},
		"a quotation in a 500": {
			body:     `{"messages":[{"role":"Overloaded"}]}`,
			provider: answer(500, worded("Overloaded is no role")), want: unproven, status: 500,
		},

		"no credit at Z.ai":    {provider: answer(429, coded("1113", "余额不足")), want: account},
		"a contract's limit":   {provider: answer(429, detailed("contract_spend_limit_reached"), final), want: account},
		"on hold":              {provider: answer(400, detailed("organization_on_hold")), want: account},
		"a low balance":        {provider: answer(400, worded("Your credit balance is too low to access the API")), want: account},
		"no more free calls":   {provider: answer(429, worded("Rate limit exceeded: free-models-per-day. Add credits")), want: account},
		"a bad key":            {provider: answer(401, ""), want: account},
		"a blocked country":    {provider: answer(403, coded("unsupported_country_region_territory", "no")), want: account},
		"no model, Anthropic":  {provider: answer(404, worded("model: m")), want: account},
		"no model, vLLM":       {provider: answer(404, worded("The model `m` does not exist.")), want: account},
		"no model, Ollama":     {provider: answer(404, worded(`model \"m\" not found, try pulling it first`)), want: account},
		"no model, Gemini":     {provider: answer(404, worded("models/m is not found for API version v1")), want: account},
		"no model, OpenRouter": {provider: answer(404, worded("No endpoints found for m.")), want: account},
		"no route":             {provider: answer(404, "404 page not found"), want: account},
		"no route, FastAPI":    {provider: answer(404, `{"detail":"Not Found"}`), want: account},
		"no route, llama.cpp":  {provider: answer(404, worded("File Not Found")), want: account},
		"a redirect":           {provider: answer(308, ""), want: account},

		"a minute's quota": {provider: answer(429, coded("insufficient_quota", "See https://example.com/error-code#token-limit")), want: throttled, status: 429},

		"503":                 {provider: answer(503, worded("later")), want: server, status: 503},
		"overloaded in a 200": {provider: answer(200, `{"error":{"type":"overloaded_error"}}`), want: server, status: 529},
		"a proxy's page":      {provider: answer(502, "<html>"), want: server},
		"a page in a 200":     {provider: answer(200, "<html>"), want: server},
		"a final 503":         {provider: answer(503, "", final), want: ruling{verdict: attempt.ModelUnusable, blame: attempt.Server}},

		"500":               {provider: answer(500, worded("at "+providerKey)), want: unproven, status: 500},
		"a long 500":        {provider: answer(500, worded(strings.Repeat("x", 9000))), want: unproven, status: 500},
		"500 in plain text": {provider: answer(500, "Internal Server Error"), want: unproven, status: 500},
		"an error in a 200": {provider: answer(200, coded("new", "no")), want: unproven, status: 502},
		"a 409 to retry":    {provider: answer(409, worded("locked"), "X-Should-Retry: true"), want: unproven, status: 409},
		"a final 500":       {provider: answer(500, failure500, final), want: ruling{verdict: attempt.ModelUnusable}, status: 500},
		"a firewall":        {provider: answer(403, "<html>"), want: ruling{verdict: attempt.ModelUnusable}, status: 403},
		"a reset":           {provider: reset, want: unproven},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t, c.provider)
			r, _ := b.do(b.request(api.Chat, cmp.Or(c.body, plainBody)))
			f := r.Failure
			if r.Verdict != c.want.verdict || f.Blame != c.want.blame {
				t.Fatalf("got %s, blaming %q: %s", r.Verdict, f.Blame, f.Message)
			}
			if gjson.GetBytes(f.Body, "error").IsObject() != (c.status != 0) || c.status != 0 && f.Status != c.status ||
				len(f.Body) > maxFailureBody || strings.Contains(string(f.Body), providerKey) {
				t.Errorf("the caller may get %d %s", f.Status, f.Body)
			}
		})
	}
}

func TestNoConnectionBlamesTheServer(t *testing.T) {
	b := newFixture(t, nil)
	b.target.Provider.URL = strings.Replace(b.server.URL, "http:", "https:", 1)
	if r, _ := b.do(b.request(api.Chat, plainBody)); r.Failure.Blame != attempt.Server {
		t.Errorf("a failed handshake: got %+v", r.Failure)
	}
}

func TestServerThatIsLoadingIsWaitedFor(t *testing.T) {
	b := newFixture(t, answer(503, `{"error":{"code":503,"message":"Loading model","type":"unavailable_error"}}`))
	r, _ := b.do(b.request(api.Chat, plainBody))
	if r.Verdict != attempt.Throttled || *r.Limit != (attempt.Limit{NotReady: true, RetryAfter: startingDelay}) {
		t.Errorf("got %s, %+v", r.Verdict, r.Limit)
	}
}

func TestRefusalHidesConfiguredHeaders(t *testing.T) {
	const token, beta = "gateway-token-12345", "some-feature-2026-01-01"
	b := newFixture(t, answer(403, worded(token+" may not use "+beta)))
	b.target.Provider.Headers = []policy.Param{{Name: "x-gateway", Value: "Bearer " + token}, {Name: "anthropic-beta", Value: beta}}
	if r, _ := b.do(b.request(api.Chat, plainBody)); string(r.Body) != worded(hidden+" may not use "+beta) {
		t.Errorf("got %s", r.Body)
	}
}
