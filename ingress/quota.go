package ingress

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/pkg/policy"
)

type quotaView struct {
	Object  string       `json:"object"`
	Key     string       `json:"key,omitempty"`
	Team    string       `json:"team,omitempty"`
	User    string       `json:"user"`
	Tier    string       `json:"tier"`
	Buckets []bucketView `json:"buckets"`
	Budgets []budgetView `json:"budgets"`
}

// bucketView is a bucket of admission tokens.
type bucketView struct {
	Scope     budget.Scope `json:"scope"`
	Burst     int          `json:"burst"`
	Rate      float64      `json:"rate"`
	Remaining int          `json:"remaining"`
	Next      float64      `json:"next_token_seconds"`
}

type budgetView struct {
	Scope     budget.Scope  `json:"scope"`
	Period    budget.Period `json:"period"`
	Team      string        `json:"team,omitempty"`
	Limit     float64       `json:"limit_usd"`
	Spent     float64       `json:"spent_usd"`
	Held      float64       `json:"held_usd"`
	Remaining float64       `json:"remaining_usd"`
	ResetsAt  time.Time     `json:"resets_at"`
	// Binding marks the one with the least left, and among equals the one that resets last.
	Binding bool `json:"binding"`
}

// getQuota tells callers what is left of their admission tokens and their budgets.
func (in *Ingress) getQuota(ctx context.Context, x *exchange) *apierror.Problem {
	ctx, cancel := in.storeContext(ctx, 0)
	defer cancel()
	quota := quotaView{Object: "quota", Key: x.identity.owner.Key, User: x.identity.owner.User, Tier: x.identity.tier.Name, Buckets: []bucketView{}}
	quota.Team = x.caller.Policy.TeamOf(quota.Key)
	for _, id := range bucketsOf(x.caller.Key, x.identity) {
		level, err := in.buckets.Level(ctx, id)
		if err != nil {
			return in.storeUnavailable(err)
		}
		next := math.Ceil(level.Next.Seconds()*1000) / 1000
		quota.Buckets = append(quota.Buckets, bucketView{id.Scope(), id.Burst, id.Rate, level.Remaining, next})
	}
	budgets, problem := in.viewBudgets(ctx, x.caller.Policy, x.identity)
	if problem != nil {
		return problem
	}
	quota.Budgets = budgets
	return sendJSON(x, http.StatusOK, quota)
}

// viewBudgets asks the dispatcher, which alone knows what is held, how much of each budget is used.
func (in *Ingress) viewBudgets(ctx context.Context, p *policy.Policy, who identity) ([]budgetView, *apierror.Problem) {
	views := []budgetView{}
	budgets := slices.Collect(budget.Of(p, who.owner, who.jobTier()))
	if len(budgets) == 0 {
		return views, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 4*askTimeout)
	defer cancel()
	balances, err := bus.AskBalances.Ask(ctx, in.cfg.Conn.Bus, who.owner)
	if err != nil {
		return nil, apierror.Newf(apierror.StoreUnavailable, "No dispatcher is active to tell what has been spent. Try again shortly.").After(2 * time.Second)
	}
	now := time.Now()
	for _, b := range budgets {
		used := balances.For(b.ID)
		views = append(views, budgetView{
			Scope: b.Scope, Period: b.Period, Team: b.Team, Limit: b.Limit.USD(), Spent: used.Spent.USD(), Held: used.Held.USD(),
			Remaining: max(0, b.Limit-used.Spent-used.Held).USD(), ResetsAt: b.Period.Reset(p, now),
		})
	}
	binding := slices.MinFunc(views, func(a, b budgetView) int {
		return cmp.Or(cmp.Compare(a.Remaining, b.Remaining), b.ResetsAt.Compare(a.ResetsAt))
	})
	views[slices.Index(views, binding)].Binding = true
	return views, nil
}
