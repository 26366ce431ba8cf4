package work

// Selector is what an operator pauses: a model, a key, or one user.
type Selector struct {
	Model string `json:"model,omitempty"`
	Key   string `json:"key,omitempty"`
	User  string `json:"user,omitempty"` // of Key
}
