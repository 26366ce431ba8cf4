package spend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// maxNamedRows is the number of rows in a day from which new users are gathered as Others.
	maxNamedRows = 50_000
	// maxRows is the number from which new models are gathered too: under a wildcard, callers make up their names.
	maxRows = 60_000
	// maxAnswerRows bounds the memory of one call to Usage.
	maxAnswerRows = 2_000_000
)

// ErrBadRange marks a range of days that Usage cannot answer, through the asker's fault.
var ErrBadRange = errors.New("bad range of days")

// A sheet is one day's usage. It is stored, like totals.
type dailyUsage struct{ Rows map[rowKey]tally }

type rowKey struct {
	Owner  work.Owner
	Model  string
	Others bool
}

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
func (s *dailyUsage) add(o work.Owner, model string, change tally) {
	key := rowKey{Owner: o, Model: model}
	t, known := s.Rows[key]
	if !known && len(s.Rows) >= maxNamedRows {
		key.Owner.User, key.Others = "", true
		t, known = s.Rows[key]
	}
	if !known && len(s.Rows) >= maxRows {
		key.Model = policy.Wildcard
		t = s.Rows[key]
	}
	s.Rows[key] = tally{
		Calls:   t.Calls + change.Calls,
		Guesses: t.Guesses + change.Guesses,
		Input:   plus(t.Input, change.Input),
		Cached:  plus(t.Cached, change.Cached),
		Output:  plus(t.Output, change.Output),
		Cost:    plus(t.Cost, change.Cost),
	}
}

func (s *dailyUsage) rows(date string) []UsageRow {
	rows := make([]UsageRow, 0, len(s.Rows))
	for key, t := range s.Rows {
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

// Usage returns the rows of the days from and to (as 2006-01-02) and of those between, sorted by day, key,
// user and model. It counts all that was stored before the call, and needs no dispatcher.
// While NATS is away it tries until ctx ends.
func (b *Writer) Usage(ctx context.Context, budget policy.Budget, from, to string) ([]UsageRow, error) {
	if err := checkRange(from, to); err != nil {
		return nil, err
	}
	b.flush()
	t, _, err := b.store.read(ctx, budget)
	if err != nil {
		return nil, fmt.Errorf("read usage: %w", err)
	}
	dates := slices.AppendSeq(t.unexpired(time.Now()), maps.Keys(t.Sheets))
	slices.Sort(dates)
	var rows []UsageRow
	for _, date := range slices.Compact(dates) {
		if date < from || date > to {
			continue
		}
		s := t.Sheets[date]
		if s == nil {
			s = new(dailyUsage)
			// A replica may not have the object yet.
			if err := b.store.retry(ctx, func() error { return getObject(ctx, b.store.archive, date, s) }); err != nil {
				return nil, fmt.Errorf("read the usage of %s: %w", date, err)
			}
		}
		if rows = append(rows, s.rows(date)...); len(rows) > maxAnswerRows {
			return nil, fmt.Errorf("%w: it has more than %d rows; ask for the days before %s, then for the rest", ErrBadRange, maxAnswerRows, date)
		}
	}
	return rows, nil
}

func checkRange(from, to string) error {
	for _, date := range []string{from, to} {
		if _, err := time.Parse(time.DateOnly, date); err != nil {
			return fmt.Errorf("%w: %.40q is not a day; write it as 2026-01-31", ErrBadRange, date)
		}
	}
	if from > to {
		return fmt.Errorf("%w: %s is after %s; give the earlier day first", ErrBadRange, from, to)
	}
	return nil
}
