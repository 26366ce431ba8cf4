package dispatcher

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/pkg/policy"
)

var breakerLevels = map[status.BreakerState]float64{status.Closed: 0, status.HalfOpen: 1, status.Open: 2}

func (d *Dispatcher) setGaugesLocked(current status.Dispatcher) {
	m, p := d.cfg.Metrics, d.policy()
	if d.term.gaugePolicy != p { // a model or a key may have gone, and its label must go too
		d.clearGauges()
		d.term.gaugePolicy = p
	}
	m.OldestWait.WithLabelValues().Set(current.OldestWait.Seconds())
	m.PoolSlots.WithLabelValues().Set(float64(current.Slots))
	setModelGauges(m, p, current.Models)
	setBudgetGauges(m, p, current.Spend)
}

func setModelGauges(m *metrics.Metrics, p *policy.Policy, models []status.Model) {
	// The names that the wildcard takes are callers' text, so they share its label.
	type gauges struct{ queued, running, breaker float64 }
	byLabel := map[string]gauges{}
	for _, state := range models {
		if model := p.Model(state.Name); model != nil {
			g := byLabel[model.Name]
			g.queued += float64(state.Queued)
			g.running += float64(state.Running)
			g.breaker = max(g.breaker, breakerLevels[state.Breaker])
			byLabel[model.Name] = g
		}
	}
	for label, g := range byLabel {
		m.QueueDepth.WithLabelValues(label).Set(g.queued)
		m.Running.WithLabelValues(label).Set(g.running)
		m.BreakerState.WithLabelValues(label).Set(g.breaker)
	}
}

func setBudgetGauges(m *metrics.Metrics, p *policy.Policy, today status.Spend) {
	byKey := map[string]budget.Balance{}
	for _, spender := range today.Keys {
		byKey[spender.Key] = spender.Balance
	}
	month := today.Month
	for _, owner := range systemAndKeys(p) {
		team := p.TeamOf(owner.Key)
		balances := budget.NewBalances(
			budget.ByScope{System: today.System, Team: today.Teams[team], Key: byKey[owner.Key]},
			budget.ByScope{System: month.System, Team: month.Teams[team], Key: month.Keys[owner.Key]})
		for b := range budget.Of(p, owner, "") {
			gauge := m.BudgetUsed
			if b.Period == budget.Monthly {
				gauge = m.MonthlyBudgetUsed
			}
			gauge.WithLabelValues(string(b.Scope), cmp.Or(b.Team, b.Owner.Key)).Set(float64(balances.For(b.ID).Spent) / float64(b.Limit))
		}
	}
}

func (d *Dispatcher) clearGauges() {
	m := d.cfg.Metrics
	for _, gauge := range []*prometheus.GaugeVec{m.QueueDepth, m.OldestWait, m.PoolSlots, m.Running, m.BreakerState, m.BudgetUsed, m.MonthlyBudgetUsed} {
		gauge.Reset()
	}
}
