package pace

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

func wantRPM(t *testing.T, throttle *Throttle, now time.Duration, want float64) {
	t.Helper()
	if got := throttle.RPM(now); math.Abs(got-want) > want/1000 {
		t.Errorf("at %s the rpm is %.1f, want %.1f", now, got, want)
	}
}

// wantSettled checks each five minutes of a span for the promise: 95% of the limit used, and at most one refusal a minute.
func wantSettled(t *testing.T, f *flood, limit float64, span time.Duration) {
	t.Helper()
	for range span / (5 * time.Minute) {
		if rate, refused := f.run(5 * time.Minute); rate < 0.95*limit || refused > 5 {
			t.Fatalf("in the five minutes up to %s, %.1f%% was used and %d calls were refused", f.now, 100*rate/limit, refused)
		}
	}
}

func TestThePaceSettlesAtAnyKindOfLimit(t *testing.T) {
	kinds := map[string]func(float64, time.Duration) limit{"bucket": bucket, "fixed": fixedWindow, "sliding": slidingWindow}
	pauses := map[string]retryAfter{"1s": always(sec), "60s": always(time.Minute), "exact": exact, "absent": absent}
	rates := map[time.Duration][]float64{sec: {5, 50}, time.Minute: {0.5, 20}}
	for kind, newLimit := range kinds {
		for window := range rates {
			for pause, retryAfter := range pauses {
				for _, rate := range rates[window] {
					for _, c := range []struct{ configured, stated float64 }{{1, 0}, {1.1, 0}, {1.5, 0}, {2, 0}, {0, 0}, {1, 1}, {1.1, 1}, {2, 1}, {0, 1}} {
						name := fmt.Sprintf("%s of %s at %g a second, retry after %s, rpm×%g, stating×%g", kind, window, rate, pause, c.configured, c.stated)
						t.Run(name, func(t *testing.T) {
							f := newFlood(newLimit(rate, window), retryAfter, 60*rate*c.configured)
							f.statedRPM = 60 * rate * c.stated
							f.run(settlesWithin(kind, window, pause, c.configured, c.stated > 0))
							wantSettled(t, f, rate, 15*time.Minute)
						})
					}
				}
			}
		}
	}
}

// settlesWithin is the time that a case may take to settle.
func settlesWithin(kind string, window time.Duration, pause string, configured float64, stated bool) time.Duration {
	slowToShow := kind == "bucket" && window == time.Minute && configured > 1 // its burst hides the excess for minutes
	uncounted := !stated && configured != 1 && (kind != "sliding" || window == sec)
	switch {
	case pause == "60s" && (slowToShow || uncounted): // every step of the search costs a minute
		return 25 * time.Minute
	case slowToShow:
		return 12 * time.Minute
	case window == time.Minute && kind == "fixed" && !stated:
		return 5 * time.Minute
	case window == time.Minute:
		return 150 * sec
	default:
		return 75 * sec
	}
}

func TestThePaceSettlesWhateverTheRateAndJitter(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 60 {
		rate, configured := float64(5+random.IntN(150)), 1+random.Float64()
		jitter := time.Duration(random.IntN(20)) * ms
		newLimit := []func(float64, time.Duration) limit{bucket, fixedWindow, slidingWindow}[random.IntN(3)]
		t.Run(fmt.Sprintf("%g a second, rpm×%.2f, jitter %s", rate, configured, jitter), func(t *testing.T) {
			f := newFlood(newLimit(rate, sec), always(sec), 60*rate*configured)
			f.jitter = jitter
			f.run(3 * time.Minute)
			wantSettled(t, f, rate, 10*time.Minute)
		})
	}
}

func TestProbesAreRareWhereARefusalCostsAMinute(t *testing.T) {
	f := newFlood(slidingWindow(10, time.Minute), always(time.Minute), 1200)
	f.run(2 * time.Minute)
	if rate, refused := f.run(12 * time.Hour); rate < 9.7 || refused > 6 {
		t.Errorf("in 12 hours, %.2f of 10 calls a second were used and %d calls were refused", rate, refused)
	}
}

