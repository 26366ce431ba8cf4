package bucket

import "time"

// Limit is a token bucket's size (Burst), and how many tokens it regains each second (Rate).
//
// A bucket's level is kept as a time: when it will be full again. Each token taken moves that time
// on by one interval. This is the generic cell rate algorithm (GCRA).
type Limit struct {
	Burst int
	Rate  float64
}

// Level is how full a bucket is.
type Level struct {
	Remaining int
	// Next is the time until it has one more token; 0 when it is full.
	Next time.Duration
}

// Decision is the answer to a request for a token.
type Decision struct {
	Level

	Granted bool
	// Wait is the time until the token is good, or if it was refused, until one would be.
	Wait time.Duration
}

// interval returns the time in which the bucket regains one token.
func (l Limit) interval() time.Duration { return max(1, time.Duration(float64(time.Second)/l.Rate)) }

// Window returns the time that an empty bucket takes to fill.
func (l Limit) Window() time.Duration {
	const century = 100 * 365 * 24 * time.Hour // keeps a huge burst at a tiny rate within a Duration
	return min(time.Duration(l.Burst), century/l.interval()) * l.interval()
}

// take asks for a token that is good within maxWait, and returns the bucket's new state.
func (l Limit) take(now, fullAt time.Time, maxWait time.Duration) (Decision, time.Time) {
	debt := max(0, fullAt.Sub(now)) + l.interval()
	wait := max(0, debt-l.Window())
	if wait > maxWait {
		return Decision{Level: l.level(now, fullAt), Wait: wait}, fullAt
	}
	fullAt = now.Add(debt)
	return Decision{Level: l.level(now, fullAt), Granted: true, Wait: wait}, fullAt
}

func (l Limit) level(now, fullAt time.Time) Level {
	debt := fullAt.Sub(now)
	if debt <= 0 {
		return Level{Remaining: l.Burst}
	}
	remaining := max(0, int((l.Window()-debt)/l.interval()))
	return Level{Remaining: remaining, Next: debt - l.Window() + time.Duration(remaining+1)*l.interval()}
}

// An Ask is a request for one token.
type Ask struct {
	MaxWait time.Duration // for a token that is not there yet
	// Deferred is for work that keeps its bucket empty on purpose, such as a batch. Its token counts only against other such jobs.
	Deferred bool
}

// A state is when a bucket will be full again, by all the tokens taken, and by those alone that were not deferred.
//
// So a flood of deferred jobs never costs a waiting caller its token. The tokens that such callers take still
// count against deferred jobs, which keeps the two kinds together at the bucket's rate.
type state struct{ fullAt, promptFullAt time.Time }

// answer decides an ask, and returns the bucket's new state.
func (l Limit) answer(now time.Time, s state, ask Ask) (decision Decision, next state) {
	if ask.Deferred {
		decision, s.fullAt = l.take(now, s.fullAt, ask.MaxWait)
		return decision, s
	}
	decision, s.promptFullAt = l.take(now, s.promptFullAt, ask.MaxWait)
	if decision.Granted {
		s.fullAt = now.Add(max(0, s.fullAt.Sub(now)) + l.interval())
	}
	return decision, s
}
