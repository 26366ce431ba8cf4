// Package usage groups recorded spend into the reports that operators and callers ask for.
package usage

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/pkg/policy"
)

// A Dimension is something that usage can be grouped by.
type Dimension string

// The dimensions.
const (
	ByMonth    Dimension = "month"
	ByDay      Dimension = "day"
	ByTeam     Dimension = "team"
	ByKey      Dimension = "key"
	ByUser     Dimension = "user"
	ByModel    Dimension = "model"
	ByProvider Dimension = "provider"
)

var dimensions = []Dimension{ByMonth, ByDay, ByTeam, ByKey, ByUser, ByModel, ByProvider}

const (
	// defaultDays is how many days a report covers when it is given no first day, and is not by month.
	defaultDays = 7
	monthOnly   = "2006-01"
)

// Query is a checked request for a report.
type Query struct {
	By       []Dimension
	From, To time.Time // the first day and the last, at midnight UTC
}

// ParseQuery checks a request as it was written, and fills in what is empty. A month stands for all its days.
func ParseQuery(budget policy.Budget, now time.Time, by, from, to string) (q Query, problem *apierror.Problem) {
	q.By, problem = parseDimensions(cmp.Or(by, string(ByDay)))
	if problem != nil {
		return q, problem
	}
	_, q.To, problem = parseDays("to", cmp.Or(to, budget.Day(now)))
	if problem != nil {
		return q, problem
	}
	defaultFrom := q.To.AddDate(0, 0, 1-defaultDays).Format(time.DateOnly)
	if slices.Contains(q.By, ByMonth) || len(to) == len(monthOnly) {
		defaultFrom = q.To.Format(monthOnly)
	}
	q.From, _, problem = parseDays("from", cmp.Or(from, defaultFrom))
	if problem == nil && q.From.After(q.To) {
		problem = apierror.Newf(apierror.InvalidRequest, "from (%s) is after to (%s): give the earlier day first", from, q.To.Format(time.DateOnly))
	}
	return q, problem
}

func parseDays(field, text string) (first, last time.Time, _ *apierror.Problem) {
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return day, day, nil
	}
	if month, err := time.Parse(monthOnly, text); err == nil {
		return month, month.AddDate(0, 1, -1), nil
	}
	return first, last, apierror.Newf(apierror.InvalidRequest, "%s: %.40q is not a day or a month; write it as 2026-01-31 or 2026-01", field, text)
}

// parseDimensions returns them in a fixed order. Grouping by user also groups by key, since two keys may have users of the same name.
func parseDimensions(list string) ([]Dimension, *apierror.Problem) {
	asked := map[Dimension]bool{}
	for word := range strings.SplitSeq(list, ",") {
		d := Dimension(strings.ToLower(strings.TrimSpace(word)))
		if !slices.Contains(dimensions, d) {
			return nil, apierror.Newf(apierror.InvalidRequest,
				"by: usage cannot be grouped by %.40q: use day, key, user or model, or team, provider or month, with commas between", word)
		}
		asked[d] = true
	}
	asked[ByKey] = asked[ByKey] || asked[ByUser]
	return slices.DeleteFunc(slices.Clone(dimensions), func(d Dimension) bool { return !asked[d] }), nil
}
