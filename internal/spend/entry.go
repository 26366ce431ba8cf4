// Package spend records what each attempt cost, and adds it up.
//
// Under a budget, the most that an attempt can cost is held before it starts, and
// settled at the real cost afterwards. A Writer appends each such step to a stream
// as an Entry. A Follower folds that stream, which means adding each message in
// turn to running totals, and so knows today's balances. The totals are saved as
// checkpoints, after which the stream's older messages can be purged.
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

// Entry is one change to an owner's money. It is stored, so its fields may be added to but never renamed.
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

// unheld reports whether the entry is a call that no budget waits on.
func (e Entry) unheld() bool { return e.Kind == Settle && !e.Held }

// empty reports whether the provider did nothing for the attempt.
func (e Entry) empty() bool { return e.Amount == 0 && e.Usage == work.Usage{} }

// plus adds without overflow, since a provider may report any usage at all.
func plus[N ~int64](a, b N) N {
	const maxSum = 4e18
	return min(a+min(b, maxSum), maxSum)
}

func plusUsage(a, b work.Usage) work.Usage {
	return work.Usage{
		Input:      plus(a.Input, b.Input),
		Cached:     plus(a.Cached, b.Cached),
		CacheWrite: plus(a.CacheWrite, b.CacheWrite),
		Output:     plus(a.Output, b.Output),
		Reasoning:  plus(a.Reasoning, b.Reasoning),
		Estimated:  a.Estimated || b.Estimated,
	}
}
