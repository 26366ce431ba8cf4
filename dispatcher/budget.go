package dispatcher

import (
	"time"

	"github.com/sluice/sluice/dispatcher/internal/core"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// maxTiers bounds Dispatcher.tiers, at more users than can have calls running.
const maxTiers = 100_000

// onSpend hears that a hold of an owner was settled or forfeited, or that its spend was adjusted.
func (d *Dispatcher) onSpend(owner work.Owner) {
	d.apply(func(now time.Time) {
		if d.term != nil {
			d.core.MoneyChanged(now, owner)
			tier, _ := d.tiers.Peek(owner)
			d.alerts.Spent(now, owner, tier, d.spend.Balances(now, owner))
		}
	})
}

func (d *Dispatcher) raiseAlertsLocked(now time.Time, step core.Step) {
	for _, change := range step.Breakers {
		d.alerts.Breaker(now, change.Model, change.Member, change.State, change.Reason)
	}
	for _, fault := range step.AccountFaults {
		d.alerts.AccountFault(now, fault.Model, fault.Member, fault.Reason)
	}
	for _, shortfall := range step.Shortfalls {
		d.noteTierLocked(shortfall.Tier)
		d.alerts.Exhausted(now, shortfall.Owner, shortfall.Tier, shortfall.Scope, shortfall.Period, d.spend.Balances(now, shortfall.Owner))
	}
	for _, grant := range step.Grants {
		d.noteTierLocked(grant.Tier)
		if grant.Hold > 0 {
			d.tiers.Add(grant.Owner, grant.Tier)
		}
	}
}

// noteTierLocked logs that jobs were queued under a tier that the policy has since lost.
func (d *Dispatcher) noteTierLocked(tier string) {
	if tier != "" && d.control.Policy.Tiers[tier] == nil {
		d.lostTiers.Do(func() {
			d.cfg.Log.Warn("queued jobs have a tier that is not in the policy; they get the budgets and cap of their key's tier", "tier", tier)
		})
	}
}

// raiseMissedAlerts raises the alerts about budgets that the last dispatcher may have died before raising.
func (d *Dispatcher) raiseMissedAlerts(now time.Time) {
	for _, owner := range systemAndKeys(d.policy()) {
		d.alerts.Spent(now, owner, "", d.spend.Balances(now, owner))
	}
}

// systemAndKeys returns the owners that a policy names. Users are not among them, since callers make those up.
func systemAndKeys(p *policy.Policy) []work.Owner {
	owners := []work.Owner{{}}
	for name := range p.Keys {
		owners = append(owners, work.Owner{Key: name})
	}
	return owners
}
