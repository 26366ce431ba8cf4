package terminal

import (
	"cmp"
	"io"
	"math"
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
		cells := row.Cells(u.By, func(name string) string { return cmp.Or(human.Truncate(name, maxName), none) })
		rows = append(rows, append(cells, amounts(row.Amounts)...))
	}
	total := make([]string, len(u.By))
	total[0] = "total"
	heading := append(headings(u.By), "CALLS", "INPUT", "CACHED", "CACHE WRITE", "OUTPUT", "REASONING", "COST")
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

func headings(by []usage.Dimension) (cells []string) {
	for _, d := range by {
		cells = append(cells, strings.ToUpper(string(d)))
	}
	return cells
}
