package control

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	formatVersion = 1
	// maxGenerationsSize bounds the revoked names that are remembered. It is some 5,000 of 20 letters.
	maxGenerationsSize = 200 << 10
)

// record is all that operators have changed. It is stored as one value and replaced by compare-and-set.
// That makes its limits exact, keeps users' text out of KV keys, and lets a removal leave nothing behind.
type record struct {
	Version int             `json:"v"`
	Edition int             `json:"edition,omitempty"` // see release.go
	Keyed   bool            `json:"keyed,omitempty"`   // a key was created at some time
	Keys    []storedKey     `json:"keys,omitempty"`
	Teams   []storedTeam    `json:"teams,omitempty"`
	Pauses  []work.Selector `json:"pauses,omitempty"`
	// ProviderPauses stand apart, since the first release would read one as a pause of a whole model, or of all keyless callers.
	ProviderPauses []work.Selector `json:"provider_pauses,omitempty"`
	// Blocks are those of the Pauses that also refuse new calls.
	Blocks []work.Selector `json:"blocks,omitempty"`

	Generations work.Generations `json:"generations,omitempty"`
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
	r.Keys, r.Teams, r.Pauses = slices.Clone(r.Keys), slices.Clone(r.Teams), slices.Clone(r.Pauses)
	r.ProviderPauses, r.Blocks = slices.Clone(r.ProviderPauses), slices.Clone(r.Blocks)
	return r
}

// retire starts a name's next generation, and forgets the names that were revoked longest ago and that no key has.
func (r *record) retire(name string, file *policy.Policy, now time.Time) {
	next := work.Generations{}
	maps.Copy(next, r.Generations)
	// The time, so that a generation is not used again after a restore, and so that the oldest can be told.
	next[name] = max(next[name]+1, work.Generation(now.UnixMilli()))
	inUse, size := file.WithKeys(r.policyKeys()).Keys, 0
	for _, name := range slices.SortedFunc(maps.Keys(next), func(a, b string) int { return cmp.Compare(next[b], next[a]) }) {
		size += len(name) + len(`"":1700000000000,`)
		if size > maxGenerationsSize && inUse[name] == nil {
			delete(next, name)
		}
	}
	r.Generations = next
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

// checkKeys finds a created key whose budgets could not be kept under a policy file. Its error starts by naming the key.
func (r record) checkKeys(file *policy.Policy) error {
	p := r.addTeams(file)
	for _, key := range r.policyKeys() {
		if p.Keys[key.Name] != nil {
			continue
		}
		if err := p.CheckBudgets(key); err != nil {
			return fmt.Errorf("the created key %q: %w", key.Name, err)
		}
	}
	return nil
}

// storedKey is a created key as the record keeps it. Its money is stored exactly, in billionths of a dollar.
type storedKey struct {
	KeyJSON

	// SecretHash takes the place of Hash, which JSON leaves out so that no API can show it.
	SecretHash string      `json:"hash"`
	Created    time.Time   `json:"created"`
	OldSecrets []oldSecret `json:"old_secrets,omitempty"` // the latest first
}

func newStoredKey(key policy.Key, now time.Time) storedKey {
	stored := storedKey{Created: now.UTC().Truncate(time.Second)}
	stored.set(key)
	return stored
}

func (k *storedKey) set(key policy.Key) {
	k.KeyJSON, k.SecretHash = KeyJSON(key), key.Hash
	k.Hash = ""
	if !key.Expires.IsZero() {
		k.SecretHash = expiringPrefix + key.Hash
	}
}

func (k *storedKey) policyKey() *policy.Key {
	key := policy.Key(k.KeyJSON)
	key.Hash = k.SecretHash
	if !key.Expires.IsZero() { // if the expiry was dropped, the prefix stays and no secret matches
		key.Hash = strings.TrimPrefix(key.Hash, expiringPrefix)
	}
	return &key
}
