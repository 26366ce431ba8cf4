package core

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

const tenASecond = "models: {m: {provider: p, rpm: 600}}"

func dueIn(within time.Duration, job work.Job) work.Job {
	job = background(job)
	job.FinishWithin = within
	return job
}

func (s *sim) outlookOf(id string) status.Outlook { return *s.Progress(s.time(), id).Outlook }

func TestWorkRisesToItsShareAsLateAsIsSafe(t *testing.T) {
	for name, rival := range map[string]work.Job{"another key": chat("shop", "ann", "m"), "another user": chat("night", "ann", "m")} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, mustPolicy(t, tenASecond))
			s.add(20_000, async(rival))
			unfinished := s.feed(1000, 50, 10*time.Minute, func() work.Job { return chat("night", "u", "m") })
			s.run(time.Minute)
			b := s.Status(s.time()).Backlogs[0]
			want(t, "the backlog", [2]int{b.Jobs, b.Unsent}, [2]int{50, 950})
			want(t, "urgent or at risk", b.Urgent || b.AtRisk, false)
			wantBetween(t, "the expected finish", s.at+b.FinishIn, 9*time.Minute, 10*time.Minute)

			s.run(9 * time.Minute)
			want(t, "lines left", *unfinished, 0)
			lines := s.where(from("u"))
			wantBetween(t, "the first line, of 200 s at half the pace", lines[0].at, 300*sec, 400*sec)
			wantBetween(t, "its fullest burst above half the pace", excess(lines, 5, one), 0, 3)
		})
	}
}

func TestWorkRisesInTimeForItsSendersBucket(t *testing.T) {
	s := newSim(t, mustPolicy(t, tenASecond))
	s.add(20_000, async(chat("shop", "ann", "m")))
	const deadline, window = 10 * time.Minute, 20
	unsent := 300 // which its tier admits at one a second, a fifth of its share
	s.every(sec, 600, func(int) {
		if unsent > 0 && s.Status(s.time()).BackgroundQueued < window {
			unsent--
			line := dueIn(max(1, deadline-s.at), chat("night", "u", "m"))
			line.Batch, line.Remaining = "batch", unsent
			s.add(1, line)
		}
	})
	s.run(deadline)
	lines := s.where(from("u"))
	want(t, "lines by the deadline", len(lines), 300)
	wantBetween(t, "the first line", lines[0].at, 200*sec, 300*sec)
}

func TestWorkThatSpareCapacityWillFinishNeverRises(t *testing.T) {
	s := newSim(t, mustPolicy(t, tenASecond))
	s.every(250*ms, 1000, func(int) { s.add(1, chat("shop", "ann", "m")) })
	s.run(time.Minute)
	unfinished := s.feed(600, 50, s.at+5*time.Minute, func() work.Job { return chat("night", "u", "m") })
	wantBetween(t, "the first forecast, for 100 s", s.Status(s.time()).Backlogs[0].FinishIn, 95*sec, 105*sec)
	for *unfinished > 0 {
		want(t, "urgent", s.Status(s.time()).Backlogs[0].Urgent, false)
		s.run(sec)
	}
	wantBetween(t, "the finish", s.at-time.Minute, 95*sec, 105*sec)
}

func TestADeadlineThatCannotBeMetIsSaidEarlyAndGainsNoMore(t *testing.T) {
	s := newSim(t, mustPolicy(t, tenASecond))
	s.add(20_000, async(chat("shop", "ann", "m")))
	s.run(time.Minute)
	first := dueIn(5*time.Minute, chat("night", "u", "m"))
	first.Batch, first.Remaining = "batch", 10_000
	want(t, "at risk with its first line, even if alone", s.outlookOf(s.add(1, first)).AtRisk, true)

	s = newSim(t, mustPolicy(t, tenASecond))
	s.add(20_000, async(chat("shop", "ann", "m")))
	s.run(time.Minute)
	id := s.add(2000, dueIn(5*time.Minute, chat("night", "u", "m")))
	s.run(sec)
	want(t, "at risk within a second, beside a rival", s.outlookOf(id).AtRisk, true)
	wantBetween(t, "the expected finish", s.outlookOf(id).FinishIn, 380*sec, 420*sec)
	s.run(99 * sec)
	wantBetween(t, "its calls in 100 s", s.count(from("u")), 490, 502)
}

func TestTheForecastWaitsForOrdinaryJobsThatHaveJustArrived(t *testing.T) {
	for name, text := range map[string]string{"alone": tenASecond, "in a pool": "models: {m: {pool: [{provider: p, rpm: 300}, {provider: q, rpm: 300}]}}"} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, mustPolicy(t, text))
			s.SetPauses(s.time(), []work.Selector{{Key: "paused"}})
			s.add(5000, async(chat("paused", "bob", "m")))
			s.add(900, async(chat("shop", "ann", "m")))
			patient := s.Progress(s.time(), s.add(100, background(chat("night", "u", "m"))))
			wantBetween(t, "its turn, after 90 s of ordinary jobs", patient.ETA, 95*sec, 110*sec)
			wantBetween(t, "its finish", patient.Outlook.FinishIn, 95*sec, 110*sec)
			hurried := s.Progress(s.time(), s.add(1, dueIn(30*sec, chat("night", "u", "m"))))
			wantBetween(t, "the turn of one with a deadline", hurried.ETA, 20*sec, 30*sec)
		})
	}
}

