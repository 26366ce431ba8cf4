package usage

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/human"
)

// WriteCSV writes the report for a spreadsheet.
func (r Report) WriteCSV(w io.Writer) error {
	integer := func(n int64) string { return strconv.FormatInt(n, 10) }
	dollars := func(amount float64) string { return strconv.FormatFloat(amount, 'f', -1, 64) }
	var heading []string
	for _, d := range r.By {
		heading = append(heading, string(d))
	}
	// New columns go at the end, since scripts pick them by position.
	records := [][]string{append(heading,
		"calls", "input_tokens", "cached_tokens", "output_tokens", "cost_usd", "estimated", "cache_write_tokens", "reasoning_tokens", "adjusted_usd")}
	for _, row := range r.Rows {
		records = append(records, append(row.Cells(r.By, notAFormula),
			integer(row.Calls), integer(row.InputTokens), integer(row.CachedTokens), integer(row.OutputTokens),
			dollars(row.CostUSD), strconv.FormatBool(row.Estimated), integer(row.CacheWriteTokens), integer(row.ReasoningTokens), dollars(row.AdjustedUSD)))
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

// Cells returns the group's name in each dimension, as write gives it.
func (g Group) Cells(by []Dimension, write func(name string) string) (cells []string) {
	if g.Others {
		g.User = "(others)"
	}
	values := map[Dimension]string{
		ByMonth: g.Month, ByDay: g.Day, ByTeam: g.Team, ByKey: g.Key, ByUser: g.User, ByModel: g.Model, ByProvider: g.Provider,
	}
	for _, d := range by {
		cells = append(cells, write(values[d]))
	}
	return cells
}
