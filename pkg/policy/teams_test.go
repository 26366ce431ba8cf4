package policy_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/pkg/policy"
)

func TestMistakesInTeamsAndMonthlyBudgetsNameTheirField(t *testing.T) {
	const base = "providers: {p: {url: http://p}}\nmodels: {m: {provider: p}}\n"
	for yaml, want := range map[string]string{
		"teams: {web: {monthly_budget: -1}}":                                  "teams.web.monthly_budget",
		"teams: {web: {daily_budget: lots}}":                                  "teams.web.daily_budget",
		`teams: {" web": {}}`:                                                 "teams",
		"budget: {monthly: 0}":                                                "budget.monthly",
		"keys: [{name: a, key: s, team: web}]":                                ".team",
		"teams: {web: {}}\nkeys: [{name: a, key: s, team: wep}]":              "did you mean",
		"budget: {monthly: 1}":                                                "no price, so budget.monthly",
		"tiers: {free: {monthly_budget: 1}}":                                  `no price, so the monthly_budget of tier "free"`,
		"keys: [{name: a, key: s, monthly_budget: 1}]":                        `no price, so the monthly_budget of key "a"`,
		"teams: {t: {daily_budget: 1}}\nkeys: [{name: a, key: s, team: t}]":   `no price, so the daily_budget of team "t"`,
		"teams: {t: {monthly_budget: 1}}\nkeys: [{name: a, key: s, team: t}]": `no price, so the monthly_budget of team "t"`,
	} {
		if _, err := policy.Parse([]byte(base+yaml), policy.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", yaml, err, want)
		}
	}
}

func TestAMonthResetsAtTheStartOfTheFirst(t *testing.T) {
	for _, c := range [][3]string{
		{"UTC", "2026-12-31T23:59:59Z", "2027-01-01T00:00:00Z"},
		{"Asia/Bangkok", "2026-01-31T17:00:00Z", "2026-03-01T00:00:00+07:00"},
		{"America/New_York", "2026-03-01T12:00:00Z", "2026-04-01T00:00:00-04:00"},
		{"America/Asuncion", "2023-09-15T12:00:00Z", "2023-10-01T01:00:00-03:00"}, // that midnight was skipped
	} {
		zone, err := time.LoadLocation(c[0])
		if err != nil {
			t.Fatal(err)
		}
		now, _ := time.Parse(time.RFC3339, c[1])
		if got := (policy.Budget{Timezone: zone}).MonthlyReset(now).Format(time.RFC3339); got != c[2] {
			t.Errorf("%s at %s: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
}
