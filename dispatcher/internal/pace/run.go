package pace

import (
	"cmp"
	"math"
	"time"
)

// unknownStart is the calls a second to go on at, where neither policy nor traffic suggests more.
const unknownStart = 10

// A run is the calls between two pauses, and the evidence that they give of the limit. Paces are in calls a second.
type run struct {
	accepted   float64
	lastSecond float64       // how many of them left in its last second or so
	length     time.Duration // from its first call to the refusal
	rest       time.Duration // the pause before it
	pause      time.Duration // from the refusal until calls may go again
	lone       bool          // no other refusal came for long before
	stated     float64       // the limit that the provider named; 0 if none
	stage      stage         // in which it ended
	pace       float64       // at which it ended; 0 if nothing limited it
}

// sustained returns what the provider took from one refusal to the next. It can take that for ever.
func (r run) sustained() float64 { return r.accepted / (cmp.Or(r.rest, r.pause) + r.length).Seconds() }

// refusedPace returns a pace that the run shows to be too high.
func (r run) refusedPace() float64 {
	if r.pace == 0 {
		return max(unknownStart, r.lastSecond)
	}
	if r.stage.pace == 0 || r.stage.proven > 0 || r.length > maxTrial {
		return r.pace
	}
	// Something else may have held calls below the pace, and still they were too many.
	return min(r.pace, max(r.pace/2, (r.accepted+1)/r.length.Seconds()))
}

// refillsLike reports whether two runs sustained the same, as they do at any pace if the limit is a token bucket.
func (r run) refillsLike(previous run) bool {
	const enough = 30 // calls; fewer agree by chance
	return r.accepted >= enough && r.length > minTrial && r.sustained() > 0.55*r.pace && within(0.01, r.sustained(), previous.sustained())
}

// windowLimit reads the limit off a run that used up a window of a second or a minute: the provider took so many calls,
// and then no more. An outage or a bucket's burst looks the same, so most counts must come twice, from runs at different paces.
func (r run) windowLimit(previous run) (limit float64, window time.Duration) {
	// A window takes no more for being asked more slowly.
	if r.accepted < 3 || previous.accepted > 0 && r.accepted > 1.5*previous.accepted {
		return 0, 0
	}
	window = time.Second
	if r.length > time.Second {
		window = min(r.length+r.pause, time.Minute)
	}
	limit, refused := r.accepted/window.Seconds(), r.refusedPace()
	repeated := within(0.02, r.accepted, previous.accepted) && r.length > previous.length*5/4
	plausible := limit > 0.45*refused
	bySecond := window == time.Second && repeated && plausible
	byMinute := window >= time.Minute/2 && r.pause > minTrial && (repeated || plausible)
	if limit < margin*refused && (bySecond || byMinute) {
		return limit, window
	}
	return 0, 0
}

func within(part, a, b float64) bool { return math.Abs(a-b) <= part*a }
