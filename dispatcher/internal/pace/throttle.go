package pace

import "time"

// minPause lets a provider that names its wait exactly earn a little more, or jitter would draw the next refusal at once.
const minPause = 100 * time.Millisecond

// headStart is for how long one call goes alone to a server that was starting. If it still is, it says so sooner than that.
const headStart = 250 * time.Millisecond

// loneAfter is how long after a pause a refusal may be chance again.
const loneAfter = 5 * time.Minute

// Throttle finds the limit that a provider really enforces, from its 429s. The zero value holds nothing back.
//
// A refusal pauses all calls. It also shows that the pace was too high, while what the provider took until then
// shows a pace that is safe. The throttle searches between the two, and settles just below the lowest pace
// that was refused. It stays there for a time in proportion to what a refusal costs, and then probes for more.
type Throttle struct {
	ceiling float64 // the configured calls a second; 0 for none
	search  search  // starts when the pause ends

	from, until time.Duration // the last pause
	due         time.Duration
	next        Mark          // the next call's
	began       time.Duration // when the first call since the last pause left
	streak      int           // pauses in a row with no call accepted
	lesson      lesson
	starting    bool // the server said that it was not ready, and no call has left since

	refusing     bool // no call that left after firstRefused was accepted
	firstRefused Mark

	// The calls of this second and the one before tell the pace where none is configured.
	second         time.Duration
	recent, before float64
}

// A lesson is the last refused run and what was known before it. It is kept because the run is judged again as more
// comes in: refusals of calls that were still on their way, and further pauses before the provider takes a call.
type lesson struct {
	run, previous run
	search        search
	number        int // the run's
	refusedAt     time.Duration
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

// SetCeiling sets the configured pace; 0 is none. Raising it says that the limit has risen, so what was learned is dropped.
func (t *Throttle) SetCeiling(rpm float64) {
	if t.ceiling > 0 && rpm/60 > t.ceiling {
		t.search, t.lesson = search{}, lesson{}
	}
	t.ceiling = rpm / 60
}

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
	if pace := t.stage(now).pace; pace > 0 {
		return pace * 60
	}
	return t.ceiling * 60
}

// ProbeIn returns about how long after the pause, or from now, a lowered pace is kept; 0 if it is not lowered, or is rising.
func (t *Throttle) ProbeIn(now time.Duration) time.Duration {
	stage := t.stage(now)
	if stage.pace != t.search.found() || stage.pace == 0 {
		return 0
	}
	return t.search.hold - stage.lasted
}

// Calm reports whether the throttle holds nothing back.
func (t *Throttle) Calm(now time.Duration) bool { return now >= t.until && t.stage(now).pace == 0 }

// Take counts a call.
func (t *Throttle) Take(now time.Duration) Mark {
	if pace := t.stage(now).pace; pace > 0 {
		t.due = now + seconds(1/pace)
	}
	if t.starting {
		t.due, t.starting = max(t.due, now+headStart), false
	}
	switch second := now.Truncate(time.Second); second - t.second {
	case 0:
	case time.Second:
		t.second, t.before, t.recent = second, t.recent, 0
	default:
		t.second, t.before, t.recent = second, 0, 0
	}
	t.recent++
	if t.next.calls == 0 || now-t.next.at > time.Minute { // after so long, no window remembers earlier calls
		t.began, t.next.calls = now, 0
	}
	t.next.at = now
	mark := t.next
	t.next.calls++
	return mark
}

// Next returns the mark that a call would get now.
func (t *Throttle) Next(now time.Duration) Mark { return Mark{t.next.run, t.next.calls, now} }

// Current reports whether a call left after the last pause began.
func (t *Throttle) Current(call Mark) bool { return call.run == t.next.run }

// Refused starts or extends a pause. Calls that left before the last pause began belong to that one.
func (t *Throttle) Refused(now time.Duration, r Refusal) {
	switch {
	case t.Current(r.Call):
		t.endRun(now, r)
	case r.Call.run == t.lesson.number:
		t.lesson.run.accepted--
		t.lesson.run.lastSecond--
	}
	if now >= t.until {
		t.from = now
	}
	t.until = max(t.until, now+min(max(r.Pause, minPause), maxWait))
	t.starting = r.NotReady
	if r.NotReady {
		t.lesson = lesson{number: -1, search: t.search}
		return
	}
	l := &t.lesson
	l.run.pause = min(t.until-l.refusedAt, max(r.Pause, time.Minute))
	if r.RPM > 0 {
		l.run.stated = r.RPM / 60
	}
	t.search = l.search.after(l.run, l.previous)
}

// endRun closes the run in which a call was refused.
func (t *Throttle) endRun(now time.Duration, r Refusal) {
	if !t.refusing {
		t.refusing, t.firstRefused = true, r.Call
	}
	t.streak = t.Streak(r.Call) + 1
	if stillRefusing := t.streak > 1 && t.lesson.run.accepted > 0; !stillRefusing {
		ended := run{
			accepted: float64(t.next.calls - 1), lastSecond: max(t.before, t.recent) - 1,
			length: max(t.next.at-t.began, time.Millisecond), rest: t.until - t.from,
			stage: t.stage(r.Call.at), pace: t.RPM(r.Call.at) / 60,
		}
		ended.lone = t.lesson.run.accepted < 1 || now-t.until > loneAfter
		t.lesson = lesson{run: ended, previous: t.lesson.run, search: t.search, number: t.next.run, refusedAt: now}
	}
	t.next = Mark{run: t.next.run + 1}
}

// A Checkpoint is what a throttle knew before a refusal.
type Checkpoint struct{ search search }

// Checkpoint returns what is known now, for Retract.
func (t *Throttle) Checkpoint() Checkpoint { return Checkpoint{t.search} }

// Retract forgets what was learned since a checkpoint, because the refusal that followed it was not for the pace.
// It never lowers the pace, since a checkpoint may itself hold a lesson that has been retracted.
func (t *Throttle) Retract(to Checkpoint) {
	if t.search.high > 0 && (to.search.high == 0 || to.search.high > t.search.high) {
		t.search, t.lesson = to.search, lesson{number: -1, search: to.search}
	}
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

// Restore takes over another process's Pause, RPM and ProbeIn.
func (t *Throttle) Restore(now, pause time.Duration, rpm float64, probeIn time.Duration) {
	*t = Throttle{ceiling: t.ceiling, from: now, until: now + pause, next: Mark{run: t.next.run + 1}}
	if rpm > 0 && (t.ceiling == 0 || rpm < t.ceiling*60) {
		limit := rpm / 60 / margin
		t.search = search{low: limit, high: limit, hold: max(probeIn, chanceHold), trial: minTrial}
		t.due = now + seconds(60/rpm)
	}
	t.lesson = lesson{number: -1, search: t.search}
}

// stage returns where the search stands. It is over once it is back at the configured pace, and that has held for a trial.
func (t *Throttle) stage(now time.Duration) stage {
	s := t.search.at(max(0, now-t.until))
	if t.ceiling > 0 && s.pace >= t.ceiling {
		if s.proven >= t.ceiling || !s.probing {
			return stage{}
		}
		s.pace = t.ceiling
	}
	return s
}
