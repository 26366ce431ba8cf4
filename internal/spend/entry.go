// Package spend records what each attempt cost, and adds it up.
//
// A Book writes entries to a stream. A Ledger folds that stream into today's
// accounts, and checkpoints the fold so that the stream can be cut short.
package spend

import (
	"time"

	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/pkg/policy"
)

// Kind says what an Entry does.
type Kind string

// The kinds of entry.
const (
	// Hold sets aside the most that an attempt can cost.
	Hold Kind = "hold"
	// Settle says what an attempt cost, and frees its hold. With no amount and no usage it counts as no call.
	Settle Kind = "settle"
	// Forfeit turns a hold into spend in full, and needs only Attempt. A late Settle still corrects it, once.
	Forfeit Kind = "forfeit"
)

// Entry is one line of the book. It is stored, so its fields may be added to but never renamed.
type Entry struct {
	Kind    Kind           `json:"kind"`
	Attempt wire.AttemptID `json:"attempt,omitzero"`
	Owner   wire.Owner     `json:"owner,omitzero"`
	Model   string         `json:"model,omitempty"`
	At      time.Time      `json:"at,omitzero"`
	Amount  policy.Money   `json:"amount,omitempty"`
	Usage   wire.Usage     `json:"usage,omitzero"`
	// Held says of a Settle that there was a hold, whose owner, model and day then count.
	Held bool `json:"held,omitempty"`
}
