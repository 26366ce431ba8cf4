package admin

import (
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/spend"
)

// Spend is what every team and key has spent, as its budgets count it. Those that have spent nothing are left out.
type Spend struct {
	Day      string           `json:"day"`
	Timezone string           `json:"timezone"`
	Teams    map[string]Spent `json:"teams"`
	Keys     map[string]Spent `json:"keys"`
}

// Spent is the spend of one team or key, in US dollars.
type Spent struct {
	Today float64 `json:"today_usd"`
	Month float64 `json:"month_usd"`
	// These say that a part was charged by estimate.
	TodayEstimated bool `json:"today_estimated,omitempty"`
	MonthEstimated bool `json:"month_estimated,omitempty"`
}

func (s *Server) spend(r *http.Request) (Spend, error) {
	budget, now := s.cfg.Control.State().Policy.Budget, time.Now()
	snapshot, err := s.cfg.Spend.Snapshot(r.Context(), budget)
	if err != nil {
		return Spend{}, err
	}
	teams, keys := snapshot.Spent(now)
	return Spend{budget.Day(now), budget.Timezone.String(), spentInDollars(teams), spentInDollars(keys)}, nil
}

func spentInDollars(byName map[string]spend.Spent) map[string]Spent {
	dollars := make(map[string]Spent, len(byName))
	for name, spent := range byName {
		dollars[name] = Spent{spent.Today.USD(), spent.Month.USD(), spent.TodayEstimated, spent.MonthEstimated}
	}
	return dollars
}
