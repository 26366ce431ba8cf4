package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/pkg/policy"
)

func describe(p *policy.Provider) string {
	return fmt.Sprintf("%s %s %v auth=%s cap=%s drop=%v usage=%t counts=%t refuses=%t",
		p.Kind, p.URL, p.APIs, p.AuthHeader, p.CapField, p.Drop, p.IncludeUsage, p.CountsMaxTokens, p.RefusesCapAboveTPM())
}

func withProvider(fields string) string {
	return "providers: {p: {" + fields + "}}\nmodels: {m: {provider: p}}"
}

func TestKindSetsOnlyDefaults(t *testing.T) {
	for fields, want := range map[string]string{
		`kind: deepseek`:                         "deepseek https://api.deepseek.com/v1 [chat responses] auth= cap=max_tokens",
		`kind: OpenAI`:                           "cap=max_completion_tokens drop=[] usage=true counts=true refuses=true",
		`kind: llama.cpp, url: "http://box"`:     "llamacpp http://box/v1 [chat embeddings responses messages completions rerank]",
		`kind: azure, url: "http://box"`:         "auth=api-key cap=max_completion_tokens",
		`kind: mistral, api: chat, drop: []`:     "[chat] auth= cap=max_tokens drop=[] usage=false",
		`kind: mistral, include_usage: true`:     "usage=true",
		`kind: groq, counts_max_tokens: false`:   "counts=false",
		`kind: generic, url: "https://groq.com"`: " https://groq.com/v1 [chat embeddings] auth= cap= drop=[] usage=true counts=false",

		// A host alone changes nothing that could fail a call.
		`url: "https://api.openai.com"`:                          "counts=true refuses=false",
		`url: "https://api.openai.com", counts_max_tokens: true`: "counts=true refuses=true",
		`url: "https://api.anthropic.com"`:                       "anthropic https://api.anthropic.com/v1 [chat embeddings messages]",
		`url: "https://api.groq.com/openai/v1"`:                  "[chat embeddings] ",
		`url: "https://shop.openai.azure.com/openai/v1"`:         "auth= cap= ",
	} {
		if got := describe(mustParse(t, withProvider(fields), secrets).Providers["p"]); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want it to hold %q", fields, got, want)
		}
	}
}

func TestKindMistakes(t *testing.T) {
	for fields, want := range map[string]string{`kind: antropic`: `did you mean "anthropic"`, `kind: azure`: "url: is missing"} {
		if _, err := policy.Parse([]byte(withProvider(fields)), secrets); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", fields, err, want)
		}
	}
}

func TestSingleProviderHasTheKindOfItsHost(t *testing.T) {
	p, err := policy.SingleProvider(policy.Single{URL: "https://api.deepseek.com"})
	if err != nil {
		t.Fatal(err)
	}
	provider := p.Providers["default"]
	equal(t, [2]string{provider.Kind, provider.CapField}, [2]string{"deepseek", "max_tokens"})
	equal(t, [3]bool{provider.Speaks(policy.Responses), provider.Speaks(policy.Rerank), provider.Speaks(policy.Messages)}, [3]bool{true, true, false})

	p, err = policy.SingleProvider(policy.Single{URL: "https://api.deepseek.com/anthropic/v1"})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, p.Providers["default"].Speaks(policy.Messages), true)
}
