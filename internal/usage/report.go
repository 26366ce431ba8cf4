package usage

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/pkg/policy"
)

// Report is what was used between two budget days, both included.
type Report struct {
	From     string      `json:"from"`
	To       string      `json:"to"`
	Timezone string      `json:"timezone"`
	By       []Dimension `json:"by"`
	// Rows run by date, and within a date from the most costly down.
	Rows  []Row   `json:"rows"`
	Total Amounts `json:"total"`
}

// Row is one group's amounts.
type Row struct {
	Group
	Amounts
}

// Group has a value for each dimension that was asked for.
type Group struct {
	Month    string `json:"month,omitempty"`
	Day      string `json:"day,omitempty"`
	Team     string `json:"team,omitempty"`
	Key      string `json:"key,omitempty"`
	User     string `json:"user,omitempty"`
	Model    string `json:"model,omitempty"`
	Provider string `json:"provider,omitempty"`
	// Others stands for a key's users beyond the number that a day keeps by name.
	Others bool `json:"others,omitempty"`
}

// Amounts is what some calls used.
type Amounts struct {
	Calls            int64   `json:"calls"`
	InputTokens      int64   `json:"input_tokens"`
	CachedTokens     int64   `json:"cached_tokens"`      // a part of the input
	CacheWriteTokens int64   `json:"cache_write_tokens"` // another part of it
	OutputTokens     int64   `json:"output_tokens"`
	ReasoningTokens  int64   `json:"reasoning_tokens"` // a part of the output
	CostUSD          float64 `json:"cost_usd"`
	AdjustedUSD      float64 `json:"adjusted_usd,omitempty"` // the part of the cost that operators booked
	// Estimated says that a provider did not report all of it.
	Estimated bool `json:"estimated"`

	cost, adjusted policy.Money // summed in integers
}

func (a Amounts) plus(row spend.UsageRow) Amounts {
	cost, adjusted := a.cost+row.Cost, a.adjusted+row.Adjusted
	return Amounts{
		Calls: a.Calls + row.Calls, Estimated: a.Estimated || row.Estimated,
		InputTokens: a.InputTokens + row.Input, CachedTokens: a.CachedTokens + row.Cached, CacheWriteTokens: a.CacheWriteTokens + row.CacheWrite,
		OutputTokens: a.OutputTokens + row.Output, ReasoningTokens: a.ReasoningTokens + row.Reasoning,
		CostUSD: cost.USD(), AdjustedUSD: adjusted.USD(), cost: cost, adjusted: adjusted,
	}
}

// Read answers a query from the usage that a filter chooses, and lists the adjustments within it.
// A report of more than maxRows rows is refused with an [apierror.Problem].
func Read(ctx context.Context, from *spend.Snapshot, p *policy.Policy, q Query, filter spend.Filter, maxRows int) (Report, []spend.Adjustment, error) {
	report := Report{From: q.From.Format(time.DateOnly), To: q.To.Format(time.DateOnly), Timezone: p.Budget.Timezone.String(), By: q.By}
	filter.From, filter.To = report.From, report.To
	sums := map[Group]Amounts{}
	adjustments, err := from.Usage(ctx, p, filter, func(row spend.UsageRow) *apierror.Problem {
		g := groupOf(row, q.By)
		sums[g], report.Total = sums[g].plus(row), report.Total.plus(row)
		if len(sums) > maxRows {
			return apierror.Newf(apierror.InvalidRequest, "the report has more than %d rows: bring from and to closer, or name less in by", maxRows)
		}
		return nil
	})
	if err != nil {
		return report, nil, err
	}
	report.Rows = make([]Row, 0, len(sums))
	for g, amounts := range sums {
		report.Rows = append(report.Rows, Row{g, amounts})
	}
	slices.SortFunc(report.Rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(a.Month, b.Month), cmp.Compare(a.Day, b.Day), cmp.Compare(b.cost, a.cost), cmp.Compare(b.Calls, a.Calls),
			cmp.Compare(a.Team, b.Team), cmp.Compare(a.Key, b.Key), cmp.Compare(a.User, b.User),
			cmp.Compare(a.Model, b.Model), cmp.Compare(a.Provider, b.Provider))
	})
	return report, adjustments, nil
}

func groupOf(row spend.UsageRow, by []Dimension) (g Group) {
	for _, d := range by {
		switch d {
		case ByMonth:
			g.Month = row.Day[:len(monthOnly)]
		case ByDay:
			g.Day = row.Day
		case ByTeam:
			g.Team = row.Team
		case ByKey:
			g.Key = row.Key
		case ByUser:
			g.User, g.Others = row.User, row.Others
		case ByModel:
			g.Model = row.Model
		case ByProvider:
			g.Provider = row.Provider
		}
	}
	return g
}
