package policy_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/pkg/policy"
)

func parseModel(fields string) (*policy.Policy, error) {
	return policy.Parse([]byte("providers: {p: {url: 'http://p.test/v1'}}\nmodels: {m: {provider: p, "+fields+"}}"), policy.Options{})
}

func TestDefaultsOfCachePrices(t *testing.T) {
	const million = 1_000_000
	for fields, want := range map[string]string{
		"":                  "$3.00 $3.00 $3.00",
		"cache_write: 3.75": "$3.00 $3.75 $3.75",
		"cache_write_1h: 6": "$3.00 $3.00 $6.00",
		"cached_input: 0.3, cache_write: 3.75, long_context: {from: 9, input: 6, output: 1}":               "$0.60 $7.50 $7.50",
		"cache_write_1h: 6, long_context: {from: 9, input: 6, output: 1, cached_input: 1, cache_write: 7}": "$1.00 $7.00 $12.00",
		"long_context: {from: 1000000, input: 6, output: 1}":                                               "$3.00 $3.00 $3.00",
	} {
		p, err := parseModel("price: {input: 3, output: 15, " + fields + "}")
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, tokens := range []policy.Tokens{{Cached: million}, {CacheWrite: million}, {CacheWrite: million, CacheWrite1h: million}} {
			tokens.Input = million
			got = append(got, p.Model("m").Price.CostOf(tokens).String())
		}
		equal(t, strings.Join(got, " "), want)
	}
}

func TestABadAmountNamesItsField(t *testing.T) {
	const price = "price: {input: 3, output: 15, "
	for fields, want := range map[string]string{
		price + "cache_write: -1}":                              "price.cache_write",
		price + "cache_write_1h: much}":                         "price.cache_write_1h",
		price + "long_context: {input: 6, output: 9}}":          "price.long_context.from",
		price + "long_context: {from: 0, input: 6, output: 9}}": "price.long_context.from",
		price + "long_context: {from: 9, input: 6}}":            "price.long_context.output",
		price + "long_context: 5}":                              "price.long_context",
		price + "service_tiers: {priority: 0}}":                 "price.service_tiers.priority",
		price + "service_tiers: {priority: .nan}}":              "price.service_tiers.priority",
		price + "service_tiers: {priority: }}":                  "price.service_tiers.priority",
		price + "service_tiers: {Priority: 2}}":                 "price.service_tiers.Priority",
		price + "service_tiers: [priority]}":                    "price.service_tiers",
		"context: 1M":                                           "m.context",
		"input_tpm: -5":                                         "m.input_tpm",
		"output_tpm: 1.5":                                       "m.output_tpm",
	} {
		if _, err := parseModel(fields); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error about %s", fields, err, want)
		}
	}
}
