package status

import "github.com/sluice/sluice/internal/work"

// Flood is a user, or a key with no User, that sends more than can be served. Its Owner is zero if no one caller does.
type Flood struct {
	work.Owner

	// These are calls a second: its own, and everyone's.
	Sends   float64 `json:"sends"`
	Offered float64 `json:"offered"`
	Refused float64 `json:"refused"`
}
