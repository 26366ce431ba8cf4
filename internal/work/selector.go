package work

import "github.com/sluice/sluice/pkg/policy"

// Selector picks the jobs that an operator pauses or cancels: those of a model, a key, or one user.
type Selector struct {
	Model string `json:"model,omitempty"`
	Key   string `json:"key,omitempty"`
	User  string `json:"user,omitempty"` // of Key
	// Provider narrows a pause to the targets at one provider: those of Model, or of every model.
	Provider string `json:"provider,omitempty"`
}

// Covers reports whether s selects all that other does. A key covers its users, and the wildcard the models that it serves.
func (s Selector) Covers(other Selector, p *policy.Policy) bool {
	if s.Model == "" && s.Provider == "" {
		return s.Key == other.Key && (s.User == "" || s.User == other.User)
	}
	underWildcard := s.Model == policy.Wildcard && other.Model != "" && p.Models[other.Model] == nil
	return (s.Model == "" || s.Model == other.Model || underWildcard) && (s.Provider == "" || s.Provider == other.Provider)
}

// FirstCovering returns the first of the selectors that covers s.
func (s Selector) FirstCovering(selectors []Selector, p *policy.Policy) (_ Selector, found bool) {
	for _, wider := range selectors {
		if wider.Covers(s, p) {
			return wider, true
		}
	}
	return Selector{}, false
}
