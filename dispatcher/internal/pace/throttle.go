package pace

import "time"

// A refusal costs a pause of the whole model, so the pace must find the true
// limit in a few steps, and then test it seldom.
const (
	firstCut  = 0.9  // one refusal may be chance
	deepCut   = 0.7  // refused again at once: the limit is well below the pace
	nearCut   = 0.94 // refused after a good run: the limit is close
	statedCut = 0.97 // of a limit that the provider names
	shortRun  = 2.5  // seconds; more than two of a provider's one-second windows

	// The pace rises by one of these parts each second, and later faster.
	guessGain  = 0.1   // from a guess
	searchGain = 0.02  // from a deep cut
	creepGain  = 0.001 // from just below the limit
	doubling   = 80    // seconds without a refusal in which a creeping pace doubles

	slowest      = 1.0 / 60 // calls a second
	unknownStart = 10       // calls a second, where neither policy nor traffic suggests more
	unknownCalm  = 5 * time.Minute
)

// Throttle follows a provider's 429s. It pauses, goes on at a lower pace, and
// creeps back up to the configured one. The zero value holds nothing back.
type Throttle struct {
	ceiling float64 // the configured calls a second; 0 for none
	base    float64 // the pace when the pause ended; 0 while it is not lowered
	gain    float64

	from, until time.Duration // the last pause
	due         time.Duration
	run         Mark // the next call's
	streak      int  // pauses in a row with no call accepted

	refusing     bool // no call that left after firstRefused was accepted
	firstRefused Mark

	// The calls of this second and the one before tell the pace where none is configured.
	second         time.Duration
	recent, before float64
	taken          float64 // how many of them were not refused
}

// Mark tells in which run between two pauses a call left, and after how many others.
type Mark struct {
	run, calls int
	at         time.Duration
}

// Refusal is a provider's 429.
type Refusal struct {
	Call  Mark
	Pause time.Duration
	RPM   float64 // the limit that it names, if any
	// NotReady says that the server is starting, so the pace was not the cause.
	NotReady bool
}

// SetCeiling sets the configured pace; 0 is none.
func (t *Throttle) SetCeiling(rpm float64) { t.ceiling = rpm / 60 }

// ReadyAt returns the first moment at which a call may go.
func (t *Throttle) ReadyAt() time.Duration { return max(t.until, t.due) }

// Pause returns the whole length of the pause in force, and what is left of it.
func (t *Throttle) Pause(now time.Duration) (length, left time.Duration) {
	if now >= t.until {
		return 0, 0
	}
	return t.until - t.from, t.until - now
}

// Streak returns how many pauses in a row came before a call, with none accepted since.
func (t *Throttle) Streak(call Mark) int {
	if call.calls > 0 {
		return 0
	}
	return t.streak
}

// RPM returns the pace in force; 0 is no limit.
func (t *Throttle) RPM(now time.Duration) float64 {
	if pace := t.pace(now); pace > 0 {
		return pace * 60
	}
	return t.ceiling * 60
}

// Calm reports whether the throttle holds nothing back.
func (t *Throttle) Calm(now time.Duration) bool { return now >= t.until && t.pace(now) == 0 }

// Take counts a call.
func (t *Throttle) Take(now time.Duration) Mark {
	if pace := t.pace(now); pace > 0 {
		t.due = now + seconds(1/pace)
	}
	switch second := now.Truncate(time.Second); second - t.second {
	case 0:
	case time.Second:
		t.second, t.before, t.recent = second, t.recent, 0
	default:
		t.second, t.before, t.recent = second, 0, 0
	}
	t.recent++
	mark := t.Next(now)
	t.run.calls++
	return mark
}

// Next returns the mark that a call would get now.
func (t *Throttle) Next(now time.Duration) Mark { return Mark{t.run.run, t.run.calls, now} }

// Refused starts or extends a pause. Calls that left before the last pause began belong to that one.
func (t *Throttle) Refused(now time.Duration, r Refusal) {
	if r.Call.run == t.run.run {
		if !t.refusing {
			t.refusing, t.firstRefused = true, r.Call
		}
		t.streak = t.Streak(r.Call) + 1
		if !r.NotReady {
			t.lower(r)
		}
		t.run = Mark{run: t.run.run + 1}
	} else if t.gain == guessGain && now < t.until {
		t.guess(t.taken - 1)
	}
	if now >= t.until {
		t.from = now
	}
	t.until = max(t.until, now+min(r.Pause, maxWait))
}

// Accepted notes that the provider answered a call.
func (t *Throttle) Accepted(call Mark) {
	if call.run > t.firstRefused.run {
		t.refusing = false
	}
}

// RefusingFor returns for how long the provider has refused every call; 0 once it accepts one.
// A slow answer to a call from before the refusals does not count.
func (t *Throttle) RefusingFor(now time.Duration) time.Duration {
	if !t.refusing {
		return 0
	}
	return now - t.firstRefused.at
}

// Current reports whether a call left after the last pause began.
func (t *Throttle) Current(call Mark) bool { return call.run == t.run.run }

// Restore takes over a pause and a pace from another process.
func (t *Throttle) Restore(now, pause time.Duration, rpm float64) {
	*t = Throttle{ceiling: t.ceiling, from: now, until: now + pause, run: Mark{run: t.run.run + 1}}
	if rpm > 0 && (t.ceiling == 0 || rpm < t.ceiling*60) {
		t.base, t.gain = rpm/60, creepGain
		t.due = now + seconds(1/t.base)
	}
}

func (t *Throttle) lower(r Refusal) {
	pace, accepted := t.pace(r.Call.at), float64(r.Call.calls)
	ran := (r.Call.at - t.until).Seconds()
	switch {
	case pace == 0 && t.ceiling == 0:
		t.guess(max(t.before, t.recent) - 1)
	case pace == 0:
		t.base, t.gain = firstCut*t.ceiling, searchGain
	case accepted == 0: // a provider that takes nothing says nothing about pace
	case accepted/ran < pace*deepCut: // something else holds calls back, and still they are too many
		t.base, t.gain = max(accepted/ran, pace/2), searchGain
	case ran < shortRun*stretch(pace):
		t.base, t.gain = deepCut*pace, searchGain
	case t.gain == creepGain: // the provider's burst hid an excess: what it took, pause included, is its rate
		t.base = pace * min(nearCut, max(deepCut, ran/(ran+r.Pause.Seconds())))
	default:
		t.base, t.gain = nearCut*pace, creepGain
	}
	if stated := statedCut * r.RPM / 60; stated > 0 && stated < t.base {
		t.base, t.gain = stated, creepGain
	}
	t.base = max(t.base, slowest)
}

func (t *Throttle) guess(taken float64) {
	t.taken, t.base, t.gain = taken, max(unknownStart, firstCut*taken), guessGain
}

// pace returns the lowered calls a second, or 0 once that is over.
func (t *Throttle) pace(now time.Duration) float64 {
	if t.base == 0 {
		return 0
	}
	calm := max(0, now-t.until)
	age := calm.Seconds() / stretch(t.base)
	late := age / doubling
	pace := t.base * (1 + t.gain*age + late*late*late)
	if t.ceiling > 0 && pace >= t.ceiling || t.ceiling == 0 && age > unknownCalm.Seconds() {
		return 0
	}
	return pace
}

// stretch slows the search at a low pace, where a second holds too few calls to judge by.
func stretch(pace float64) float64 { return min(max(1, 4/pace), 8) }
