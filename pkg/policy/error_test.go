package policy_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/pkg/policy"
)

func mistakes(t *testing.T, text string) *policy.Error {
	t.Helper()
	_, err := policy.Parse([]byte(text), secrets)
	found, ok := errors.AsType[*policy.Error](err)
	if !ok {
		t.Fatalf("got %v, want mistakes", err)
	}
	if strings.Contains(err.Error(), "secret-") {
		t.Errorf("the error shows a secret: %v", err)
	}
	return found
}

func TestEachMistakeIsNamedOnce(t *testing.T) {
	const secondKey = "    daily_budget: 20\n"
	for _, c := range []struct{ old, typed, want string }{
		{"rpm: 600", "RPM: 600", `line 10: models.big: "RPM" is not a field here: did you mean "rpm"?`},
		{"rpm: 600", "rpm: -1", `line 10: models.big.rpm: "-1" is out of range`},
		{"rpm: 600", "rpm: 1,500", "thousands or decimals"},
		{"rpm: 600", "rpm: .nan", "is not a number"},
		{"rpm: 600", "rpm:", "line 10: models.big.rpm: has no value"},
		{"rpm: 600", "rpm: [600]", "expected a single value"},
		{"rpm: 600", "rpm: ${PROVIDER_KEY}", `"${PROVIDER_KEY}" is not a number`},
		{"rpm: 600", "rpm: 600\n    rpm: 700", `line 11: "rpm" is already set on line 10`},
		{"    rpm: 600", "\trpm: 600", "line 10: the line is indented with a tab"},
		{"    rpm: 600", "\u00a0   rpm: 600", "line 10: the line has a non-breaking space"},
		{"90000", "90.000", "without separators"},
		{"0.42", "0,42", "a comma splits a number"},
		{", output: 0.42", "", "models.big.price.output: is missing"},
		{"output: 0.42", "output: 1, cached_input: 3", "dearer than input"},
		{"30s", "soon", "is not a length of time"},
		{"32MB", "1GB", "write 1KB to 256MB"},
		{"0.9", "90", "0.9 or 90%"},
		{"Asia/Bangkok", "Local", "is not a time zone"},
		{"daily: 50", "daily: 0", "ambiguous"},
		{"https://", "", "line 3: providers.main.url: is not a web address"},
		{"https://", "https://me:secret-x@", "holds a login"},
		{"${PROVIDER_KEY}", "${UNSET}", "line 4: providers.main.key: the environment variable UNSET is not set"},
		{"${PROVIDER_KEY}", "$PROVIDER_KEY", "with braces"},
		{"${PROVIDER_KEY}", "${secret-x", "broken variable"},
		{"${PROVIDER_KEY}", "“secret-x”", "curly quotes"},
		{"${PROVIDER_KEY}", `"secret-x`, "not valid YAML"},
		{"${PROVIDER_KEY}", `"secret-x\ny"`, "line break"},
		{"${PROVIDER_KEY}", "secret-x\n    api: [openai]", "use one of chat, embeddings"},
		{"\n      X-Org: ${ORG}", " {X-Org=secret-x}", "have run together"},
		{"providers:", "```yaml\nproviders:", "Markdown fence"},
		{"${PROVIDER_KEY}", ">secret-x", "not valid YAML"},
		{"output: 0.42", "output: 0.42, cached_input:1", "have run together"},
		{"X-Org", "X Org", "is not a header's name"},
		{"${HOOK}", "hooks/secret-x", "alerts.webhook: is not a web address"},
		{"\n  webhook: ${HOOK}", " {webhook: ${HOOK}}", `put a variable in quotes`},
		{"provider: main", "provider: mian", `line 9: models.big.provider: "mian" is not a provider: did you mean "main"?`},
		{"[small]", "[smal]", `did you mean "small"?`},
		{"[small]", "[small, big]", "already in this chain"},
		{"  small:", "  *:", `in quotes: "*"`},
		{"tiers:", "default_model: huge\ntiers:", `default_model: "huge" is not a model`},
		{"team:", `"te\e[2Jam":`, "printable"},
		{"rate: 2.5", "burst: 5", "would never refill"},
		{"${SHOP_KEY}", `""`, "keys[0].key: is empty"},
		{"names_users: true", "tier: gold", `"gold" is not a tier`},
		{"names_users: true", "models: []", "remove the field to allow all"},
		{secondKey, secondKey + "  - {name: shop, key: secret-x}\n", "line 28: keys[1].name: \"shop\" is also the name of the key on line 24"},
		{secondKey, secondKey + "  - {name: other, key: secret-s}\n", "the same secret as the key on line 25"},
		{secondKey, secondKey + "  - secret-x\n", "expected a name and a key"},
		{"    price: 0\n", "", "line 17: models.small: has no price, so budget.daily cannot be kept"},
		{"    max_output: 1000\n", "", "line 8: models.big: has no bound on its output"},
		{"timeouts: {total", "---\ntimeouts: {total", "a second YAML document"},
	} {
		t.Run(c.want, func(t *testing.T) {
			if err := mistakes(t, edit(t, c.old, c.typed)); len(err.Mistakes) != 1 || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got:\n%v", err)
			}
		})
	}
}

