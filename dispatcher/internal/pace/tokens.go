package pace

import "time"

// Tokens limits tokens a minute. It may go into debt, so that a call larger than the
// burst still goes and is paid off afterwards. The zero value is no limit.
//
// A call must pass two buckets. One counts all that it may use, which keeps
// the total within the limit whatever it does use. The other counts what it is
// likely to use, which keeps calls spaced when large refunds come together.
type Tokens struct {
	rate             float64 // a second
	burst            float64
	reserved, likely float64       // the buckets' levels
	at               time.Duration // when they were right
	// surplus is what refunds could not put into a full bucket. It covers the part of later reservations
	// that is likely to come back too, so callers who ask for far more than they use do not waste the limit.
	surplus float64
	// saving is how far the buckets may fill beyond the burst, until savingEnds, for a call that takes only spare tokens.
	saving     Need
	savingEnds time.Duration

	limit      float64 // the configured tokens a second, which rate is below while it is eased
	easings    int
	easedUntil time.Duration
}

// Need is what a call asks for.
type Need struct {
	Reserved float64
	Likely   float64 // at most Reserved
}

// SetLimit changes the rate and the burst.
func (t *Tokens) SetLimit(now time.Duration, tpm, burst int64) {
	t.refill(now)
	unlimited := t.rate == 0
	t.limit, t.burst = float64(tpm)/60, float64(burst)
	t.setEasings(t.easings)
	if burst <= 0 {
		t.burst = t.limit
	}
	if unlimited {
		t.reserved, t.likely, t.surplus = t.burst, t.burst, 0
	}
	t.reserved, t.likely = min(t.reserved, t.burst), min(t.likely, t.burst)
}

// Ease lowers the rate a little after a refusal. A provider that counts in windows has no room
// for the burst, nor for errors in estimates, and spacing calls cannot make that room while their sizes vary.
func (t *Tokens) Ease(now, pause time.Duration) {
	const maxEasings = 3
	t.refill(now)
	t.setEasings(min(t.easings+1, maxEasings))
	t.easedUntil = now + holdAfter(pause)<<maxDoublings
}

func (t *Tokens) setEasings(n int) {
	const step = 0.025
	t.easings, t.rate = n, t.limit*(1-step*float64(n))
}

// Seconds returns how long it takes to earn so many tokens; 0 without a limit.
func (t *Tokens) Seconds(tokens float64) float64 {
	if t.rate == 0 {
		return 0
	}
	return tokens / t.rate
}

// ReadyAt returns the first moment at which a call may go.
func (t *Tokens) ReadyAt(n Need) time.Duration {
	return t.earnedAt(max(min(n.Reserved-t.covered(n), t.burst)-t.reserved, min(n.Likely, t.burst)-t.likely))
}

// SaveFor returns the first moment at which a call may go and leave nine tenths of the burst to others.
// Where other calls go into debt, such a call saves up first: the buckets are let fill that far, until EndSaving.
func (t *Tokens) SaveFor(now time.Duration, n Need) time.Duration {
	const patience = 10 * time.Second // for a call that has gone away
	if t.rate == 0 {
		return 0
	}
	kept := t.burst - t.burst/spareShare
	goal := Need{Reserved: kept + n.Reserved - t.covered(n), Likely: kept + n.Likely}
	at := t.earnedAt(max(goal.Reserved-t.reserved, goal.Likely-t.likely))
	slack := t.burst - kept // so that a refund which overshoots the goal is not lost
	t.saving = Need{Reserved: max(t.saving.Reserved, goal.Reserved+slack), Likely: max(t.saving.Likely, goal.Likely+slack)}
	t.savingEnds = max(at, now) + patience
	return at
}

// EndSaving brings the buckets back to the size of the burst.
func (t *Tokens) EndSaving() { t.saving = Need{} }

// size returns how much each bucket holds.
func (t *Tokens) size() (reserved, likely float64) {
	return max(t.burst, t.saving.Reserved), max(t.burst, t.saving.Likely)
}

// Take reserves a call's tokens.
func (t *Tokens) Take(now time.Duration, n Need) {
	if t.rate == 0 {
		return
	}
	covered := t.covered(n)
	t.surplus -= covered
	t.refill(now)
	t.reserved -= n.Reserved - covered
	t.likely -= n.Likely
}

// Correct replaces what a call took by what it used.
func (t *Tokens) Correct(now time.Duration, n Need, used float64) {
	if t.rate == 0 {
		return
	}
	t.refill(now)
	maxReserved, maxLikely := t.size()
	t.likely = min(t.likely+n.Likely-used, maxLikely)
	t.reserved += n.Reserved - used
	if t.reserved > maxReserved {
		t.reserved, t.surplus = maxReserved, min(t.surplus+t.reserved-maxReserved, 60*t.rate)
	}
}

// Debt returns how long it takes to be out of debt.
func (t *Tokens) Debt(now time.Duration) time.Duration {
	return max(0, t.earnedAt(-min(t.reserved, t.likely))-now)
}

// Drain removes all credit, and leaves at least a debt that takes so long to pay.
func (t *Tokens) Drain(now, debt time.Duration) {
	t.refill(now)
	level := -debt.Seconds() * t.rate
	t.reserved, t.likely, t.surplus = min(t.reserved, level), min(t.likely, level), 0
}

func (t *Tokens) earnedAt(tokens float64) time.Duration {
	return t.at + seconds(t.Seconds(max(0, tokens)))
}

func (t *Tokens) covered(n Need) float64 { return min(t.surplus, n.Reserved-n.Likely) }

func (t *Tokens) refill(now time.Duration) {
	earned := (now - t.at).Seconds() * t.rate
	t.at = now
	if t.easings > 0 && now >= t.easedUntil {
		t.setEasings(t.easings - 1)
		t.easedUntil = now + minHold
	}
	if now > t.savingEnds {
		t.EndSaving()
	}
	maxReserved, maxLikely := t.size()
	if t.saving == (Need{}) { // an idle limit must not save up
		t.surplus = max(0, t.surplus-max(0, t.likely+earned-maxLikely))
	}
	t.reserved, t.likely = min(t.reserved+earned, maxReserved), min(t.likely+earned, maxLikely)
}
