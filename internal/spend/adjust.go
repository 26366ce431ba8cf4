package spend

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// maxAdjustments bounds those of one day, which every checkpoint lists.
const maxAdjustments = 10_000

// Correction is what sets an adjustment's entry apart from a call's.
type Correction struct {
	// ID makes a repeat harmless for writerRetention.
	ID     string `json:"id"`
	Reason string `json:"reason"`
	// MonthOnly leaves the day's balances alone, as suits a correction to an earlier day.
	MonthOnly bool `json:"month_only,omitempty"`
}

// Adjustment is an operator's signed correction to what an owner has spent. The zero owner is the system alone.
type Adjustment struct {
	Correction

	Owner  work.Owner
	Team   string
	At     time.Time
	Amount policy.Money
}

// Adjust books an adjustment now, to its owner and the team that the key is in, and returns it once it is stored.
// If one with its ID was booked before, it returns that one and books nothing.
func (w *Writer) Adjust(ctx context.Context, p *policy.Policy, a Adjustment) (_ Adjustment, repeated bool, err error) {
	t, _, err := w.store.read(ctx, p.Budget)
	if err != nil {
		return a, false, fmt.Errorf("read spend: %w", err)
	}
	// Each adjustment is the one batch of a writer of its own, so the fold counts it once even if two processes send it together.
	writer := "adjustment " + a.ID
	if mark, booked := t.Writers[writer]; booked {
		a, err = w.store.findRepeated(ctx, t, a, mark.Stored)
		return a, true, err
	}
	a.At, a.Team = w.store.conn.Clock.Now(), p.TeamOf(a.Owner.Key)
	if problem := t.checkAdjustment(p, a); problem != nil {
		return a, false, problem
	}
	// As a Settle of no calls, its money is counted by the first release too.
	entry := Entry{Kind: Settle, Owner: a.Owner, Team: a.Team, At: a.At, Amount: a.Amount, Correction: &a.Correction}
	return a, false, w.publish(ctx, batch{Format: format, Writer: writer, N: 1, Lines: []line{{Entry: entry, More: -1}}})
}

func (t *totals) checkAdjustment(p *policy.Policy, a Adjustment) *apierror.Problem {
	_, month := t.balancesAt(a.At, payer{Owner: a.Owner})
	spent := month.System.Spent
	switch {
	case a.Owner.User != "":
		spent = month.User.Spent
	case a.Owner.Key != "":
		spent = month.Key.Spent
	}
	today := t.Sheets[t.budget.Day(a.At)]
	switch {
	case a.Owner.Key != "" && p.Keys[a.Owner.Key] == nil && month.Key.Spent == 0: // a revoked key can still be corrected
		return apierror.Newf(apierror.InvalidRequest, "key %.60q is not a key, and has spent nothing this month: see sluice keys list", a.Owner.Key)
	case -a.Amount > spent:
		return apierror.Newf(apierror.InvalidRequest, "amount_usd takes off %s, but only %s was spent this month: take off at most that", -a.Amount, spent)
	case today != nil && len(today.Adjustments) >= maxAdjustments:
		return apierror.Newf(apierror.InvalidRequest, "a day takes at most %d adjustments: book the rest as one, tomorrow", maxAdjustments)
	}
	return nil
}

// findRepeated returns the adjustment that was stored at about a time with the ID of a, provided that a repeats it.
func (s *store) findRepeated(ctx context.Context, t *totals, a Adjustment, stored time.Time) (Adjustment, error) {
	first, last := t.budget.Day(stored.Add(-maxSkew)), t.budget.Day(stored.Add(maxSkew))
	for _, date := range t.dates(time.Now()) {
		if date < first || date > last {
			continue
		}
		usage, err := s.usageOf(ctx, t, date)
		if err != nil {
			return a, err
		}
		for _, earlier := range usage.Adjustments {
			switch {
			case earlier.ID != a.ID:
			case earlier.Correction == a.Correction && earlier.Owner == a.Owner && earlier.Amount == a.Amount:
				return earlier, nil
			default:
				return a, apierror.Newf(apierror.InvalidRequest, "id %q is that of a different adjustment: give this one its own", a.ID)
			}
		}
	}
	a.At = stored // the first release wrote a checkpoint, which keeps its money but not its details
	return a, nil
}
