// Package spend records what each attempt cost, and adds it up.
//
// Under a budget, the most that an attempt can cost is held before it starts, and
// settled at the real cost afterwards. A Writer appends each such step to a stream
// as an Entry. A Follower folds that stream, which means adding each message in
// turn to running totals, and so knows the balances of the day and the month. The
// totals are saved as checkpoints, after which the stream's older messages can be purged.
//
// The first release knows nothing of months, teams or providers, and must be able to share the
// store during an upgrade. So all that is stored of those is an addition that it can skip, and
// that can be made again if it writes a checkpoint without them. See upgrade.go.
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
	// Forfeit charges for a hold that nobody settled: its Amount if its Usage is Estimated, and else the whole hold.
	// A late Settle still corrects it, once.
	Forfeit Kind = "forfeit"
	// Running says that attempts of Attempt's epoch were still running At that time.
	// After a crash, it tells the time that they ran from the time that Sluice was down.
	Running Kind = "running"
	// assign gives a key's spend that was recorded with no word of teams to a Team.
	assign Kind = "assign"
)

// Entry is one change to an owner's money. It is stored, so its fields may be added to but never renamed.
type Entry struct {
	Kind    Kind         `json:"kind"`
	Attempt attempt.ID   `json:"attempt,omitzero"`
	Owner   work.Owner   `json:"owner,omitzero"`
	Model   string       `json:"model,omitempty"`
	At      time.Time    `json:"at,omitzero"`
	Amount  policy.Money `json:"amount,omitempty"`
	// Usage has, in a Hold, the estimated input and the most that the attempt can write.
	Usage    work.Usage `json:"usage,omitzero"`
	Choices  int64      `json:"choices,omitempty"` // of a Hold, if it asks for several answers
	Team     string     `json:"team,omitempty"`    // the one that the key was in
	Provider string     `json:"provider,omitempty"`
	// Multiplier is that of the service tier which a Hold's call asks for, if that is a dearer one.
	Multiplier policy.Multiplier `json:"multiplier,omitempty"`
	// Held says of a Settle that there was a hold, whose owner, team, model, provider and day then count.
	Held bool `json:"held,omitempty"`
	// UserBudget says of a Hold that its user has a monthly budget, and so needs a balance however many users the month has.
	UserBudget bool `json:"user_budget,omitempty"`
	// Correction makes a Settle an operator's adjustment, whose Amount may be negative.
	Correction *Correction `json:"correction,omitempty"`
}

// format is the version of all that this package stores.
const format = 1

// errNewerFormat stops a reader that would otherwise count wrongly.
var errNewerFormat = errors.New("spend was recorded by a newer version of Sluice; upgrade this process")

// unheld reports whether the entry is a call that no budget waits on.
func (e Entry) unheld() bool { return e.Kind == Settle && !e.Held }

// knowsTeam reports whether an empty Team means that the key was in none. The first release names neither team nor provider.
func (e Entry) knowsTeam() bool { return e.Provider != "" || e.Correction != nil }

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
