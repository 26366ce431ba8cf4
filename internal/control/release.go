package control

import (
	"reflect"
	"slices"
)

// This file lets the first release share the record during an upgrade. That release reads the fields
// that it knows, and leaves out all others when it writes.

// edition marks a record whose writer knew of expiry, teams, monthly budgets, rotation, generations, blocks, paused providers and webhooks.
const edition = 1

// expiringPrefix starts the stored hash of a key that expires. The first release would accept such
// a key for ever, and with the prefix it never does.
const expiringPrefix = "expiring:"

// withDropped returns a record with what the first release left out when it replaced before, and whether there was any.
func (r record) withDropped(before record) (record, bool) {
	if r.Version == 0 || r.Edition >= edition || before.Edition < edition {
		return r, false
	}
	whole := r.clone()
	whole.Teams, whole.Generations, whole.ProviderPauses = before.Teams, before.Generations, before.ProviderPauses
	for _, block := range before.Blocks {
		if slices.Contains(r.Pauses, block) { // or that release has resumed it
			whole.Blocks = append(whole.Blocks, block)
		}
	}
	for i, key := range whole.Keys {
		// That release can create and revoke a key, but not change one.
		if j := slices.IndexFunc(before.Keys, func(k storedKey) bool { return k.SecretHash == key.SecretHash }); j >= 0 {
			whole.Keys[i] = before.Keys[j]
		}
	}
	return whole, !reflect.DeepEqual(whole, r)
}
