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
	m.DeadlinesAtRisk.WithLabelValues().Set(countAtRisk(current.Backlogs))
	setModelGauges(m, p, current.Models)
	d.countedMembers = setMemberMetrics(m, p, current.Models, d.countedMembers)
	setBudgetGauges(m, p, current.Spend)
	d.term.refusing = setRefusingGauges(m, current.Shortages, d.term.refusing)
}

func countAtRisk(backlogs []status.Backlog) (count float64) {
	for _, b := range backlogs {
		if b.AtRisk {
			count++
		}
	}
	return count
}

func setModelGauges(m *metrics.Metrics, p *policy.Policy, targets []status.Model) {
	type gauges struct{ queued, background, running, breaker, silent float64 }
	byName := map[string]gauges{}
	for _, target := range targets { // a pool is as well as its best member
		g, seen := byName[target.Name]
		if level := breakerLevels[target.Breaker]; !seen || level < g.breaker {
			g.breaker = level
		}
		ordinary, background := float64(target.Queued-target.BackgroundQueued), float64(target.BackgroundQueued)
		byName[target.Name] = gauges{
			g.queued + ordinary, g.background + background, g.running + float64(target.Running), g.breaker, max(g.silent, target.SilentFor.Seconds()),
		}
	}
	// The names that the wildcard takes are callers' text, so they share its label.
	byLabel := map[string]gauges{}
	for name, g := range byName {
		if model := p.Model(name); model != nil {
			sum := byLabel[model.Name]
			byLabel[model.Name] = gauges{
				sum.queued + g.queued, sum.background + g.background, sum.running + g.running, max(sum.breaker, g.breaker), max(sum.silent, g.silent),
			}
		}
	}
	for label, g := range byLabel {
		m.QueueDepth.WithLabelValues(label).Set(g.queued)
		m.BackgroundDepth.WithLabelValues(label).Set(g.background)
		m.Running.WithLabelValues(label).Set(g.running)
		m.BreakerState.WithLabelValues(label).Set(g.breaker)
		m.SilentFor.WithLabelValues(label).Set(g.silent)
	}
}

type memberID struct{ model, member string }

// setMemberMetrics adds to the counters what is new since the given totals, and returns the present ones.
func setMemberMetrics(m *metrics.Metrics, p *policy.Policy, targets []status.Model, counted map[memberID]status.Member) map[memberID]status.Member {
	type gauges struct{ load, running, breaker float64 }
	byLabel, totals := map[memberID]gauges{}, map[memberID]status.Member{}
	for _, target := range targets {
		model, member := p.Model(target.Name), target.Member
		if model == nil || member == nil {
			continue
		}
		id, label := memberID{target.Name, member.Name}, memberID{model.Name, member.Name}
		g, before := byLabel[label], counted[id]
		byLabel[label] = gauges{max(g.load, member.Load), g.running + float64(target.Running), max(g.breaker, breakerLevels[target.Breaker])}
		totals[id] = *member
		m.MemberTokens.WithLabelValues(label.model, label.member, "input").Add(float64(max(0, member.InputTokens-before.InputTokens)))
		m.MemberTokens.WithLabelValues(label.model, label.member, "cached_input").Add(float64(max(0, member.CachedTokens-before.CachedTokens)))
		m.MemberSpills.WithLabelValues(label.model, label.member).Add(float64(max(0, member.Spills-before.Spills)))
	}
	for label, g := range byLabel {
		m.MemberLoad.WithLabelValues(label.model, label.member).Set(g.load)
		m.MemberRunning.WithLabelValues(label.model, label.member).Set(g.running)
		m.MemberBreakerState.WithLabelValues(label.model, label.member).Set(g.breaker)
	}
	return totals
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

// budgetLabels are a scope, a period, and the name of a team or a key. A user's budget goes under its key, since users are callers' text.
type budgetLabels [3]string

// setRefusingGauges shows the shortages in place of those before, and returns what it has shown.
func setRefusingGauges(m *metrics.Metrics, shortages []status.Shortage, before map[budgetLabels]float64) map[budgetLabels]float64 {
	counts := map[budgetLabels]float64{}
	for _, s := range shortages {
		counts[budgetLabels{string(s.Budget.Scope), string(s.Budget.Period), cmp.Or(s.Budget.Team, s.Budget.Owner.Key)}]++
	}
	for labels := range before {
		if counts[labels] == 0 {
			m.BudgetsRefusing.DeleteLabelValues(labels[:]...)
		}
	}
	for labels, count := range counts {
		m.BudgetsRefusing.WithLabelValues(labels[:]...).Set(count)
	}
	return counts
}

func (d *Dispatcher) clearGauges() {
	m := d.cfg.Metrics
	for _, gauge := range []*prometheus.GaugeVec{
		m.QueueDepth, m.OldestWait, m.PoolSlots, m.Running, m.BreakerState, m.BudgetUsed, m.MonthlyBudgetUsed,
		m.SilentFor, m.BudgetsRefusing,
		m.MemberLoad, m.MemberRunning, m.MemberBreakerState, m.BackgroundDepth, m.DeadlinesAtRisk,
	} {
		gauge.Reset()
	}
}
