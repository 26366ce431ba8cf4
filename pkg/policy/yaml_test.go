package policy_test

import (
	"testing"

	"github.com/sluice/sluice/pkg/policy"
)

// Released versions accept each of these, though the YAML standard or a stricter library may not.
func TestLooseYAMLKeepsItsMeaning(t *testing.T) {
	for providers, wantKey := range map[string]string{
		`{p: {url:"http://h", key:'a'}}`:                   "a",
		`{p:{url: http://h, drop:[x], key: a}}`:            "a",
		"\n  p: {url: http://h, key: %a}":                  "%a",
		`{p: {url: http://h, key: a]}}`:                    "a]",
		`{p: {url: http://h, key: a}}# comment`:            "a",
		`{p: {url: http://h, key: &clé a}}`:                "a",
		`{p: {url: http://h, key: "\ud83d\ude00"}}`:        "😀",
		`{p: {url: &u http://h:11434, key: *u}}`:           "http://h:11434",
		`{p: {url: http://h, drop: [&k a::b], key: *k}}`:   "a::b",
		"\n  p:\n    url: http://h\n    key: ,a # \x1b":    ",a",
		"\n  p:\n    url: http://h\n    key: |\n      a:b": "a:b",
		`{p: {url: http://h, drop: [&k a:b:], key: *k}}`:   "a:b:",
		`{p: {url: http://h, query: {"a:b":1}, key: a}}`:   "a",
	} {
		p, err := policy.Parse([]byte("providers: "+providers+"\nmodels: {m: {provider: p}}\n"), env())
		if err != nil {
			t.Errorf("%s: %v", providers, err)
		} else if got := p.Providers["p"].Key; got != wantKey {
			t.Errorf("%s: the key is %q, want %q", providers, got, wantKey)
		}
	}
}
