package store

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/pkg/policy"
)

// addCostTimeout bounds AddCost. The spend itself is recorded elsewhere.
const addCostTimeout = 5 * time.Second

// AddCost raises the cost in a job's result to cost. A job is cancelled at once, and
// what its attempts cost is known only later.
func (s *Jobs) AddCost(ctx context.Context, id string, cost policy.Money, retention time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, addCostTimeout)
	defer cancel()
	err := broker.Retry(ctx, func(ctx context.Context) error {
		record, err := s.read(ctx, id)
		switch {
		case errors.Is(err, ErrNotFound):
			return nil
		case err != nil:
			return err
		case record.Result == nil || record.Deleted() || record.Result.Problem == nil || record.Result.Cost >= cost:
			return nil
		}
		record.Result.Cost, record.Result.Amends = cost, record.Seq
		return s.overwrite(ctx, record.Seq, record, record.retention(retention))
	})
	if err != nil {
		s.log.Warn("could not add its cost to a cancelled job's result", "job", id, "cost_usd", cost.USD(), "error", err)
	}
}
