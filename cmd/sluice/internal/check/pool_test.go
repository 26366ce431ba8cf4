package check_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func checkModel(t *testing.T, model string) string {
	t.Helper()
	const providers = `providers:
  a: {kind: openai, key: one}
  b: {kind: openai, key: two}
  copy: {kind: openai, key: one}
  project: {kind: openai, key: one, headers: {OpenAI-Project: other}}
  claude: {kind: anthropic, api: messages, translate: false}
  messages: {kind: anthropic, api: messages}
  untranslated: {kind: openai, translate: false}
`
	file := filepath.Join(t.TempDir(), "policy.yaml")
	if err := os.WriteFile(file, []byte(providers+"models: {n: {provider: a}, m: {"+model+"}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	return run(t, file)
}

func TestExplainsAPool(t *testing.T) {
	out := checkModel(t, "rpm: 600, fallback: [n], pool: [{provider: b, upstream: x, rank: 2}, {provider: a, concurrency: 4}, {provider: project, rpm: 60}]")
	rest := out
	for _, want := range []string{
		"m: a pool of 3 members", "all together to 600 calls a minute", "a higher rank", "if no member can serve",
		"m, member of rank 1: on a", "4 calls at once", "m, member of rank 2: on b, as x",
	} {
		_, after, found := strings.Cut(rest, want)
		if !found || strings.Contains(out, "warning: ") {
			t.Fatalf("want %q in its place, and no warning, in:\n%s", want, out)
		}
		rest = after
	}
}

func TestExplainsTranslation(t *testing.T) {
	out := checkModel(t, "provider: [a, messages]")
	for _, want := range []string{"messages calls are translated to responses", "chat calls are translated to messages", "takes no chat calls (translate: false)"} {
		if !strings.Contains(out, want) || strings.Contains(out, "warning: ") {
			t.Errorf("want %q, and no warning, in:\n%s", want, out)
		}
	}
}

func TestAddsUpAPoolsLimits(t *testing.T) {
	out := checkModel(t, "pool: [{provider: a, rpm: 100, concurrency: 4}, {provider: b, rpm: 500}]")
	if !strings.Contains(out, "add up to 600 calls a minute (one every 100ms)\n") {
		t.Error(out)
	}
}

func TestWarnsOfSlipsInAPool(t *testing.T) {
	for model, want := range map[string]string{
		"provider: [a, b, copy]":                          "a and copy have the same address and key",
		"provider: [untranslated, claude]":                "none of the same APIs",
		"pool: [a, {provider: b, rank: 2}]":               "a has no limit",
		"provider: [a, b], price: {input: 15, output: 3}": "swapped",
	} {
		if out := checkModel(t, model); strings.Count(out, "warning: ") != 1 || !strings.Contains(out, want) {
			t.Errorf("%s\nwant one warning, with %q, in:\n%s", model, want, out)
		}
	}
}
