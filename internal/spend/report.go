package spend

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// maxAnswerRows bounds the memory of one call to Usage.
const maxAnswerRows = 2_000_000

// ErrBadRange marks a range of days that Usage cannot answer, through the asker's fault.
var ErrBadRange = errors.New("bad range of days")

// UsageRow is what one user used of one model on one day.
type UsageRow struct {
	work.Owner
	work.Usage

	Day   string       `json:"day"`
	Model string       `json:"model"`
	Calls int64        `json:"calls"`
	Cost  policy.Money `json:"cost"`
	// Others marks the row that gathers a key's users beyond the number that a day keeps by name.
	Others bool `json:"others,omitempty"`
}

// Usage returns the rows of the days from and to (as 2006-01-02) and of those between, sorted by day, key,
// user and model. It counts all that was stored before the call, and needs no dispatcher.
// While NATS is away it tries until ctx ends.
func (w *Writer) Usage(ctx context.Context, budget policy.Budget, from, to string) ([]UsageRow, error) {
	if err := checkRange(from, to); err != nil {
		return nil, err
	}
	w.flush()
	t, _, err := w.store.read(ctx, budget)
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
		usage := t.Sheets[date]
		if usage == nil {
			usage, err = w.store.readArchived(ctx, date)
			if err != nil {
				return nil, fmt.Errorf("read the usage of %s: %w", date, err)
			}
		}
		rows = append(rows, usage.rows(date)...)
		if len(rows) > maxAnswerRows {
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
