package pace

import (
	"cmp"
	"math"
	"time"
)

const (
	// margin is the part of a refused pace that is safe. The rest absorbs jitter on the way to the provider.
	margin = 0.98

	// A pace is trusted once it has held for a trial: twice as long as the refused one did, within these bounds.
	minTrial      = 2500 * time.Millisecond // more than two windows of a second
	maxTrial      = 2 * time.Minute         // two windows of a minute
	minTrialCalls = 4

	// A pace that was found is kept for holdPerPause times the pause that a refusal costs, and at least minHold.
	// That doubles after each probe that finds the limit unchanged, up to maxDoublings times.
	holdPerPause = 50
	minHold      = 90 * time.Second
	maxDoublings = 2
	// chanceHold is the hold after a lone refusal that cost little.
	chanceHold = 5 * time.Second

	// A probe raises the pace after each trial: by the margin, and then by twice as much each time, up to double.
	maxProbeSteps = 16
	trialsPerHold = 10 // a probe is as much more careful as it is rarer
	// sameLimit is how far a probe may get although the limit is where it was.
	sameLimit = 1.1

	slowest = 1.0 / 60 // calls a second
)

func holdAfter(pause time.Duration) time.Duration {
	return max(minHold, holdPerPause*min(pause, maxTrial))
}

// A search is the course of the pace from the end of a pause, should no refusal come. It halves the gap
// between low and high until it is just below high, holds that pace, and then probes upwards.
// Paces are in calls a second. The zero value is no search.
type search struct {
	low, high float64
	trial     time.Duration
	hold      time.Duration
	doublings int
}

// A stage is a part of a search in which the pace is constant.
type stage struct {
	pace    float64       // 0 once the search is over
	proven  float64       // the pace of the stage before, if any
	lasted  time.Duration // so far
	probing bool
}

func (s search) found() float64 { return margin * s.high }

// at returns the stage that the search is in after some time.
func (s search) at(age time.Duration) stage {
	if s.high == 0 {
		return stage{}
	}
	now := stage{pace: math.Sqrt(s.low * s.high), lasted: age}
	for ; now.pace < s.found(); now.lasted -= s.trial {
		if now.lasted < s.trial {
			return now
		}
		now.proven, now.pace = now.pace, math.Sqrt(now.pace*s.high)
	}
	now.pace = s.found()
	if now.lasted < s.hold {
		return now
	}
	now = stage{pace: s.high, proven: s.found(), lasted: now.lasted - s.hold, probing: true}
	trial := min(max(s.trial, s.hold/trialsPerHold), maxTrial)
	for step := range maxProbeSteps {
		if now.lasted < trial {
			return now
		}
		now.proven, now.lasted = now.pace, now.lasted-trial
		now.pace *= 1 + min(1, (1-margin)*float64(int(1)<<step))
	}
	return stage{}
}

// after returns the search that follows a refused run, given the run before that one.
func (s search) after(r, previous run) search {
	next := search{hold: holdAfter(r.pause)}
	refused, held := r.refusedPace(), r.stage.lasted
	counted, window := r.windowLimit(previous)
	switch {
	case r.stage.probing && r.pace < sameLimit*s.high && s.hold > chanceHold:
		next.high = max(s.high, r.stage.proven*(1+margin)/2)
		next.doublings = min(s.doublings+1, maxDoublings)
		next.hold <<= next.doublings
		held = max(held, s.trial/2)
	case r.stated > 0 && r.stated < refused && (window == 0 || margin*r.stated < counted):
		next.high, held = r.stated, r.length+r.pause
	case r.accepted < 1: // a provider that takes nothing says nothing about pace
		return s
	case window > 0:
		next.high, held = counted, window
	case r.lone && r.stage.pace == 0: // one refusal may be chance, or jitter at the very limit
		next.high, held = refused, 0
		if guessed := refused > r.lastSecond && r.pace == 0; guessed || r.pause <= minTrial {
			next.hold = chanceHold
		}
	case r.refillsLike(previous):
		next.high = min(refused, r.sustained()*2/(1+margin))
	default:
		next.low, next.high = max(r.sustained(), r.stage.proven, refused/2), refused
	}
	next.high = max(next.high, slowest)
	next.low = min(cmp.Or(next.low, next.high), next.high)
	next.trial = min(max(2*held, r.pause, seconds(minTrialCalls/next.high), minTrial), maxTrial)
	return next
}
