package bucket

import "time"

// Limit is a token bucket's size and its refill a second.
//
// A bucket's whole state is one time: when it will be full again (GCRA). Each
// token taken moves that on by one interval.
type Limit struct {
	Burst int
	Rate  float64
}

// Level is how a bucket stands.
type Level struct {
	Remaining int
	// Next is the time until it has one more token; 0 when it is full.
	Next time.Duration
}

// Verdict is the answer to a request for a token.
type Verdict struct {
	Level

	Granted bool
	// Wait is the time until the token is good, or if it was refused, until one would be.
	Wait time.Duration
}

func (l Limit) interval() time.Duration { return max(1, time.Duration(float64(time.Second)/l.Rate)) }

// Window returns the time that an empty bucket takes to fill.
func (l Limit) Window() time.Duration {
	const century = 100 * 365 * 24 * time.Hour // keeps a huge burst at a tiny rate within a Duration
	return min(time.Duration(l.Burst), century/l.interval()) * l.interval()
}

// take asks for a token that is good within patience, and returns the bucket's new state.
func (l Limit) take(now, full time.Time, patience time.Duration) (Verdict, time.Time) {
	debt := max(0, full.Sub(now)) + l.interval()
	wait := max(0, debt-l.Window())
	if wait > patience {
		return Verdict{Level: l.level(now, full), Wait: wait}, full
	}
	full = now.Add(debt)
	return Verdict{Level: l.level(now, full), Granted: true, Wait: wait}, full
}

func (l Limit) level(now, full time.Time) Level {
	debt := full.Sub(now)
	if debt <= 0 {
		return Level{Remaining: l.Burst}
	}
	remaining := max(0, int((l.Window()-debt)/l.interval()))
	return Level{Remaining: remaining, Next: debt - l.Window() + time.Duration(remaining+1)*l.interval()}
}
