package control

import (
	"maps"
	"slices"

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
	// Keyed says that a key was created at some time.
	Keyed bool
	// FileError says why the file on disk is not the policy in force.
	FileError string

	byHash map[string]*policy.Key
}

func newState(file *policy.Policy, r record, fileError string) *State {
	s := &State{
		Policy:    file.WithKeys(r.policyKeys()),
		Pauses:    slices.Concat(r.Pauses, r.ProviderPauses),
		Keyless:   len(file.Keys) == 0 && !r.Keyed,
		Keyed:     r.Keyed,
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
