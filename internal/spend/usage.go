package spend

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// maxNamedRows is the number of rows in a day from which new users are gathered as Others.
	maxNamedRows = 50_000
	// maxRows is the number from which new models are gathered too: under a wildcard, callers make up their names.
	maxRows = 60_000
)

// dailyUsage is what each user used of each model on one day. It is stored, like totals,
// so its exported fields are never renamed.
type dailyUsage struct{ Rows map[rowKey]tally }

type rowKey struct {
	Owner  work.Owner
	Model  string
	Others bool
}

// A tally is the sums of one row.
type tally struct {
	Calls, Guesses        int64 // Guesses are the calls whose usage was estimated
	Input, Cached, Output int64
	Cost                  policy.Money
}

func tallyOf(l line) tally {
	t := tally{Calls: 1 + l.More, Input: l.Usage.Input, Cached: l.Usage.Cached, Output: l.Usage.Output, Cost: l.Amount}
	if l.Usage.Estimated {
		t.Guesses = t.Calls
	}
	return t
}

// add never removes a row, so a correction finds the row of the entry that it corrects.
func (u *dailyUsage) add(o work.Owner, model string, change tally) {
	key := rowKey{Owner: o, Model: model}
	t, known := u.Rows[key]
	if !known && len(u.Rows) >= maxNamedRows {
		key.Owner.User, key.Others = "", true
		t, known = u.Rows[key]
	}
	if !known && len(u.Rows) >= maxRows {
		key.Model = policy.Wildcard
		t = u.Rows[key]
	}
	u.Rows[key] = tally{
		Calls:   t.Calls + change.Calls,
		Guesses: t.Guesses + change.Guesses,
		Input:   plus(t.Input, change.Input),
		Cached:  plus(t.Cached, change.Cached),
		Output:  plus(t.Output, change.Output),
		Cost:    plus(t.Cost, change.Cost),
	}
}

func (u *dailyUsage) rows(date string) []UsageRow {
	rows := make([]UsageRow, 0, len(u.Rows))
	for key, t := range u.Rows {
		if t.Calls > 0 {
			rows = append(rows, UsageRow{
				Day: date, Owner: key.Owner, Model: key.Model, Others: key.Others, Calls: t.Calls, Cost: t.Cost,
				Usage: work.Usage{Input: t.Input, Cached: t.Cached, Output: t.Output, Estimated: t.Guesses > 0},
			})
		}
	}
	slices.SortFunc(rows, func(a, b UsageRow) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.User, b.User), cmp.Compare(a.Model, b.Model))
	})
	return rows
}
