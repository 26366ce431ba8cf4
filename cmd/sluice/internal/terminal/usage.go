package terminal

import (
	"cmp"
	"encoding/csv"
	"io"
	"strconv"
	"strings"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/internal/human"
)

// Usage writes a report as a table.
func Usage(w io.Writer, u admin.Usage) error {
	var p page
	if len(u.Rows) == 0 {
		p.linef("No usage from %s to %s (%s).", u.From, u.To, u.Timezone)
		return p.writeTo(w)
	}
	p.linef("Usage from %s to %s (%s)", u.From, u.To, u.Timezone)
	amounts := func(a admin.Amounts) []string {
		return []string{number(a.Calls), number(a.InputTokens), number(a.CachedTokens), number(a.OutputTokens),
			when(a.Estimated, "~") + human.USD(a.CostUSD)}
	}
	var rows [][]string
	for _, row := range u.Rows {
		cells := groupCells(row.Group, u.By, func(name string) string { return cmp.Or(human.Truncate(name, maxName), none) })
		rows = append(rows, append(cells, amounts(row.Amounts)...))
	}
	total := make([]string, len(u.By))
	total[0] = "total"
	heading := append(headings(u.By, strings.ToUpper), "CALLS", "INPUT", "CACHED", "OUTPUT", "COST")
	p.table(heading, append(rows, append(total, amounts(u.Total)...)))
	if u.Total.Estimated {
		p.linef("\n~ includes calls whose usage the provider did not report, charged by estimate")
	}
	return p.writeTo(w)
}

// UsageCSV writes a report for a spreadsheet.
func UsageCSV(w io.Writer, u admin.Usage) error {
	integer := func(n int64) string { return strconv.FormatInt(n, 10) }
	records := [][]string{append(headings(u.By, strings.ToLower), "calls", "input_tokens", "cached_tokens", "output_tokens", "cost_usd", "estimated")}
	for _, row := range u.Rows {
		records = append(records, append(groupCells(row.Group, u.By, notAFormula),
			integer(row.Calls), integer(row.InputTokens), integer(row.CachedTokens), integer(row.OutputTokens),
			strconv.FormatFloat(row.CostUSD, 'f', -1, 64), strconv.FormatBool(row.Estimated)))
	}
	return csv.NewWriter(w).WriteAll(records)
}

// notAFormula marks as text a name that a spreadsheet would otherwise run.
func notAFormula(name string) string {
	name = human.Escape(name)
	if strings.IndexAny(strings.TrimSpace(name), "=+-@＝＋－＠") == 0 {
		return "'" + name
	}
	return name
}

func headings(by []admin.Dimension, inCase func(string) string) (cells []string) {
	for _, d := range by {
		cells = append(cells, inCase(string(d)))
	}
	return cells
}

func groupCells(g admin.Group, by []admin.Dimension, write func(name string) string) (cells []string) {
	if g.Others {
		g.User = "(others)"
	}
	values := map[admin.Dimension]string{admin.ByDay: g.Day, admin.ByKey: g.Key, admin.ByUser: g.User, admin.ByModel: g.Model}
	for _, d := range by {
		cells = append(cells, write(values[d]))
	}
	return cells
}
