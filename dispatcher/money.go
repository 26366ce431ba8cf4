package dispatcher

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/core"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/work"
)

func (d *Dispatcher) onMoney(owner work.Owner) {
	d.apply(func(now time.Time) {
		if d.term != nil {
			d.core.MoneyChanged(now, owner)
			d.alerts.Spent(now, owner, d.tiers.of(owner), d.ledger.Balances(now, owner))
		}
	})
}

func (d *Dispatcher) raiseAlerts(now time.Time, step core.Step) {
	for _, change := range step.Breakers {
		d.alerts.Breaker(now, change.Model, change.State, change.Reason)
	}
	for _, short := range step.Shortfalls {
		d.alerts.Exhausted(now, short.Owner, short.Tier, short.Scope, d.ledger.Balances(now, short.Owner))
	}
	for _, grant := range step.Grants {
		if grant.Hold > 0 {
			d.tiers.note(grant.Owner, grant.Tier)
		}
	}
}

// recallBudgets raises the alerts that the last dispatcher may have died before raising.
func (d *Dispatcher) recallBudgets(now time.Time) {
	d.alerts.Spent(now, work.Owner{}, "", d.ledger.Balances(now, work.Owner{}))
	for name := range d.policy().Keys {
		owner := work.Owner{Key: name}
		d.alerts.Spent(now, owner, "", d.ledger.Balances(now, owner))
	}
}

// forfeitLocked charges in full the holds that no worker has owned for two
// looks in a row. Their calls may have been billed, and nobody will say for how much.
func (d *Dispatcher) forfeitLocked() {
	running, unowned := d.workers.Attempts(), map[attempt.ID]bool{}
	for _, hold := range d.ledger.OpenHolds() {
		switch {
		case running[hold.Attempt]:
		case d.term.unowned[hold.Attempt]:
			d.cfg.Spend.Write(spend.Entry{Kind: spend.Forfeit, Attempt: hold.Attempt})
		default:
			unowned[hold.Attempt] = true
		}
	}
	d.term.unowned = unowned
}

// tiers remembers the tier of users who were lately granted money, which a settlement does not name.
type tiers struct{ recent, earlier map[work.Owner]string }

func (t *tiers) note(owner work.Owner, tier string) {
	const generation = 50_000 // more than can be running
	if t.recent == nil || len(t.recent) >= generation {
		t.recent, t.earlier = map[work.Owner]string{}, t.recent
	}
	t.recent[owner] = tier
}

func (t *tiers) of(owner work.Owner) string { return cmp.Or(t.recent[owner], t.earlier[owner]) }