func TestAChangedLimitIsFound(t *testing.T) {
	for _, c := range []struct {
		window, within time.Duration
		to             float64
	}{{sec, 12 * time.Minute, 35}, {sec, time.Minute, 12}, {time.Minute, 90 * time.Minute, 35}, {time.Minute, 10 * time.Minute, 12}} {
		t.Run(fmt.Sprintf("from 20 to %g in windows of %s", c.to, c.window), func(t *testing.T) {
			f := newFlood(slidingWindow(20, c.window), always(c.window), 2400)
			f.run(10 * time.Minute)
			f.limit = slidingWindow(c.to, c.window)
			f.run(c.within)
			wantSettled(t, f, c.to, 10*time.Minute)
		})
	}
}

func TestModelsOfOneAccountShareItsLimit(t *testing.T) {
	for _, window := range []time.Duration{sec, time.Minute} {
		f := newFlood(slidingWindow(60, window), exact, 3600, 3600)
		f.statedRPM = 3600
		f.run(10 * time.Minute)
		if rate, refused := f.run(30 * time.Minute); rate < 0.95*60 || refused > 60 {
			t.Errorf("in windows of %s, %.1f of 60 calls a second were used and %d calls were refused", window, rate, refused)
		}
	}
}

// refusedOnce returns a throttle for 600 a minute that ran at that pace for 10 s, and was then refused.
func refusedOnce(r Refusal) *Throttle {
	throttle := &Throttle{}
	throttle.SetCeiling(600)
	for at := time.Duration(0); at <= 10*sec; at += 100 * ms {
		r.Call = throttle.Take(at)
	}
	throttle.Refused(10*sec, r)
	return throttle
}

func TestWhatOneRefusalTeaches(t *testing.T) {
	for name, c := range map[string]struct {
		refusal Refusal
		rpmAt   map[time.Duration]float64
	}{
		"chance":         {Refusal{Pause: sec}, map[time.Duration]float64{11 * sec: 588, 17 * sec: 600}},
		"an outage":      {Refusal{Pause: time.Minute}, map[time.Duration]float64{70 * sec: 588, time.Hour: 600}},
		"a stated limit": {Refusal{Pause: sec, RPM: 100}, map[time.Duration]float64{11 * sec: 98, 100 * sec: 98, 102 * sec: 100, time.Hour: 600}},
		"not ready":      {Refusal{Pause: sec, RPM: 100, NotReady: true}, map[time.Duration]float64{11 * sec: 600}},
	} {
		t.Run(name, func(t *testing.T) {
			throttle := refusedOnce(c.refusal)
			if got, want := throttle.ReadyAt(), 10*sec+c.refusal.Pause; got != want {
				t.Errorf("ready at %s, want %s", got, want)
			}
			for at, want := range c.rpmAt {
				wantRPM(t, throttle, at, want)
			}
		})
	}
}

func TestWhatWasLearnedSurvivesATakeoverAndAReload(t *testing.T) {
	const now = 5 * time.Minute
	old := refusedOnce(Refusal{Pause: time.Minute, RPM: 100})
	heir := &Throttle{}
	heir.SetCeiling(600)
	heir.Restore(0, 0, old.RPM(now), old.ProbeIn(now))
	heir.SetCeiling(600)
	for _, later := range []time.Duration{0, 46 * time.Minute, 47 * time.Minute} {
		wantRPM(t, heir, later, old.RPM(now+later))
	}
	heir.SetCeiling(900)
	wantRPM(t, heir, 0, 900)
}

func TestRefusingForEndsWithANewAnswer(t *testing.T) {
	var throttle Throttle
	slow := throttle.Take(0)
	for _, at := range []time.Duration{sec, 3 * sec} {
		throttle.Refused(at, Refusal{Call: throttle.Take(at), Pause: sec})
	}
	throttle.Accepted(slow)
	if got := throttle.RefusingFor(5 * sec); got != 4*sec {
		t.Errorf("refusing for %s, want 4s", got)
	}
	throttle.Accepted(throttle.Take(5 * sec))
	if got := throttle.RefusingFor(6 * sec); got != 0 {
		t.Errorf("refusing for %s after an answer", got)
	}
}

func TestOneCallFindsOutWhetherAServerHasStarted(t *testing.T) {
	var throttle Throttle
	throttle.Refused(0, Refusal{Call: throttle.Take(0), Pause: sec, NotReady: true})
	throttle.Take(sec)
	if got := throttle.ReadyAt(); got != sec+headStart {
		t.Fatalf("the second call may go at %v, want %v", got, sec+headStart)
	}
	throttle.Take(sec + headStart)
	if got := throttle.ReadyAt(); got > sec+headStart {
		t.Errorf("the first call was not refused, but the third waits until %v", got)
	}
}
