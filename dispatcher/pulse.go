package dispatcher

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/pkg/policy"
)

var breakerLevels = map[status.BreakerState]float64{status.Closed: 0, status.HalfOpen: 1, status.Open: 2}

func (d *Dispatcher) loadLocked(time.Time, struct{}) status.QueueCounts {
	load := d.core.QueueCounts()
	load.Seq = d.seq
	return load
}

func (d *Dispatcher) pulseLocked(now time.Time) {
	pulse := d.core.Status(now)
	pulse.Process, pulse.Load.Seq, pulse.Spend = d.cfg.ID, d.seq, d.ledger.Spend(now)
	pulse.Sent, d.term.sent = max(0, d.term.sent), min(0, d.term.sent)
	_ = bus.DispatcherStatuses.Publish(d.cfg.Conn.Bus, pulse) // there is another in a second
	d.setGauges(pulse)
}

func (d *Dispatcher) setGauges(pulse status.Dispatcher) {
	m, current := d.cfg.Metrics, d.policy()
	if d.term.gauged != current { // a model or a key may have gone
		d.clearGauges()
		d.term.gauged = current
	}
	m.OldestWait.WithLabelValues().Set(pulse.OldestWait.Seconds())
	m.PoolSlots.WithLabelValues().Set(float64(pulse.Slots))

	// The names that the wildcard takes are callers' text, so they share its label.
	type gauges struct{ queued, running, breaker float64 }
	byLabel := map[string]gauges{}
	for _, state := range pulse.Models {
		if model := current.Model(state.Name); model != nil {
			g := byLabel[model.Name]
			byLabel[model.Name] = gauges{
				g.queued + float64(state.Queued), g.running + float64(state.Running), max(g.breaker, breakerLevels[state.Breaker]),
			}
		}
	}
	for label, g := range byLabel {
		m.QueueDepth.WithLabelValues(label).Set(g.queued)
		m.Running.WithLabelValues(label).Set(g.running)
		m.BreakerState.WithLabelValues(label).Set(g.breaker)
	}

	used := func(scope budget.Scope, key string, spent, budget policy.Money) {
		if budget > 0 {
			m.BudgetUsed.WithLabelValues(string(scope), key).Set(float64(spent) / float64(budget))
		}
	}
	used(budget.System, "", pulse.Spend.System.Spent, current.Budget.Daily)
	spent := map[string]policy.Money{}
	for _, key := range pulse.Spend.Keys {
		spent[key.Key] = key.Spent
	}
	for name, key := range current.Keys {
		used(budget.Key, name, spent[name], key.DailyBudget)
	}
}

func (d *Dispatcher) clearGauges() {
	m := d.cfg.Metrics
	for _, gauge := range []*prometheus.GaugeVec{m.QueueDepth, m.OldestWait, m.PoolSlots, m.Running, m.BreakerState, m.BudgetUsed} {
		gauge.Reset()
	}
}
