package bench

// Report is what came of a run.
type Report struct {
	Calls     int     `json:"calls"`
	Succeeded int     `json:"succeeded"`
	Seconds   float64 `json:"seconds"`    // from the start to the end of the last call
	PerSecond float64 `json:"per_second"` // calls that succeeded
	Events    int     `json:"events"`     // of streams, without [DONE]
	// Latency and FirstToken cover the calls that succeeded, from when each was due.
	Latency    Times `json:"latency_ms,omitzero"`
	FirstToken Times `json:"first_token_ms,omitzero"`
	// Lag is how late calls left. It is a part of Latency, and the generator's own doing.
	Lag      Times     `json:"lag_ms,omitzero"`
	Outcomes []Outcome `json:"outcomes"` // the commonest first
}

// Outcome counts the calls that ended in one way.
type Outcome struct {
	Status  int    `json:"status"` // 0 if none came
	Code    string `json:"code,omitempty"`
	Calls   int    `json:"calls"`
	Message string `json:"message,omitempty"` // the first such call's
}

// Count returns how many calls got an HTTP status.
func (r Report) Count(status int) (calls int) {
	for _, outcome := range r.Outcomes {
		if outcome.Status == status {
			calls += outcome.Calls
		}
	}
	return calls
}
