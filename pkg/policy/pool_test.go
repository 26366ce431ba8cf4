package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/pkg/policy"
)

// withPool puts a model's fields on the lines from 6 on.
func withPool(lines ...string) string {
	return "providers:\n  a: {url: 'http://a.test/v1'}\n  b: {url: 'http://b.test/v1'}\nmodels:\n  m:\n    " + strings.Join(lines, "\n    ") + "\n"
}

func TestMembersInheritAllButTheLimits(t *testing.T) {
	m := mustParse(t, withPool("rpm: 600", "upstream: base", "max_output: 10", "price: 1", "pool:",
		"- {provider: b, upstream: large, rank: 2, max_output: 20, price: 2}", "- {provider: b, rpm: 60}", "- a"), policy.Options{}).Models["m"]
	var got []string
	for _, member := range m.Targets() {
		got = append(got, fmt.Sprint(member.Name, " ", member.Upstream, " ", member.Rank, member.RPM, member.Shared.RPM, member.MaxOutput, member.Price.Input.USD()))
	}
	equal(t, got, []string{"b/base base 1 60 600 10 1", "a base 1 0 600 10 1", "b/large large 2 0 600 20 2"})
	equal(t, m.RPM, 600)
	equal(t, m.Target("a").Provider.URL, "http://a.test/v1")
	equal(t, m.Target("gone"), nil)
}

func TestAnyChangeToAPoolChangesTheDigest(t *testing.T) {
	seen := map[string]string{}
	for _, model := range []string{"provider: a", "provider: [a]", "provider: [a, b]", "provider: [b, a]", "pool: [a, {provider: b, rpm: 1}]", "pool: [a, {provider: b, rank: 2}]"} {
		digest := mustParse(t, withPool(model), policy.Options{}).Digest
		equal(t, seen[digest], "")
		seen[digest] = model
	}
}

func TestEachMistakeInAPoolIsNamedOnceByLine(t *testing.T) {
	for _, c := range []struct{ model, line, want string }{
		{"provider: []", "line 6", "names no provider"},
		{"pool: []", "line 6", "names no provider"},
		{"pool:", "line 6", "pool"},
		{"provider: [a, c]", "line 6", `"c"`},
		{"provider: a, b", "line 6", "[a, b]"},
		{"provider: [a, a]", "line 6", "a second time"},
		{"provider: [a, {provider: b}]", "line 6", "write pool:"},
		{"provider: a|pool: [b]", "line 6", "cannot stand beside pool"},
		{"provider: [a, b]|rank: 2", "line 7", `"rank"`},
		{"provider: [a, b]|rpm: -1", "line 7", "out of range"},
		{"pool:|- a|- {provider: a}", "line 8", "a second time"},
		{"pool:|- a|- {rpm: 5}", "line 8", "provider"},
		{"pool:|- a|- {provider: b, rank: 0}", "line 8", "from 1 to 100"},
		{"pool:|- a|- {provider: b, rmp: 5}", "line 8", `did you mean "rpm"`},
		{"pool:|- a|- {provider: b, fallback: [m]}", "line 8", `"fallback"`},
		{"pool:|- a|- {provider: [a, b]}", "line 8", "provider"},
		{"pool:|- a|- {provider: b, price: {input: 1}}", "line 8", "output"},
	} {
		got := mistakes(t, withPool(strings.Split(c.model, "|")...)).Error()
		if strings.Contains(got, "\n") || !strings.Contains(got, c.line+":") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s\nwant one mistake, on %s, with %s", c.model, got, c.line, c.want)
		}
	}
}

func TestABudgetNeedsAPriceAtEveryMember(t *testing.T) {
	for member, want := range map[string]string{
		"b":                                      `has no price at member "b"`,
		"{provider: b, price: 1}":                `no bound on its output at member "b"`,
		"{provider: b, price: 1, max_output: x}": "pool[1].max_output",
		"{provider: b, price: x}":                "line 8: models.m.pool[1].price",
	} {
		got := mistakes(t, withPool("pool:", "- {provider: a, price: 0}", "- "+member)+"budget: {daily: 5}").Error()
		if strings.Contains(got, "\n") || !strings.Contains(got, want) {
			t.Errorf("%s: got %s\nwant one mistake, with %s", member, got, want)
		}
	}
}
