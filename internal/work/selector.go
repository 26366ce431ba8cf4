package work

// Selector picks the jobs that an operator pauses or cancels: those of a model, a key, or one user.
type Selector struct {
	Model string `json:"model,omitempty"`
	Key   string `json:"key,omitempty"`
	User  string `json:"user,omitempty"` // of Key
	// Provider narrows a pause to the targets at one provider: those of Model, or of every model.
	Provider string `json:"provider,omitempty"`
}
