package control

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const formatVersion = 1

// record is all that operators have changed. It is stored as one value, replaced by compare-and-set,
// so its limits are exact, nobody's text is part of a KV key, and nothing is left behind by a removal.
type record struct {
	Version int             `json:"v"`
	Keyed   bool            `json:"keyed,omitempty"` // a key was created at some time
	Keys    []storedKey     `json:"keys,omitempty"`
	Pauses  []work.Selector `json:"pauses,omitempty"`
}

type storedKey struct {
	Name        string       `json:"name"`
	Hash        string       `json:"hash"`
	Created     time.Time    `json:"created"`
	Tier        string       `json:"tier"`
	NamesUsers  bool         `json:"names_users,omitempty"`
	Burst       int          `json:"burst,omitempty"`
	Rate        float64      `json:"rate,omitempty"`
	MaxQueued   int          `json:"max_queued,omitempty"`
	DailyBudget policy.Money `json:"daily_budget,omitempty"`
	Models      []string     `json:"models,omitempty"`
}

func decodeRecord(data []byte) (record, error) {
	var r record
	if len(data) == 0 { // deleted by hand
		return r, nil
	}
	err := json.Unmarshal(data, &r)
	if r.Version > formatVersion {
		return record{}, fmt.Errorf("bucket %s has format %d, but this Sluice reads up to %d: upgrade it", bucket, r.Version, formatVersion)
	}
	if err != nil {
		return record{}, fmt.Errorf("bucket %s is damaged: restore it from a backup, or delete it to lose the created keys and pauses: %w", bucket, err)
	}
	return r, nil
}

func (r record) clone() record {
	r.Keys, r.Pauses = slices.Clone(r.Keys), slices.Clone(r.Pauses)
	return r
}

func (r record) keyIndex(name string) int {
	return slices.IndexFunc(r.Keys, func(k storedKey) bool { return k.Name == name })
}

func (r record) policyKeys() []*policy.Key {
	keys := make([]*policy.Key, len(r.Keys))
	for i, stored := range r.Keys {
		keys[i] = stored.policyKey()
	}
	return keys
}

func storeKey(k *policy.Key, now time.Time) storedKey {
	return storedKey{
		Name: k.Name, Hash: k.Hash, Created: now.UTC().Truncate(time.Second), Tier: k.Tier, NamesUsers: k.NamesUsers,
		Burst: k.Burst, Rate: k.Rate, MaxQueued: k.MaxQueued, DailyBudget: k.DailyBudget, Models: k.Models,
	}
}

func (k storedKey) policyKey() *policy.Key {
	return &policy.Key{
		Name: k.Name, Hash: k.Hash, Tier: k.Tier, NamesUsers: k.NamesUsers,
		Burst: k.Burst, Rate: k.Rate, MaxQueued: k.MaxQueued, DailyBudget: k.DailyBudget, Models: k.Models,
	}
}
