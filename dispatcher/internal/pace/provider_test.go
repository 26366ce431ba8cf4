package pace

import (
	"math/rand/v2"
	"time"
)

const (
	ms  = time.Millisecond
	sec = time.Second
)

// A limit is a provider's. It takes a call and returns 0, or else how long until it would.
type limit func(at time.Duration) (wait time.Duration)

func bucket(rate float64, depth time.Duration) limit {
	size := max(2, rate*depth.Seconds())
	level, last := size, time.Duration(0)
	return func(at time.Duration) time.Duration {
		level, last = min(size, level+rate*(at-last).Seconds()), at
		if level < 1 {
			return seconds((1 - level) / rate)
		}
		level--
		return 0
	}
}

func fixedWindow(rate float64, window time.Duration) limit {
	end, taken := window*7/10, 0.0
	return func(at time.Duration) time.Duration {
		for ; at >= end; end += window {
			taken = 0
		}
		if taken >= rate*window.Seconds() {
			return end - at
		}
		taken++
		return 0
	}
}

func slidingWindow(rate float64, window time.Duration) limit {
	var taken []time.Duration
	return func(at time.Duration) time.Duration {
		for len(taken) > 0 && taken[0] <= at-window {
			taken = taken[1:]
		}
		if float64(len(taken)) >= rate*window.Seconds() {
			return taken[0] + window - at
		}
		taken = append(taken, at)
		return 0
	}
}

// A retryAfter turns the true wait into the pause that follows a refusal, the streak-th in a row.
type retryAfter func(wait time.Duration, streak int) time.Duration

func always(pause time.Duration) retryAfter {
	return func(time.Duration, int) time.Duration { return pause }
}

func exact(wait time.Duration, _ int) time.Duration { return wait }

// absent stands for the scheduler's own backoff.
func absent(_ time.Duration, streak int) time.Duration { return min(750*ms<<min(streak, 6), 22*sec) }

// A flood keeps throttles busy against one provider, in simulated time.
type flood struct {
	limit      limit
	retryAfter retryAfter
	statedRPM  float64
	jitter     time.Duration
	senders    []*sender

	random            *rand.Rand
	now, arrived      time.Duration
	accepted, refused int
}

// A sender is a model: its configured pace, its throttle, and the refusals that are on their way back to it.
type sender struct {
	Throttle

	requests Requests
	coming   []comingRefusal
}

type comingRefusal struct {
	at, wait time.Duration
	call     Mark
}

func newFlood(l limit, pause retryAfter, rpms ...float64) *flood {
	f := &flood{limit: l, retryAfter: pause, jitter: 10 * ms, random: rand.New(rand.NewPCG(1, 2))}
	for _, rpm := range rpms {
		s := &sender{}
		s.SetCeiling(rpm)
		if rpm == 0 {
			rpm = 600_000 // as fast as workers are
		}
		s.requests.SetLimit(0, rpm, 1)
		f.senders = append(f.senders, s)
	}
	return f
}

func (s *sender) nextEvent() (at time.Duration, isRefusal bool) {
	at = max(s.ReadyAt(), s.requests.ReadyAt())
	if len(s.coming) > 0 && s.coming[0].at <= at {
		return s.coming[0].at, true
	}
	return at, false
}

// run lets time pass, and returns the calls a second that the provider took meanwhile and how many it refused.
func (f *flood) run(span time.Duration) (rate float64, refused int) {
	f.accepted, f.refused = 0, 0
	for end := f.now + span; ; {
		s, at, isRefusal := f.senders[0], maxWait, false
		for _, other := range f.senders {
			if next, refusal := other.nextEvent(); next < at {
				s, at, isRefusal = other, next, refusal
			}
		}
		if at >= end {
			f.now = end
			return float64(f.accepted) / span.Seconds(), f.refused
		}
		f.now = max(f.now, at)
		if isRefusal {
			r := s.coming[0]
			s.coming = s.coming[1:]
			s.Refused(f.now, Refusal{Call: r.call, Pause: f.retryAfter(r.wait, s.Streak(r.call)), RPM: f.statedRPM})
		} else {
			f.send(s)
		}
	}
}

func (f *flood) send(s *sender) {
	s.requests.Take(f.now)
	call := s.Take(f.now)
	f.arrived = max(f.arrived, f.now+time.Duration(f.random.Int64N(int64(f.jitter)+1)))
	if wait := f.limit(f.arrived); wait > 0 {
		f.refused++
		s.coming = append(s.coming, comingRefusal{f.arrived + 5*ms, wait, call})
	} else {
		f.accepted++
	}
}
