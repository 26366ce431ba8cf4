package ingress

import (
	"context"
	"math"
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/pkg/policy"
)

type quotaView struct {
	Object  string       `json:"object"`
	Key     string       `json:"key,omitempty"`
	User    string       `json:"user"`
	Tier    string       `json:"tier"`
	Buckets []bucketView `json:"buckets"`
	Budgets []budgetView `json:"budgets"`
}

type bucketView struct {
	Scope     budget.Scope `json:"scope"`
	Burst     int          `json:"burst"`
	Rate      float64      `json:"rate"`
	Remaining int          `json:"remaining"`
	Next      float64      `json:"next_token_seconds"`
}

type budgetView struct {
	Scope     budget.Scope `json:"scope"`
	Limit     float64      `json:"limit_usd"`
	Spent     float64      `json:"spent_usd"`
	Held      float64      `json:"held_usd"`
	Remaining float64      `json:"remaining_usd"`
	ResetsAt  time.Time    `json:"resets_at"`
}

func (in *Ingress) getQuota(ctx context.Context, x *exchange) *apierror.Problem {
	ctx, cancel := in.storeContext(ctx, 0)
	defer cancel()
	quota := quotaView{Object: "quota", Key: x.owner.Key, User: x.owner.User, Tier: x.tier.Name, Buckets: []bucketView{}}
	for _, id := range x.buckets() {
		level, err := in.buckets.Level(ctx, id)
		if err != nil {
			return in.storeDown(err)
		}
		next := math.Ceil(level.Next.Seconds()*1000) / 1000
		quota.Buckets = append(quota.Buckets, bucketView{id.Scope(), id.Burst, id.Rate, level.Remaining, next})
	}
	var problem *apierror.Problem
	if quota.Budgets, problem = in.budgets(ctx, x); problem != nil {
		return problem
	}
	return sendJSON(x, http.StatusOK, quota)
}

func (in *Ingress) budgets(ctx context.Context, x *exchange) ([]budgetView, *apierror.Problem) {
	views := []budgetView{}
	var keyBudget policy.Money
	if x.key != nil {
		keyBudget = x.key.DailyBudget
	}
	if x.tier.DailyBudget == 0 && keyBudget == 0 && x.policy.Budget.Daily == 0 {
		return views, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 4*askTimeout)
	defer cancel()
	accounts, err := bus.AskBalances.Ask(ctx, in.cfg.Conn.Bus, x.owner)
	if err != nil {
		return nil, apierror.Newf(apierror.StoreUnavailable, "No dispatcher is active to tell what has been spent. Try again shortly.").After(2 * time.Second)
	}
	reset := x.policy.Budget.Reset(time.Now())
	add := func(scope budget.Scope, limit policy.Money, a budget.Balance) {
		if limit > 0 {
			views = append(views, budgetView{scope, limit.USD(), a.Spent.USD(), a.Held.USD(), max(0, limit-a.Spent-a.Held).USD(), reset})
		}
	}
	add(budget.User, x.tier.DailyBudget, accounts.User)
	add(budget.Key, keyBudget, accounts.Key)
	add(budget.System, x.policy.Budget.Daily, accounts.System)
	return views, nil
}
