// Package spend records what each attempt cost, and adds it up.
//
// A Book writes entries to a stream. A Ledger folds that stream into today's
// accounts, and checkpoints the fold so that the stream can be cut short.
package spend

import (
	"errors"
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/work"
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
	Kind    Kind         `json:"kind"`
	Attempt attempt.ID   `json:"attempt,omitzero"`
	Owner   work.Owner   `json:"owner,omitzero"`
	Model   string       `json:"model,omitempty"`
	At      time.Time    `json:"at,omitzero"`
	Amount  policy.Money `json:"amount,omitempty"`
	Usage   work.Usage   `json:"usage,omitzero"`
	// Held says of a Settle that there was a hold, whose owner, model and day then count.
	Held bool `json:"held,omitempty"`
}

// format is the version of all that this package stores.
const format = 1

// errNewerFormat stops a reader that would otherwise count wrongly.
var errNewerFormat = errors.New("spend was recorded by a newer version of Sluice; upgrade this process")

// A batch is one message of the stream. A writer numbers its batches and sends
// one at a time, so a repeat is known by its number however late it comes.
type batch struct {
	Format int    `json:"v"`
	Writer string `json:"writer"`
	N      uint64 `json:"n"`
	Lines  []line `json:"lines"`
}

// A line is an entry, or the sum of several settles that had no hold.
type line struct {
	Entry

	More int64 `json:"more,omitempty"` // calls beyond the first
}

// unheld reports whether the entry is a call that no budget waits on.
func (e Entry) unheld() bool { return e.Kind == Settle && !e.Held }

// empty reports whether the provider did nothing for the attempt.
func (e Entry) empty() bool { return e.Amount == 0 && e.Usage == work.Usage{} }

// plus adds without overflow, since a provider may report any usage at all.
func plus[N ~int64](a, b N) N {
	const most = 4e18
	return min(a+min(b, most), most)
}

func plusUsage(a, b work.Usage) work.Usage {
	return work.Usage{
		Input:     plus(a.Input, b.Input),
		Cached:    plus(a.Cached, b.Cached),
		Output:    plus(a.Output, b.Output),
		Estimated: a.Estimated || b.Estimated,
	}
}
