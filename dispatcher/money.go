package dispatcher

import (
	"time"

	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/wire"
)

func (d *Dispatcher) onMoney(owner wire.Owner) {
	d.apply(func(now time.Time) {
		if d.term != nil {
			d.core.MoneyChanged(now, owner)
			d.alerts.Spent(now, owner, "", d.ledger.Accounts(now, owner))
		}
	})
}

// recallBudgets raises the alerts that the last dispatcher may have died before raising.
func (d *Dispatcher) recallBudgets(now time.Time) {
	d.alerts.Spent(now, wire.Owner{}, "", d.ledger.Accounts(now, wire.Owner{}))
	for name := range d.policy().Keys {
		owner := wire.Owner{Key: name}
		d.alerts.Spent(now, owner, "", d.ledger.Accounts(now, owner))
	}
}

// forfeitLocked charges in full the holds that no worker has owned for two
// looks in a row. Their calls may have been billed, and nobody will say for how much.
func (d *Dispatcher) forfeitLocked() {
	running, unowned := d.workers.Attempts(), map[wire.AttemptID]bool{}
	for _, hold := range d.ledger.OpenHolds() {
		switch {
		case running[hold.Attempt]:
		case d.term.unowned[hold.Attempt]:
			d.cfg.Book.Write(spend.Entry{Kind: spend.Forfeit, Attempt: hold.Attempt})
		default:
			unowned[hold.Attempt] = true
		}
	}
	d.term.unowned = unowned
}
