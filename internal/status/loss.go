package status

import "time"

// Loss is something that the store had, and has no longer. It is stored until an operator dismisses it.
type Loss struct {
	// What is one of "jobs", "results", "bodies", "spend", "usage", "ids" and "keys".
	What  string    `json:"what"`
	Text  string    `json:"text"` // what is missing, and what follows from that
	Found time.Time `json:"found"`
}