func TestAllMistakesComeAtOnceInOrder(t *testing.T) {
	var lines []int
	for _, m := range mistakes(t, edit(t, "1h", "x", "600", "x", "https", "x")).Mistakes {
		lines = append(lines, m.Line)
	}
	equal(t, lines, []int{3, 10, 31})
}

func TestBudgetsReachOnlyWhatTheyCover(t *testing.T) {
	const base = `
providers:
  main: {url: "http://h"}
  vectors: {url: "http://h", api: embeddings}
models:
  bounded: {provider: main, price: 1, max_output: 10}
  unbounded: {provider: main, price: 1}
  unpriced: {provider: main}
  chained: {provider: main, price: 1, max_output: 10, fallback: unpriced}
  vectors: {provider: vectors, price: 1}
  text-embedding: {provider: main, price: {input: 1}}
tiers:
  capped: {max_tokens: 10}
`
	for key, want := range map[string]string{
		"tier: free": "",
		"daily_budget: 1, models: [bounded, vectors, text-embedding]":         "",
		"daily_budget: 1, models: unbounded, tier: capped":                    "",
		"daily_budget: 1, models: unbounded, tier: capped, names_users: true": "models.unbounded: has no bound",
		"daily_budget: 1, models: chained":                                    `models.unpriced: has no price, so the daily_budget of key "a"`,
	} {
		_, err := policy.Parse([]byte(base+"keys: [{name: a, key: a, "+key+"}]"), env())
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", key, err, want)
		}
	}
	// Without keys, a caller may name any tier.
	if err := mistakes(t, base+"  paid: {daily_budget: 1}"); len(err.Mistakes) != 2 {
		t.Errorf("got:\n%v", err)
	}
}

func TestOversizedAndOddFiles(t *testing.T) {
	bomb := "x-0: &a0 [x, x]\n"
	for i := range 60 {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for text, want := range map[string]string{
		"":                                   "providers: is missing",
		strings.Repeat("a: 1\n", 5000):       "too many entries",
		strings.Repeat("a", 5000) + ": 1":    "at most 200 bytes",
		"models: {llama3:8b: {provider: p}}": "a name that has a colon",
		"just words":                         "expected fields such as providers",
		"p\x00r\x00":                         "save the file as UTF-8",
		bomb + "keys: *a60":                  "expected a name and a key",
		"a: &a [*a]":                         "has no &anchor",
		strings.Repeat("[", 5000):            "nested more than 32 deep",
		strings.Repeat("- ", 5000):           "nested more than 32 deep",
		strings.Repeat("#", 1<<20+1):         "larger than 1MB",
		"keys: [" + strings.Repeat("{}, ", 1001) + "]": "at most 1000",
	} {
		if err := mistakes(t, text); !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(clean)
	f.Add("x-a: &a {url: 'http://h'}\nproviders: {p: {<<: [*a]}}\nmodels:\n  ? m\n  : provider: !!str |\n      p\n")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := policy.Parse([]byte(text), secrets)
		if err != nil {
			return
		}
		for name, m := range p.Models {
			if m.Provider == nil || m.Burst < 1 || m.Timeouts.Total <= 0 || len(p.Chain(name, m.Provider.APIs[0])) == 0 {
				t.Errorf("model %q is unusable: %+v", name, m)
			}
		}
	})
}
