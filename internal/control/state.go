package control

import (
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// State is everything in force at one moment. It never changes, so goroutines may share it.
type State struct {
	// Policy is the file's, with the created teams and keys added.
	Policy *policy.Policy
	Pauses []work.Selector
	// Blocks are those of the Pauses that also refuse new calls.
	Blocks []work.Selector
	// Generations tells the keys that have a name from the revoked ones that had it.
	Generations work.Generations
	// Keyless is true only if the file has no keys and none was ever created:
	// neither revoking the last key nor its expiry opens the API.
	Keyless bool
	// Keyed says that a key was created at some time.
	Keyed bool
	// FileError says why the file on disk is not the policy in force.
	FileError string

	byHash map[string]credential
}

func newState(file *policy.Policy, r record, fileError string) *State {
	s := &State{
		Policy:      r.addTeams(file).WithKeys(r.policyKeys()),
		Pauses:      slices.Concat(r.Pauses, r.ProviderPauses),
		Blocks:      r.Blocks,
		Keyless:     len(file.Keys) == 0 && !r.Keyed,
		Keyed:       r.Keyed,
		FileError:   fileError,
		byHash:      map[string]credential{},
		Generations: r.Generations,
	}
	for _, stored := range r.Keys {
		if file.Keys[stored.Name] == nil {
			for _, old := range stored.OldSecrets {
				s.byHash[old.Hash] = credential{s.Policy.Keys[stored.Name], &old}
			}
		}
	}
	// The file's keys come last, to win where a created key's secret was copied into the file.
	for _, keys := range []map[string]*policy.Key{s.Policy.Keys, file.Keys} {
		for key := range maps.Values(keys) {
			s.byHash[key.Hash] = credential{key: key}
		}
	}
	return s
}