func TestOnlyTheJobThatIsDueRises(t *testing.T) {
	s := newSim(t, mustPolicy(t, tenASecond))
	s.add(20_000, async(chat("shop", "ann", "m")))
	s.add(1000, background(chat("night", "u", "m")))
	s.add(1000, dueIn(8*time.Hour, chat("night", "u", "m")))
	id := s.add(1, dueIn(30*sec, chat("night", "u", "m")))
	s.run(time.Minute)
	calls := s.where(from("u"))
	if len(calls) != 1 || calls[0].Job != id {
		t.Fatalf("got %d calls, want only that of %s", len(calls), id)
	}
	wantBetween(t, "when it left", calls[0].at, 20*sec, 29*sec)
}

func TestManyUsersAndKeysMeetOneDeadline(t *testing.T) {
	s := newSim(t, mustPolicy(t, tenASecond))
	s.add(20_000, async(chat("shop", "ann", "m")))
	for i := range 1500 {
		s.add(1, dueIn(10*time.Minute, chat(fmt.Sprint("key", i%3), fmt.Sprint("user", i), "m")))
	}
	s.run(10*time.Minute - sec)
	want(t, "jobs left", s.Status(s.time()).BackgroundQueued, 0)
	s.run(time.Minute)
	left := &s.background
	want(t, "what is remembered", left.backlogs.Len()+left.workloads.Len()+left.deadlines.Len()+left.reviews.Len()+left.unsent.Len(), 0)
}

func TestAJobRisesBeforeItWouldExpire(t *testing.T) {
	s := newSim(t, mustPolicy(t, tenASecond))
	s.add(20_000, async(chat("shop", "ann", "m")))
	job := dueIn(time.Hour, chat("night", "u", "m"))
	job.MaxWait = time.Minute
	s.add(1, job)
	s.run(2 * time.Minute)
	want(t, "calls", s.count(from("u")), 1)
}

func TestADeadlineOutlivesItsDispatcher(t *testing.T) {
	s := newSim(t, withKeys(mustPolicy(t, tenASecond), "night", "standard"))
	s.BeginTerm(s.time(), 2, false, nil)
	s.add(20_000, async(chat("shop", "ann", "m")))
	line := dueIn(10*time.Minute, chat("night", "u", "m"))
	line.Batch, line.Tier = "batch", "open"
	for i := range 100 { // as they are read from the store, eight minutes after they were sent
		line.ID, line.Remaining = fmt.Sprint("line", i), 599-i
		s.specs[line.ID] = line
		s.Add(s.time(), line, uint64(len(s.specs)), 8*time.Minute)
	}
	s.run(10 * sec)
	o := s.outlookOf(line.ID)
	want(t, "time left", *o.DeadlineIn, 110*sec)
	want(t, "urgent", o.Urgent, true)
	wantBetween(t, "calls", s.count(from("u")), 45, 51)
}

func TestTheForecastKnowsWhatElseHoldsABatchBack(t *testing.T) {
	s := newSim(t, mustPolicy(t, tenASecond))
	line := dueIn(time.Minute, chat("night", "u", "m"))
	line.Batch, line.Remaining = "batch", 100 // and its tier admits one a second
	id := s.add(1, line)
	wantBetween(t, "the finish by its bucket", s.outlookOf(id).FinishIn, 100*sec, 102*sec)
	s.SetPauses(s.time(), []work.Selector{{Key: "night"}})
	want(t, "the finish while it is paused", s.outlookOf(id).FinishIn, unknown)

	s.Remove(s.time(), id)
	want(t, "backlogs while more is to come", len(s.Status(s.time()).Backlogs), 1)
	s.run(10 * sec)
	want(t, "backlogs once its sender has gone", len(s.Status(s.time()).Backlogs)+s.background.workloads.Len(), 0)
}

func TestBatchesShareTheRateThatTheyAreHeldTo(t *testing.T) {
	s := newSim(t, mustPolicy(t, tenASecond))
	send := func(batch string, remaining int) string {
		line := dueIn(time.Hour, chat("night", "u", "m"))
		line.Batch, line.Remaining = batch, remaining // and its tier admits one a second
		return s.add(1, line)
	}
	outlook := func(batch string) status.Outlook {
		return s.BatchOutlook(s.time(), status.BatchName{Key: "night", Batch: batch})
	}
	s.Remove(s.time(), send("long", 300))
	wantBetween(t, "the finish between two jobs", outlook("long").FinishIn, 300*sec, 302*sec)
	want(t, "the rate that it is held to", outlook("long").HeldTo.PerSecond, 1)
	send("short", 100)
	wantBetween(t, "the finish of the shorter", outlook("short").FinishIn, 200*sec, 202*sec)
	wantBetween(t, "the finish of the longer", outlook("long").FinishIn, 400*sec, 402*sec)

	s.add(20_000, async(chat("shop", "ann", "m")))
	s.run(sec)
	want(t, "the rate, where the queue is slower", outlook("short").HeldTo, nil)
	want(t, "the finish of an unknown batch", outlook("other").FinishIn, unknown)
}
