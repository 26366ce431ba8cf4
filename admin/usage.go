package admin

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/pkg/policy"
)

// A Dimension is something that usage can be grouped by.
type Dimension string

// The dimensions.
const (
	ByDay   Dimension = "day"
	ByKey   Dimension = "key"
	ByUser  Dimension = "user"
	ByModel Dimension = "model"
)

var dimensions = []Dimension{ByDay, ByKey, ByUser, ByModel}

// defaultDays is how many days a report covers when it is given no first day.
const defaultDays = 7

// Usage is what was used between two budget days, both included.
type Usage struct {
	From     string      `json:"from"`
	To       string      `json:"to"`
	Timezone string      `json:"timezone"`
	By       []Dimension `json:"by"`
	// Rows run by day, and within a day from the most costly down.
	Rows  []UsageRow `json:"rows"`
	Total Amounts    `json:"total"`
}

// UsageRow is one group's amounts.
type UsageRow struct {
	Group
	Amounts
}

// Group has a value for each dimension that was asked for.
type Group struct {
	Day   string `json:"day,omitempty"`
	Key   string `json:"key,omitempty"`
	User  string `json:"user,omitempty"`
	Model string `json:"model,omitempty"`
	// Others stands for a key's users beyond the number that a day keeps by name.
	Others bool `json:"others,omitempty"`
}

// Amounts is what some calls used.
type Amounts struct {
	Calls        int64   `json:"calls"`
	InputTokens  int64   `json:"input_tokens"`
	CachedTokens int64   `json:"cached_tokens"` // a part of the input
	OutputTokens int64   `json:"output_tokens"`
	CostUSD      float64 `json:"cost_usd"`
	// Estimated says that a provider did not report all of it.
	Estimated bool `json:"estimated"`

	cost policy.Money // summed in integers
}

func (a Amounts) plus(row spend.UsageRow) Amounts {
	cost := a.cost + row.Cost
	return Amounts{
		Calls: a.Calls + row.Calls, InputTokens: a.InputTokens + row.Input, CachedTokens: a.CachedTokens + row.Cached,
		OutputTokens: a.OutputTokens + row.Output, CostUSD: cost.USD(), Estimated: a.Estimated || row.Estimated, cost: cost,
	}
}

func (s *Server) usage(r *http.Request) (report Usage, err error) {
	query, budget := r.URL.Query(), s.cfg.Control.State().Policy.Budget
	report.Timezone = budget.Timezone.String()
	report.By, err = parseDimensions(cmp.Or(strings.Join(query["by"], ","), string(ByDay)))
	if err != nil {
		return report, err
	}
	report.To = cmp.Or(query.Get("to"), budget.Day(time.Now()))
	last, _ := time.Parse(time.DateOnly, report.To) // Spend.Usage reports a malformed day
	report.From = cmp.Or(query.Get("from"), last.AddDate(0, 0, 1-defaultDays).Format(time.DateOnly))
	rows, err := s.cfg.Spend.Usage(r.Context(), budget, report.From, report.To)
	if errors.Is(err, spend.ErrBadRange) {
		return report, apierror.Newf(apierror.InvalidRequest, "%v", err)
	}
	report.Rows, report.Total = groupUsage(rows, report.By)
	return report, err
}

// parseDimensions returns them in a fixed order. Grouping by user also groups by key, since two keys may have users of the same name.
func parseDimensions(list string) ([]Dimension, error) {
	asked := map[Dimension]bool{}
	for word := range strings.SplitSeq(list, ",") {
		d := Dimension(strings.ToLower(strings.TrimSpace(word)))
		if !slices.Contains(dimensions, d) {
			return nil, apierror.Newf(apierror.InvalidRequest, "usage cannot be grouped by %q: use day, key, user or model, with commas between", word)
		}
		asked[d] = true
	}
	asked[ByKey] = asked[ByKey] || asked[ByUser]
	return slices.DeleteFunc(slices.Clone(dimensions), func(d Dimension) bool { return !asked[d] }), nil
}

func groupUsage(rows []spend.UsageRow, by []Dimension) (grouped []UsageRow, total Amounts) {
	sums := map[Group]Amounts{}
	for _, row := range rows {
		var g Group
		for _, d := range by {
			switch d {
			case ByDay:
				g.Day = row.Day
			case ByKey:
				g.Key = row.Key
			case ByUser:
				g.User, g.Others = row.User, row.Others
			case ByModel:
				g.Model = row.Model
			}
		}
		sums[g], total = sums[g].plus(row), total.plus(row)
	}
	grouped = make([]UsageRow, 0, len(sums))
	for g, amounts := range sums {
		grouped = append(grouped, UsageRow{g, amounts})
	}
	slices.SortFunc(grouped, func(a, b UsageRow) int {
		return cmp.Or(cmp.Compare(a.Day, b.Day), cmp.Compare(b.cost, a.cost), cmp.Compare(b.Calls, a.Calls),
			cmp.Compare(a.Key, b.Key), cmp.Compare(a.User, b.User), cmp.Compare(a.Model, b.Model))
	})
	return grouped, total
}
