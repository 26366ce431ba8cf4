package core

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

func TestAJobSaysWhatItWaitsFor(t *testing.T) {
	faults := func(s *sim) { s.provider = func(sent) attempt.Outcome { return fail(attempt.Faulted, 500, "down") } }
	for wait, prepare := range map[status.Wait]func(*sim){
		status.WaitPace:    func(*sim) {},
		status.WaitPause:   func(s *sim) { s.SetPauses(s.time(), []work.Selector{{Model: "m"}}) },
		status.WaitWorkers: func(s *sim) { s.SetSlots(0) },
		status.WaitBudget:  func(s *sim) { s.budgetView.add(work.Owner{User: "ann"}, s.policy.Budget.Daily, 0) },
		status.WaitPolicy:  func(s *sim) { s.SetPolicy(s.time(), mustPolicy(t, "models: {other: {provider: p}}")) },
		status.WaitThrottled: func(s *sim) {
			refusal := fail(attempt.Throttled, 429, "slow down")
			refusal.Limit = &attempt.Limit{RetryAfter: time.Minute}
			s.script(refusal)
		},
		status.WaitModelDown: faults,
	} {
		s := newSim(t, mustPolicy(t, "models: {m: {provider: p, rpm: 60, max_output: 100, price: {input: 1, output: 1}}}\nbudget: {daily: 10}"))
		prepare(s)
		last := s.add(100, async(chat("", "ann", "m")))
		s.run(15 * time.Second)
		want(t, "what the last job waits for", s.WaitingFor(s.time(), last), wait)
	}
}

func TestListingUnfinishedJobsLooksAtFewAndLeavesNothingBehind(t *testing.T) {
	s := newSim(t, mustPolicy(t, "models: {m: {provider: p}}"))
	s.SetSlots(0)
	line := async(chat("", "ann", "m"))
	line.BatchLine = true
	s.add(1, line)
	s.add(1, chat("", "ann", "m"))
	s.add(2*maxListWork, async(chat("", "bob", "m")))
	anns := s.add(1, async(chat("", "ann", "m")))

	var ids []string
	query, calls := status.UnfinishedQuery{Owner: work.Owner{User: "ann"}, Limit: 10}, 0
	for more := true; more; calls++ {
		found := s.Unfinished(query)
		ids, query.After, more = append(ids, found.Jobs...), found.Next, found.HasMore
	}
	want(t, "ann's jobs", strings.Join(ids, " "), anns)
	want(t, "calls", calls, 3)

	s.SetSlots(100)
	s.run(time.Hour)
	want(t, "keys with a list", s.asyncJobs.Len(), 0)
}
