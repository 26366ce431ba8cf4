package spend

import (
	"iter"

	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// maxNamedRows is the number of rows in a day from which new users are gathered as Others.
	maxNamedRows = 50_000
	// maxRows is the number from which new models are gathered too: under a wildcard, callers make up their names.
	maxRows = 60_000
	// maxParts is the number of parts in a day from which a row's further providers are gathered.
	maxParts = 200_000
)

// dailyUsage is what each user used of each model on one day. It is stored, like totals,
// so its exported fields are never renamed.
type dailyUsage struct {
	Rows map[rowKey]tally
	// Parts divides the rows by team and provider. What a row has beyond its parts was recorded without those.
	// They cannot be fields of rowKey: to the first release, rows would then have equal keys and replace each other.
	Parts       map[rowKey][]part
	PartCount   int
	Adjustments []Adjustment
}

type rowKey struct {
	Owner  work.Owner
	Model  string
	Others bool
}

type part struct {
	Team, Provider string
	Tally          tally
}

// A tally is the sums of one row.
type tally struct {
	Calls, Guesses                               int64 // Guesses are the calls whose usage was estimated
	Input, Cached, CacheWrite, Output, Reasoning int64
	Cost, Adjusted                               policy.Money // Adjusted is a part of Cost
}

func tallyOf(l line) tally {
	u := l.Usage
	t := tally{Calls: 1 + l.More, Input: u.Input, Cached: u.Cached, CacheWrite: u.CacheWrite, Output: u.Output, Reasoning: u.Reasoning, Cost: l.Amount}
	if u.Estimated {
		t.Guesses = t.Calls
	}
	if l.Correction != nil {
		t.Adjusted = l.Amount
	}
	return t
}

func (t tally) plus(u tally) tally {
	return tally{
		Calls: t.Calls + u.Calls, Guesses: t.Guesses + u.Guesses,
		Input: plus(t.Input, u.Input), Cached: plus(t.Cached, u.Cached), CacheWrite: plus(t.CacheWrite, u.CacheWrite),
		Output: plus(t.Output, u.Output), Reasoning: plus(t.Reasoning, u.Reasoning),
		Cost: plus(t.Cost, u.Cost), Adjusted: plus(t.Adjusted, u.Adjusted),
	}
}

func (t tally) negated() tally {
	return tally{-t.Calls, -t.Guesses, -t.Input, -t.Cached, -t.CacheWrite, -t.Output, -t.Reasoning, -t.Cost, -t.Adjusted}
}

func (u *dailyUsage) addEntry(e Entry, change tally) {
	key := u.add(e.Owner, e.Model, change)
	if e.knowsTeam() {
		u.addToPart(key, part{e.Team, e.Provider, change})
	}
	if e.Correction != nil {
		u.Adjustments = append(u.Adjustments, Adjustment{Correction: *e.Correction, Owner: e.Owner, Team: e.Team, At: e.At, Amount: e.Amount})
	}
}

// add returns the row that it added to. It never removes a row, so a correction finds the row of the entry that it corrects.
func (u *dailyUsage) add(o work.Owner, model string, change tally) rowKey {
	key := rowKey{Owner: o, Model: model}
	t, known := u.Rows[key]
	if !known && len(u.Rows) >= maxNamedRows {
		key.Owner.User, key.Others = "", true
		t, known = u.Rows[key]
	}
	if !known && len(u.Rows) >= maxRows {
		key.Model = policy.Wildcard
		t = u.Rows[key]
	}
	u.Rows[key] = t.plus(change)
	return key
}

func (u *dailyUsage) addToPart(key rowKey, change part) {
	parts := u.Parts[key]
	for i, p := range parts {
		if p.Team == change.Team && p.Provider == change.Provider {
			parts[i].Tally = p.Tally.plus(change.Tally)
			return
		}
	}
	if u.PartCount >= maxParts && change.Provider != policy.Wildcard {
		change.Provider = policy.Wildcard
		u.addToPart(key, change)
		return
	}
	if u.Parts == nil {
		u.Parts = map[rowKey][]part{}
	}
	u.Parts[key] = append(parts, change)
	u.PartCount++
}

// all yields the day's rows in no order.
func (u *dailyUsage) all(date string) iter.Seq[UsageRow] { return u.of(date, Filter{}) }

// of yields the rows of a filter's key and user.
func (u *dailyUsage) of(date string, filter Filter) iter.Seq[UsageRow] {
	return func(yield func(UsageRow) bool) {
		for key, rest := range u.Rows {
			if !filter.hasOwner(key.Owner) {
				continue
			}
			for _, p := range u.Parts[key] {
				rest = rest.plus(p.Tally.negated())
				if p.Tally.shows() && !yield(rowOf(date, key, p)) {
					return
				}
			}
			row := rowOf(date, key, part{Tally: rest})
			row.unassigned = true
			if rest.shows() && !yield(row) {
				return
			}
		}
	}
}

func (t tally) shows() bool { return t.Calls > 0 || t.Cost != 0 }

func rowOf(date string, key rowKey, p part) UsageRow {
	t := p.Tally
	return UsageRow{
		Day: date, Owner: key.Owner, Model: key.Model, Others: key.Others, Team: p.Team, Provider: p.Provider,
		Calls: t.Calls, Cost: t.Cost, Adjusted: t.Adjusted,
		Usage: work.Usage{Input: t.Input, Cached: t.Cached, CacheWrite: t.CacheWrite, Output: t.Output, Reasoning: t.Reasoning, Estimated: t.Guesses > 0},
	}
}
