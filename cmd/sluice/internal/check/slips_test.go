package check_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/cmd/sluice/internal/check"
	"github.com/sluice/sluice/pkg/policy"
)

func run(t *testing.T, file string) string {
	t.Helper()
	var out strings.Builder
	if err := check.Run(&out, file); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestWarnsOfLikelySlips(t *testing.T) {
	const usual = "providers: {p: {kind: openai}, other: {kind: anthropic, api: messages, translate: false}}\n"
	for text, want := range map[string]string{
		usual + `models: {"claude-*": {provider: p}}`:                                                                                        `"claude-*" is not a pattern`,
		usual + `models: {"*": {provider: p}}` + "\nkeys: [{name: k, key: the-secret-of-k, models: [gpt-*]}]":                                `keys.k.models: "gpt-*"`,
		usual + `models: {m: {provider: p}}` + "\nkeys: [{name: k, key: os.environ/SHOP_KEY}]":                                               "line 3: \"os.environ/SHOP_KEY\" is taken as it stands",
		usual + `models: {m: {provider: p, price: {input: 0.000003, output: 0.000015}}}`:                                                     "price of one token",
		usual + `models: {m: {provider: p, price: {input: 0.005, output: 0.015}}}`:                                                           "of a thousand",
		usual + `models: {m: {provider: p, price: {input: 15, output: 3}}}`:                                                                  "swapped",
		"providers: {p: {kind: openai, api: embeddings}, q: {kind: anthropic}}\nmodels: {m: {provider: p, fallback: [n]}, n: {provider: q}}": "n is never used here",
		usual + `models: {m: {provider: p, fallback: [n]}, n: {provider: other}}`:                                                            "n is never used",
		usual + `models: {m: {provider: p, fallback: [embedder]}, embedder: {provider: p}}`:                                                  "embedder can never answer",
		usual + `models: {m: {provider: p, fallback: [n], fallback_after: 1h}, n: {provider: p}}`:                                            "never reaches a fallback",
		usual + `models: {m: {provider: p, fallback: [smal]}, small: {provider: p}, "*": {provider: p}}`:                                     `did you mean "small"`,
		usual + `models: {m: {provider: p, upstream: openai/gpt}}`:                                                                           "write upstream: gpt",
		usual + `models: {m: {provider: p, prefill: true}}`:                                                                                  "cannot continue",
		"providers: {p: {kind: groq, key: os.environ/KEY}}\nmodels: {m: {provider: p}}":                                                      "write ${KEY}",
		"providers: {p: {kind: groq, key: Bearer abc}}\nmodels: {m: {provider: p}}":                                                          "give the key alone",
		"providers: {p: {kind: groq, url: \"https://api.openai.com\"}}\nmodels: {m: {provider: p}}":                                          "its url is of kind openai",
	} {
		file := filepath.Join(t.TempDir(), "policy.yaml")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if out := run(t, file); strings.Count(out, "warning: ") != 1 || !strings.Contains(out, want) {
			t.Errorf("%s\nwant one warning, with %q, in:\n%s", text, want, out)
		}
	}
}

func TestExamplesDrawNoWarning(t *testing.T) {
	files, _ := filepath.Glob("../../../../examples/*.yaml")
	for _, file := range append(files, "../../../../deploy/policy/policy.yaml") {
		text, _ := os.ReadFile(file)
		for _, name := range policy.Variables(text) {
			t.Setenv(name, strings.TrimPrefix(name, "SLACK_WEBHOOK"))
		}
		if out := run(t, file); strings.Contains(out, "warning: ") {
			t.Errorf("%s:\n%s", file, out)
		}
	}
}
