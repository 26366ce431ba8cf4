package policy_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/pkg/policy"
)

const clean = `providers:
  main:
    url: https://api.example.com/v1
    key: ${PROVIDER_KEY}
    headers:
      X-Org: ${ORG}
models:
  big:
    provider: main
    rpm: 600
    tpm: 90000
    max_output: 1000
    price: {input: 2, output: 0.42}
    fallback: [small]
    fallback_after: 30s
    timeouts: {idle: 10s}
  small:
    provider: main
    price: 0
tiers:
  free: {burst: 3}
  team: {rate: 2.5}
keys:
  - name: shop
    key: ${SHOP_KEY}
    names_users: true
    daily_budget: 20
budget: {daily: 50, timezone: Asia/Bangkok, degrade_at: 0.9}
alerts:
  webhook: ${HOOK}
timeouts: {total: 1h}
queue: {max_body: 32MB, keep_results: 24h}
`

func env(pairs ...string) policy.Options {
	values := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		values[pairs[i]] = pairs[i+1]
	}
	return policy.Options{Env: func(name string) (string, bool) {
		value, ok := values[name]
		return value, ok
	}}
}

var secrets = env("PROVIDER_KEY", "secret-p", "ORG", "secret-o", "SHOP_KEY", "secret-s", "HOOK", "https://hooks.example.com/secret-h")

func mustParse(t *testing.T, text string, o policy.Options) *policy.Policy {
	t.Helper()
	p, err := policy.Parse([]byte(text), o)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// edit returns the clean policy with pairs of old and new text replaced.
func edit(t *testing.T, pairs ...string) string {
	t.Helper()
	text := clean
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(text, pairs[i]) {
			t.Fatalf("the policy has no %q", pairs[i])
		}
		text = strings.Replace(text, pairs[i], pairs[i+1], 1)
	}
	return text
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestDefaultsAreFilledIn(t *testing.T) {
	p := mustParse(t, clean, secrets)
	provider := &policy.Provider{
		Limits: policy.Limits{Burst: 1}, Name: "main", URL: "https://api.example.com/v1", Key: "secret-p",
		APIs: []policy.API{policy.Chat, policy.Embeddings}, Headers: []policy.Param{{Name: "X-Org", Value: "secret-o"}},
		IncludeUsage: true,
	}
	equal(t, p.Models["big"], &policy.Model{
		Limits: policy.Limits{RPM: 600, TPM: 90000, Burst: 1, TokenBurst: 1500}, Name: "big", Provider: provider,
		MaxOutput: 1000, Price: &policy.Price{Input: 2e9, CachedInput: 2e9, Output: 42e7},
		Fallback: []string{"small"}, FallbackAfter: 30 * time.Second,
		Timeouts: policy.Timeouts{FirstToken: 5 * time.Minute, Idle: 10 * time.Second, Total: time.Hour},
	})
	equal(t, p.Tiers["free"], &policy.Tier{Name: "free", Burst: 3, Rate: 1, Weight: 1})
	equal(t, p.Tiers["team"], &policy.Tier{Name: "team", Burst: 3, Rate: 2.5, Weight: 1})
	equal(t, p.Keys["shop"], &policy.Key{
		Name: "shop", Hash: policy.HashKey("secret-s"), Tier: "standard", NamesUsers: true, DailyBudget: 20 * policy.Dollar,
	})
	equal(t, p.Queue.MaxBody, 32<<20)
	equal(t, p.Budget.Timezone.String(), "Asia/Bangkok")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	want := mustParse(t, clean, secrets)
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"BOM":              "\ufeff" + clean,
		"UTF-16":           utf16,
		"comments":         "# caf\xe9\n" + strings.ReplaceAll(clean, "\n", " # ${UNSET}\n\n"),
		"document marks":   "%YAML 1.2\n---\n" + clean + "...\n",
		"tabs in the gaps": edit(t, "rpm: 600", "rpm:\t600\t"),
		"upper-case URL":   edit(t, "https://api", "HTTPS://API"),
		"trailing slash":   edit(t, "/v1", "/v1/"),
		"bare host":        edit(t, "/v1", "/"),
		"pasted route":     edit(t, "/v1", "/v1/chat/completions"),
		"quoted number":    edit(t, "600", `"600"`),
		"leading zero":     edit(t, "600", "0600"),
		"number forms":     edit(t, "600", "600.0", "90000", "90_000", "1000\n", "1e3\n"),
		"default variable": edit(t, "600", "${RPM:-600}"),
		"time forms":       edit(t, "30s", "30", "24h", "1d", "10s", "10 seconds", "1h", "59m60s"),
		"dollars":          edit(t, "0.42", "$0.42", "daily: 50", "daily: 50 USD"),
		"percent":          edit(t, "0.9", "90%"),
		"size forms":       edit(t, "32MB", "32 MiB"),
		"yes":              edit(t, "true", "Yes"),
		"list of one":      edit(t, "[small]", "small"),
		"merge keys":       "x-base: &base {provider: main, rpm: 1}\n" + edit(t, "provider: main\n    rpm: 600", "rpm: 600\n    <<: *base"),
		"aliases":          edit(t, "provider: main", "provider: &p main", "provider: main", "provider: *p"),
	} {
		t.Run(name, func(t *testing.T) { equal(t, mustParse(t, text, secrets), want) })
	}
}

