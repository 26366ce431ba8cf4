package terminal

import (
	"cmp"
	"encoding/csv"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/internal/human"
	"github.com/sluice/sluice/internal/usage"
	"github.com/sluice/sluice/internal/work"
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
		return []string{number(a.Calls), number(a.InputTokens), number(a.CachedTokens), number(a.CacheWriteTokens),
			number(a.OutputTokens), number(a.ReasoningTokens), when(a.Estimated, "~") + signedUSD(a.CostUSD)}
	}
	var rows [][]string
	for _, row := range u.Rows {
		cells := groupCells(row.Group, u.By, func(name string) string { return cmp.Or(human.Truncate(name, maxName), none) })
		rows = append(rows, append(cells, amounts(row.Amounts)...))
	}
	total := make([]string, len(u.By))
	total[0] = "total"
	heading := append(headings(u.By, strings.ToUpper), "CALLS", "INPUT", "CACHED", "CACHE WRITE", "OUTPUT", "REASONING", "COST")
	p.table(heading, append(rows, append(total, amounts(u.Total)...)))
	if u.Total.Estimated {
		p.linef("\n~ includes calls whose usage the provider did not report, charged by estimate")
	}
	p.adjustments(u.Adjustments)
	return p.writeTo(w)
}

func (p *page) adjustments(list []admin.BookedAdjustment) {
	var rows [][]string
	for _, a := range list {
		rows = append(rows, []string{a.At.Format(time.RFC3339), signedUSD(a.AmountUSD), adjustedParty(a), a.Reason})
	}
	p.table([]string{"ADJUSTMENTS INCLUDED", "AMOUNT", "FOR", "REASON"}, rows)
}

// Adjusted confirms an adjustment.
func Adjusted(w io.Writer, a admin.BookedAdjustment) error {
	return writeLine(w, cmp.Or(when(a.Repeated, "Had already booked "), "Booked ")+signedUSD(a.AmountUSD)+" to "+adjustedParty(a)+
		cmp.Or(when(a.MonthOnly, ", for this month"), ", for today and this month")+". Its id is "+human.Escape(a.ID)+".")
}

func adjustedParty(a admin.BookedAdjustment) string {
	switch {
	case a.Owner == work.Owner{}:
		return "the system"
	case a.User == a.Key:
		return human.Describe(work.Selector{Key: a.Key})
	default:
		return human.Describe(work.Selector{Key: a.Key, User: a.User})
	}
}

func signedUSD(dollars float64) string { return when(dollars < 0, "-") + human.USD(math.Abs(dollars)) }

// UsageCSV writes a report for a spreadsheet.
func UsageCSV(w io.Writer, u admin.Usage) error {
	integer := func(n int64) string { return strconv.FormatInt(n, 10) }
	dollars := func(amount float64) string { return strconv.FormatFloat(amount, 'f', -1, 64) }
	// New columns go at the end, since scripts pick them by position.
	records := [][]string{append(headings(u.By, strings.ToLower),
		"calls", "input_tokens", "cached_tokens", "output_tokens", "cost_usd", "estimated", "cache_write_tokens", "reasoning_tokens", "adjusted_usd")}
	for _, row := range u.Rows {
		records = append(records, append(groupCells(row.Group, u.By, notAFormula),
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

func headings(by []usage.Dimension, inCase func(string) string) (cells []string) {
	for _, d := range by {
		cells = append(cells, inCase(string(d)))
	}
	return cells
}

func groupCells(g usage.Group, by []usage.Dimension, write func(name string) string) (cells []string) {
	if g.Others {
		g.User = "(others)"
	}
	values := map[usage.Dimension]string{
		usage.ByMonth: g.Month, usage.ByDay: g.Day, usage.ByTeam: g.Team, usage.ByKey: g.Key,
		usage.ByUser: g.User, usage.ByModel: g.Model, usage.ByProvider: g.Provider,
	}
	for _, d := range by {
		cells = append(cells, write(values[d]))
	}
	return cells
}
