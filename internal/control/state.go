package control

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// State is everything in force at one moment. It never changes, so goroutines may share it.
type State struct {
	// Policy is the file's, with the created keys added.
	Policy *policy.Policy
	Pauses []work.Selector
	// Keyless is true only if the file has no keys and none was ever created:
	// revoking the last key does not open the API.
	Keyless bool
	// FileError says why the file on disk is not the policy in force.
	FileError string

	byHash map[string]*policy.Key
}

func newState(file *policy.Policy, r record, fileError string) *State {
	s := &State{
		Policy:    file.WithKeys(r.policyKeys()),
		Pauses:    r.Pauses,
		Keyless:   len(file.Keys) == 0 && !r.Keyed,
		FileError: fileError,
		byHash:    map[string]*policy.Key{},
	}
	// The file's keys come last, to win where a created key's secret was copied into the file.
	for _, keys := range []map[string]*policy.Key{s.Policy.Keys, file.Keys} {
		for key := range maps.Values(keys) {
			s.byHash[key.Hash] = key
		}
	}
	return s
}

// Authenticate returns the key that a secret belongs to, or nil.
func (s *State) Authenticate(secret string) *policy.Key { return s.byHash[policy.HashKey(secret)] }

// KeyInfo describes a key, without its secret or hash.
type KeyInfo struct {
	Name        string       `json:"name"`
	Source      Source       `json:"source"`
	Created     time.Time    `json:"created_at,omitzero"`
	Tier        string       `json:"tier"`
	NamesUsers  bool         `json:"names_users"`
	Burst       int          `json:"burst,omitempty"`
	Rate        float64      `json:"rate,omitempty"`
	MaxQueued   int          `json:"max_queued,omitempty"`
	DailyBudget policy.Money `json:"daily_budget,omitempty"`
	Models      []string     `json:"models,omitempty"`
	// Shadowed marks a created key that does not work, because the file has one of the same name.
	Shadowed bool `json:"shadowed,omitempty"`
}

// Source says where a key is kept.
type Source string

// The sources.
const (
	FromPolicy Source = "policy"
	Created    Source = "created"
)

// Keys lists the file's keys and the created ones, by name.
func (c *Control) Keys() []KeyInfo {
	c.mu.Lock()
	defer c.mu.Unlock()
	keys := []KeyInfo{}
	for _, key := range c.file.Keys {
		keys = append(keys, describe(key, FromPolicy))
	}
	for _, stored := range c.record.Keys {
		info := describe(stored.policyKey(), Created)
		info.Created, info.Shadowed = stored.Created, c.file.Keys[stored.Name] != nil
		keys = append(keys, info)
	}
	slices.SortStableFunc(keys, func(a, b KeyInfo) int { return strings.Compare(a.Name, b.Name) })
	return keys
}

func describe(k *policy.Key, source Source) KeyInfo {
	return KeyInfo{
		Name: k.Name, Source: source, Tier: k.Tier, NamesUsers: k.NamesUsers, Burst: k.Burst, Rate: k.Rate,
		MaxQueued: k.MaxQueued, DailyBudget: k.DailyBudget, Models: k.Models,
	}
}
