package spend

import (
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/work"
)

// balances is what the system and each team, key and user has spent and holds. A balance of zero is left out.
type balances struct {
	System budget.Balance
	Teams  map[string]budget.Balance
	Keys   map[string]budget.Balance
	Users  map[work.Owner]budget.Balance
	// Unassigned has, by key, the money whose team is not known yet.
	Unassigned map[string]budget.Balance
}

// A payer is whose balances an entry changes.
type payer struct {
	work.Owner

	team       string
	unassigned bool // the team is not known
}

func newBalances() balances {
	return balances{
		Teams: map[string]budget.Balance{}, Keys: map[string]budget.Balance{},
		Users: map[work.Owner]budget.Balance{}, Unassigned: map[string]budget.Balance{},
	}
}

func (b *balances) of(p payer) budget.ByScope {
	return budget.ByScope{System: b.System, Team: b.Teams[p.team], Key: b.Keys[p.Key], User: b.Users[p.Owner]}
}

func (b *balances) add(p payer, change budget.Balance) {
	b.addAboveUser(p, change)
	if p.User != "" {
		addTo(b.Users, p.Owner, change)
	}
}

// addAboveUser changes the balances of a key, its team and the system, but no user's.
func (b *balances) addAboveUser(p payer, change budget.Balance) {
	b.System = plusBalance(b.System, change)
	if p.Owner == (work.Owner{}) { // an adjustment to the system alone
		return
	}
	addTo(b.Keys, p.Key, change)
	if p.unassigned {
		addTo(b.Unassigned, p.Key, change)
	} else if p.team != "" {
		addTo(b.Teams, p.team, change)
	}
}

func addTo[K comparable](byName map[K]budget.Balance, name K, change budget.Balance) {
	if sum := plusBalance(byName[name], change); sum != (budget.Balance{}) {
		byName[name] = sum
	} else {
		delete(byName, name)
	}
}

// plusBalance keeps Spent from going below zero, so that no correction lets a period have more than its budget.
func plusBalance(a, b budget.Balance) budget.Balance {
	return budget.Balance{Spent: max(0, plus(a.Spent, b.Spent)), Held: a.Held + b.Held}
}

func plusHeld(stored, pending budget.ByScope) budget.ByScope {
	stored.System.Held += pending.System.Held
	stored.Team.Held += pending.Team.Held
	stored.Key.Held += pending.Key.Held
	stored.User.Held += pending.User.Held
	return stored
}
