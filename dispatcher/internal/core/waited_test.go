package core

import (
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/work"
)

func TestAWaitKeepsItsCausesOnceTheyAreOver(t *testing.T) {
	const limits = "models: {m: {provider: p, rpm: 60, max_output: 100, price: {input: 1, output: 1}}}\nbudget: {daily: 10}"
	for cause, obstruct := range map[string]func(*sim) (lift func()){
		"rpm": func(*sim) func() { return func() {} },
		"pause": func(s *sim) func() {
			s.SetPauses(s.time(), []work.Selector{{User: "ann"}})
			return func() { s.SetPauses(s.time(), nil) }
		},
		"workers": func(s *sim) func() {
			s.SetSlots(0)
			return func() { s.SetSlots(10) }
		},
		"throttled": func(s *sim) func() {
			refusal := fail(attempt.Throttled, 429, "slow down")
			refusal.Limit = &attempt.Limit{RetryAfter: 10 * time.Second}
			s.script(refusal)
			return func() {}
		},
	} {
		s := newSim(t, mustPolicy(t, limits))
		lift := obstruct(s)
		last := s.add(100, async(chat("", "ann", "m")))
		s.run(15 * time.Second)
		lift()
		s.run(15 * time.Second)
		stay, _ := s.Waiting(s.time(), last)
		want(t, "the wait", stay.Took, 30*time.Second)
		if got := stay.For.Names(); !slices.Equal(got, slices.Compact([]string{"rpm", cause})) {
			t.Errorf("after %s, the job has waited for %q", cause, got)
		}
	}
}

func TestABackgroundJobWaitsForSpareCapacity(t *testing.T) {
	s := newSim(t, mustPolicy(t, "models: {m: {provider: p, rpm: 60}}"))
	s.add(100, async(chat("", "ann", "m")))
	job := async(chat("", "bob", "m"))
	job.Background = true
	id := s.add(1, job)
	s.run(15 * time.Second)
	stay, _ := s.Waiting(s.time(), id)
	want(t, "what it has waited for", stay.For, work.WaitRPM|work.WaitSpareCapacity)
}
