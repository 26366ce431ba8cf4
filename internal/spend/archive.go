package spend

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
)

// archiveClosed moves the usage of days that can no longer change from the totals to the archive,
// which keeps checkpoints small.
func (s *store) archiveClosed(ctx context.Context, t *totals) error {
	for date, usage := range t.Sheets {
		if date >= t.firstOpenDate() {
			continue
		}
		if err := putObject(ctx, s.archive, date, usage); err != nil {
			return fmt.Errorf("archive the usage of %s: %w", date, err)
		}
		t.Archived = append(t.Archived, date)
		delete(t.Sheets, date)
	}
	t.Archived = t.unexpired(t.Stored)
	return nil
}

// unexpired returns the dates that are still in the archive.
func (t *totals) unexpired(now time.Time) []string {
	first := t.budget.Day(now.Add(-usageRetention))
	return slices.DeleteFunc(slices.Clone(t.Archived), func(date string) bool { return date < first })
}

// dates returns, in order, the dates that have usage.
func (t *totals) dates(now time.Time) []string {
	dates := slices.AppendSeq(t.unexpired(now), maps.Keys(t.Sheets))
	slices.Sort(dates)
	return slices.Compact(dates)
}

// usageOf returns the usage of one of the totals' dates.
func (s *store) usageOf(ctx context.Context, t *totals, date string) (*dailyUsage, error) {
	if usage := t.Sheets[date]; usage != nil {
		return usage, nil
	}
	usage, err := s.readArchived(ctx, date)
	if err != nil {
		return nil, fmt.Errorf("read the usage of %s: %w", date, err)
	}
	return usage, nil
}

// readArchived returns the usage of a day that is in the archive. It tries until ctx ends, and
// for a while if the day is missing, since the replica that answers may not have the object yet.
func (s *store) readArchived(ctx context.Context, date string) (*dailyUsage, error) {
	const replicaTimeout = 10 * time.Second
	usage, shouldRetry, began := new(dailyUsage), s.retryPolicy(), time.Now()
	err := broker.Retry(ctx, func(context.Context) error { // a large object may take longer than one try is given
		err := getObject(ctx, s.archive, date, usage)
		lost := errors.Is(err, jetstream.ErrObjectNotFound) && time.Since(began) > replicaTimeout
		if lost || err != nil && ctx.Err() == nil && !shouldRetry(err) {
			return broker.Final(err)
		}
		return err
	})
	return usage, err
}
