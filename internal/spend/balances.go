package spend

import (
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/work"
)

// balances is what the system, each key and each user has spent and holds. A balance of zero is left out.
type balances struct {
	System budget.Balance
	Keys   map[string]budget.Balance
	Users  map[work.Owner]budget.Balance
}

func newBalances() balances {
	return balances{Keys: map[string]budget.Balance{}, Users: map[work.Owner]budget.Balance{}}
}

func (b *balances) of(o work.Owner) budget.Balances {
	return budget.Balances{System: b.System, Key: b.Keys[o.Key], User: b.Users[o]}
}

func (b *balances) add(o work.Owner, change budget.Balance) {
	b.addAboveUser(o.Key, change)
	addTo(b.Users, o, change)
}

// addAboveUser changes the balances of a key and of the system, but no user's.
func (b *balances) addAboveUser(key string, change budget.Balance) {
	b.System = plusBalance(b.System, change)
	addTo(b.Keys, key, change)
}

func addTo[K comparable](byName map[K]budget.Balance, name K, change budget.Balance) {
	if sum := plusBalance(byName[name], change); sum != (budget.Balance{}) {
		byName[name] = sum
	} else {
		delete(byName, name)
	}
}

func plusBalance(a, b budget.Balance) budget.Balance {
	return budget.Balance{Spent: plus(a.Spent, b.Spent), Held: a.Held + b.Held}
}
