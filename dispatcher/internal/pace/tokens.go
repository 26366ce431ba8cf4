package pace

import "time"

// Tokens is a bucket that may go into debt, so that a call larger than the
// burst still goes and is paid off afterwards. The zero value is no limit.
type Tokens struct {
	rate  float64 // a second
	burst float64
	level float64
	at    time.Duration // when level was right
	// spare is what refunds could not put into a full bucket. It covers only the part of a later
	// reservation that is likely to come back too. So it makes no burst, and yet callers who
	// ask for far more than they use do not waste the limit.
	spare float64
}

// Need is what a call asks of a bucket.
type Need struct {
	Reserved float64
	Likely   float64 // at most Reserved
}

// SetLimit changes the rate and the burst.
func (t *Tokens) SetLimit(now time.Duration, tpm, burst int64) {
	t.refill(now)
	unlimited := t.rate == 0
	t.rate, t.burst = float64(tpm)/60, float64(burst)
	if burst <= 0 {
		t.burst = t.rate
	}
	if unlimited || t.level > t.burst {
		t.level, t.spare = t.burst, 0
	}
}

// Seconds returns how long the bucket needs to earn so many tokens; 0 without a limit.
func (t *Tokens) Seconds(tokens float64) float64 {
	if t.rate == 0 {
		return 0
	}
	return tokens / t.rate
}

// ReadyAt returns the first moment at which a call may go.
func (t *Tokens) ReadyAt(n Need) time.Duration {
	return t.at + seconds(t.Seconds(max(0, min(n.Reserved-t.covered(n), t.burst)-t.level)))
}

// Take reserves a call's tokens.
func (t *Tokens) Take(now time.Duration, n Need) {
	if t.rate == 0 {
		return
	}
	covered := t.covered(n)
	t.spare -= covered
	t.refill(now)
	t.level -= n.Reserved - covered
}

// Correct takes extra tokens, or gives some back if extra is negative.
func (t *Tokens) Correct(now time.Duration, extra float64) {
	if t.rate == 0 {
		return
	}
	t.refill(now)
	t.level -= extra
	if t.level > t.burst {
		t.level, t.spare = t.burst, min(t.spare+t.level-t.burst, 60*t.rate)
	}
}

// Debt returns how long the bucket needs to be out of debt.
func (t *Tokens) Debt(now time.Duration) time.Duration {
	return max(0, t.at+seconds(t.Seconds(max(0, -t.level)))-now)
}

// Drain removes all credit, and leaves at least a debt that takes so long to pay.
func (t *Tokens) Drain(now, debt time.Duration) {
	t.refill(now)
	t.level, t.spare = min(t.level, -debt.Seconds()*t.rate), 0
}

func (t *Tokens) covered(n Need) float64 { return min(t.spare, n.Reserved-n.Likely) }

func (t *Tokens) refill(now time.Duration) {
	t.level += (now - t.at).Seconds() * t.rate
	t.at = now
	if t.level > t.burst { // an idle bucket needs no spare, and must not save up for a rush
		t.level, t.spare = t.burst, max(0, t.spare-(t.level-t.burst))
	}
}
