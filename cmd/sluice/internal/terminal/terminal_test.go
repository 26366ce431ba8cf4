package terminal_test

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/admin/overview"
	"github.com/sluice/sluice/cmd/sluice/internal/terminal"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/usage"
	"github.com/sluice/sluice/internal/work"
)

const hostile = "ไทย\x1b[2J\u009b\x7f\r\n\t\u202e\U000e0041"

func usageOf(users ...string) admin.Usage {
	u := admin.Usage{Report: usage.Report{From: "2026-01-01", To: "2026-01-07", Timezone: "UTC", By: []usage.Dimension{usage.ByKey, usage.ByUser}}}
	for _, user := range users {
		u.Total = admin.Amounts{Calls: 1200, InputTokens: 5, OutputTokens: 7, CostUSD: 0.000042}
		u.Rows = append(u.Rows, usage.Row{Group: usage.Group{Key: "shop", User: user}, Amounts: u.Total})
	}
	return u
}

func TestNoControlCharacterReachesTheTerminal(t *testing.T) {
	target, finding := work.Selector{Key: hostile, User: hostile}, overview.Finding{Title: hostile, Detail: hostile}
	callers := []overview.Caller{{Key: hostile, User: hostile}}
	status := overview.Status{
		Traffic: finding, Notices: []overview.Finding{finding}, Pauses: []work.Selector{target}, Keys: callers, Users: callers,
		Models:    []overview.Model{{Name: hostile, Condition: overview.Condition{Provider: hostile}}},
		Spend:     &overview.Spend{Users: []overview.Account{{Owner: work.Owner{User: hostile}}}},
		Processes: []overview.Process{{Host: hostile, Version: hostile}},
	}
	adjustment := admin.BookedAdjustment{Adjustment: admin.Adjustment{Owner: work.Owner{Key: hostile}, ID: hostile, Reason: hostile}}
	adjusted := usageOf("ann")
	adjusted.Adjustments = []admin.BookedAdjustment{adjustment}
	var out strings.Builder
	err := errors.Join(
		terminal.Status(&out, status), terminal.JSON(&out, status),
		terminal.Adjusted(&out, adjustment), terminal.Usage(&out, adjusted),
		terminal.Usage(&out, usageOf(hostile)), usageOf(hostile).WriteCSV(&out),
		terminal.Keys(&out, admin.KeyList{Keys: []admin.ListedKey{{Key: admin.Key{KeyJSON: control.KeyJSON{Name: hostile}}}}}),
		terminal.Paused(&out, admin.Paused{Selector: target}), terminal.Resumed(&out, target),
	)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.SplitSeq(out.String(), "\n") {
		if strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsGraphic(r) }) {
			t.Errorf("raw: %q", line)
		}
	}
	if !strings.Contains(out.String(), `ไทย\x1b[2J`) {
		t.Errorf("the name is not legible in:\n%s", &out)
	}
}

func TestJSONKeepsNamesExact(t *testing.T) {
	var out strings.Builder
	var back string
	if err := errors.Join(terminal.JSON(&out, hostile), json.Unmarshal([]byte(out.String()), &back)); err != nil || back != hostile {
		t.Errorf("got %q, %v", back, err)
	}
}

func TestCSVHasNoFormulas(t *testing.T) {
	for name, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", "  =1": "'  =1", "\t=1": `\t=1`,
		`a,"b"`: `a,"b"`, "ann@example.com": "ann@example.com",
	} {
		var out strings.Builder
		if err := usageOf(name).WriteCSV(&out); err != nil {
			t.Fatal(err)
		}
		records, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
		if err != nil || strings.Join(records[1], "|") != "shop|"+want+"|1200|5|0|7|0.000042|false|0|0|0" {
			t.Errorf("%q: got %q, %v", name, records, err)
		}
	}
}

func TestUsageTable(t *testing.T) {
	const want = `Usage from 2026-01-01 to 2026-01-07 (UTC)

KEY    USER  CALLS  INPUT  CACHED  CACHE WRITE  OUTPUT  REASONING  COST
shop   ann   1,200  5      0       0            7       0          $0.000042
total        1,200  5      0       0            7       0          $0.000042
`
	var out strings.Builder
	if err := terminal.Usage(&out, usageOf("ann")); err != nil || out.String() != want {
		t.Errorf("got %v and\n%s", err, &out)
	}
}