func TestNamesStayAsTyped(t *testing.T) {
	for _, name := range []string{"4.10", "no", "010", "llama3:8b", "meta/llama", "แชท", "👩\u200d💻"} {
		p := mustParse(t, edit(t, "[small]", "['"+name+"']", "  small:", "  "+name+":"), secrets)
		equal(t, p.Chain("big", policy.Chat), []string{"big", name})
	}
}

func TestColonsInsideBraces(t *testing.T) {
	p := mustParse(t, `
providers: {p: {url: http://127.0.0.1:11434, key: a:b:3}}
models:
  llama3:8b: {provider: p, upstream: x:1, fallback: [qwen:7b]}
  qwen:7b: {"provider":p}`, env())
	equal(t, p.Chain("llama3:8b", policy.Chat), []string{"llama3:8b", "qwen:7b"})
	equal(t, []string{p.Providers["p"].URL, p.Providers["p"].Key, p.Models["llama3:8b"].Upstream},
		[]string{"http://127.0.0.1:11434/v1", "a:b:3", "x:1"})
}

func TestVariablesAreNeverYAML(t *testing.T) {
	const hostile = `a", rpm: 1} # ${ORG}`
	p := mustParse(t, edit(t, "${ORG}", "a$${ORG}"), env("PROVIDER_KEY", hostile+"\r\n", "SHOP_KEY", "s", "HOOK", "http://h"))
	equal(t, p.Providers["main"].Key, hostile)
	equal(t, p.Providers["main"].Headers[0].Value, "a${ORG}")
}

func TestPastedQueryMovesOutOfTheURL(t *testing.T) {
	p := mustParse(t, edit(t, "/v1", "/deployments/d/chat/completions?api-version=2024-10-21"), secrets).Providers["main"]
	equal(t, p.URL, "https://api.example.com/deployments/d")
	equal(t, p.Query, []policy.Param{{Name: "api-version", Value: "2024-10-21"}})
}

func TestDigestIgnoresSecretsOnly(t *testing.T) {
	want := mustParse(t, clean, secrets).Digest
	none := env()
	none.Secrets = policy.Secrets{NoProviderKeys: true, NoCallerKeys: true, NoWebhook: true}
	bare := mustParse(t, clean, none)
	equal(t, bare.Digest, want)
	equal(t, bare.Keys["shop"].Hash+bare.Providers["main"].Key+bare.Alerts.Webhook, "")
	equal(t, mustParse(t, clean, env("PROVIDER_KEY", "1", "ORG", "2", "SHOP_KEY", "3", "HOOK", "http://4")).Digest, want)

	for _, change := range [][]string{{"600", "601"}, {"0.42", "0.43"}, {"Bangkok", "Tokyo"}, {"/v1", "/v2"}, {"budget: 20", "budget: 21"}} {
		if mustParse(t, edit(t, change...), secrets).Digest == want {
			t.Errorf("the digest misses the change %q", change)
		}
	}
}

func TestParseMoneyIsExact(t *testing.T) {
	for text, want := range map[string]policy.Money{"0.07": 7e7, "$1.005": 1005e6, "99999999.999999999": 1e17 - 1, "1e-9": 1} {
		got, err := policy.ParseMoney(text)
		if got != want || err != nil {
			t.Errorf("%s: got %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "-1", "1,50", "€5", "1e-10", "1e99", "NaN", "1/3", "0x10"} {
		if got, err := policy.ParseMoney(text); err == nil {
			t.Errorf("%q was read as %s", text, got)
		}
	}
}

func TestSingleProvider(t *testing.T) {
	p, err := policy.SingleProvider(policy.Single{URL: "HTTP://localhost:11434", Key: "k", Limits: policy.Limits{RPM: 60}})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, p.Chain("anything", policy.Messages), []string{"anything"})
	equal(t, p.Model("anything").Provider.URL, "http://localhost:11434/v1")
	equal(t, p.Model("anything").Provider.Limits, policy.Limits{RPM: 60, Burst: 1})
}

func TestWithKeysCopies(t *testing.T) {
	p := mustParse(t, clean, secrets)
	joined := p.WithKeys([]*policy.Key{{Name: "shop", Tier: "vip"}, {Name: "new"}})
	equal(t, joined.Keys["shop"], p.Keys["shop"])
	equal(t, [2]int{len(p.Keys), len(joined.Keys)}, [2]int{1, 2})
}

func TestEveryExampleLoads(t *testing.T) {
	paths, _ := filepath.Glob("../../examples/*.yaml")
	if len(paths) == 0 {
		t.Fatal("no examples")
	}
	anything := policy.Options{Env: func(name string) (string, bool) { return strings.TrimPrefix(name, "SLACK_WEBHOOK"), true }}
	for _, path := range paths {
		if _, err := policy.Load(path, anything); err != nil {
			t.Error(err)
		}
	}
}

func TestErrorNamesTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "mine.yaml")
	if err := os.WriteFile(path, []byte(edit(t, "rpm", "rmp")), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := policy.Load(path, secrets)
	if want := path + `, line 10: models.big: "rmp" is not a field here: did you mean "rpm"?`; err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}
