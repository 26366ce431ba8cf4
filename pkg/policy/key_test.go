package policy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/pkg/policy"
)

func TestWhatAnExpiryMeans(t *testing.T) {
	const text = "providers: {p: {url: 'http://h'}}\nmodels: {m: {provider: p}}\nkeys: [{name: a, key: s, expires: %s}]\nbudget: {timezone: America/New_York}"
	for typed, want := range map[string]string{
		"2027-06-30":                "2027-07-01T03:59:59Z",
		"2027-11-07":                "2027-11-08T04:59:59Z", // a day of 25 hours
		"2027-06-30T18:00:00+07:00": "2027-06-30T11:00:00Z",
		"2020-01-01":                "2020-01-02T04:59:59Z",
		"2027-02-30":                "keys[0].expires",
		"06/07/2027":                "keys[0].expires",
		"2027-06-30T18:00:00":       "keys[0].expires",
		"0001-01-01T00:00:00Z":      "keys[0].expires",
		"30d":                       "keys[0].expires", // it would start again at each reload
	} {
		p, err := policy.Parse(fmt.Appendf(nil, text, typed), policy.Options{})
		got := fmt.Sprint(err)
		if err == nil {
			got = p.Keys["a"].Expires.Format(time.RFC3339)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gave %s, want %s", typed, got, want)
		}
	}
}

func TestKeyFiles(t *testing.T) {
	folder := t.TempDir()
	write := func(name, text string) string {
		path := filepath.Join(folder, name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	path := write("policy.yaml", "providers: {p: {url: 'http://h', key_file: p.key}}\nmodels: {m: {provider: p}}\nkeys: [{name: a, key_file: a.key}]")
	without, err := policy.Load(path, policy.Options{Secrets: policy.Secrets{NoProviderKeys: true, NoCallerKeys: true}})
	if err != nil {
		t.Fatalf("a process that needs no secret needs no file: %v", err)
	}
	if _, err := policy.Load(path, policy.Options{}); !strings.Contains(fmt.Sprint(err), "providers.p.key_file") {
		t.Errorf("a missing file gave %v", err)
	}
	write("p.key", "provider\r\n")
	write("a.key", "caller\n")
	p, err := policy.Load(path, policy.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if p.Providers["p"].Key != "provider" || p.Keys["a"].Hash != policy.HashKey("caller") || p.Digest != without.Digest {
		t.Errorf("got %+v, %+v and digests %s, %s", p.Providers["p"], p.Keys["a"], p.Digest, without.Digest)
	}
	write("policy.yaml", "providers: {p: {url: 'http://h', key: k, key_file: p.key}}\nmodels: {m: {provider: p}}")
	if _, err := policy.Load(path, policy.Options{}); !strings.Contains(fmt.Sprint(err), "one of the two") {
		t.Errorf("a key and a key_file gave %v", err)
	}
}
