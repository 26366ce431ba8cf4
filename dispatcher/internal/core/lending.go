package core

import "time"

// lending decides how many of a limiter's slots background work may have. A running attempt cannot be taken back, so:
//
//   - Some slots always stay free, for the next ordinary attempts.
//   - A slot that will be gone for long is lent only if ordinary attempts have not needed it for about as long.
//   - Loans start at intervals, so that they also end at intervals and not in waves.
type lending struct {
	lent    int
	seconds mean   // how long a loan lasts
	nextAt  moment // when the next would start, were they evenly spaced

	// The most ordinary attempts at once, in the window that began at windowAt and in the one before.
	peak, peakBefore int
	windowAt         moment
}

// headroom returns how many of so many slots stay free. A single slot has to be lent, or background work would never run.
func headroom(slots int) int { return min(max(1, slots/reservedShare), slots-1) }

// noteStart follows the start of an attempt, which running counts already.
func (lim *limiter) noteStart(now moment, a *runningAttempt) {
	l := &lim.lending
	if a.background {
		lim.ordinary.backgroundRunning++
	}
	if a.spare {
		l.lent++
		l.nextAt = max(l.nextAt, now) + lim.loanGap()
	} else if lim.concurrency > 0 {
		l.notePeak(now, lim.running-l.lent)
	}
}

// noteEnd comes before the end of an attempt, which running still counts.
func (lim *limiter) noteEnd(now moment, a *runningAttempt, answered bool) {
	l := &lim.lending
	if a.background {
		lim.ordinary.backgroundRunning--
	}
	switch {
	case a.spare:
		l.lent--
		if answered {
			l.seconds.add((now - a.started).Seconds())
		}
	case lim.concurrency > 0:
		l.notePeak(now, lim.running-l.lent)
	}
}

// window is half of a loan, so that two windows look about one loan back.
func (l *lending) window() time.Duration {
	return max(time.Millisecond, fromSeconds(l.seconds.or(assumedSeconds)/2))
}

// notePeak counts the ordinary attempts that are running.
func (l *lending) notePeak(now moment, ordinary int) {
	switch age, window := now-l.windowAt, l.window(); {
	case age >= 2*window:
		l.peak, l.peakBefore, l.windowAt = 0, 0, now
	case age >= window:
		l.peak, l.peakBefore, l.windowAt = 0, l.peak, l.windowAt+window
	}
	l.peak = max(l.peak, ordinary)
}

// loanGap returns the time between loans that would keep every slot lent.
func (lim *limiter) loanGap() time.Duration {
	if lim.concurrency == 0 {
		return 0
	}
	return fromSeconds(lim.lending.seconds.or(assumedSeconds) / float64(lim.concurrency))
}

// spareSlotAt returns when a slot may be lent; never if an attempt must end first.
func (lim *limiter) spareSlotAt(now moment) moment {
	if lim.concurrency == 0 {
		return 0
	}
	l, free := &lim.lending, headroom(lim.concurrency)
	usable := lim.concurrency - free
	if lim.running >= usable {
		return never
	}
	l.notePeak(now, lim.running-l.lent)
	switch {
	case l.lent+max(l.peak, l.peakBefore) >= usable+free/2: // a peak may dip into the headroom
		return l.windowAt + l.window()
	case l.lent < max(1, free): // these few show soon enough if loans have become shorter
		return 0
	default:
		return l.nextAt - time.Duration(free)*lim.loanGap()
	}
}
