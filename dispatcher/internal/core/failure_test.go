package core

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
)

const twoModels = `models: {a: {provider: p, rpm: 6000, fallback: [b]}, b: {provider: q, rpm: 6000, prefill: true}}`

func TestBreakerSendsTrafficToTheFallbackAndBack(t *testing.T) {
	s := newSim(t, mustPolicy(t, twoModels))
	s.provider = func(call sent) attempt.Outcome {
		if call.Model == "a" && call.at < 30*sec {
			return fail(attempt.Faulted, 503, "overloaded")
		}
		return answerIn(100 * ms)(call)
	}
	s.every(30*ms, 100, func(i int) { s.add(1, chat("", fmt.Sprint(i), "a")) })
	s.run(4 * sec)
	want(t, "answered by the fallback", s.count(func(call sent) bool { return answered(call) && call.Fallback }), 100)
	wantBetween(t, "calls to the dead model", s.count(to("a")), 5, 10)

	s.run(time.Minute)
	s.sent = nil
	s.every(200*ms, 10, func(int) { s.add(1, chat("", "u", "a")) })
	s.run(3 * sec)
	want(t, "calls after recovery", s.count(to("a")), 10)
	want(t, "changes", fmt.Sprintf("%q", s.breakers),
		`[{"a" "" "open" "overloaded"} {"a" "" "half_open" "the cooldown is over"} {"a" "" "closed" "its probes were answered"}]`)
}

func TestQueuedJobsReturnToARecoveredModel(t *testing.T) {
	s := newSim(t, mustPolicy(t, `
models: {a: {provider: p, rpm: 600, fallback: [b]}, b: {provider: q, rpm: 6}}
breaker: {failures: 1, cooldown: 15s}`))
	s.script(fail(attempt.Faulted, 500, "oops"))
	s.add(100, async(chat("", "u", "a")))
	s.run(30 * sec)
	want(t, "answered", s.count(answered), 100)
	want(t, "by the fallback", s.count(to("b")), 2)
}

func TestWhatFollowsAFailure(t *testing.T) {
	faulted, unfit := fail(attempt.Faulted, 500, "oops"), fail(attempt.RequestUnfit, 400, "no room")
	unusable, lost := fail(attempt.ModelUnusable, 401, "bad key"), attempt.Outcome{Verdict: attempt.Lost, Took: sec}
	throttled, longPause := fail(attempt.Throttled, 429, "wait"), fail(attempt.Throttled, 429, "wait")
	longPause.Limit = &attempt.Limit{RetryAfter: time.Minute}
	cut, resumable := fail(attempt.StreamBroke, 0, "reset"), fail(attempt.StreamBroke, 0, "stalled")
	resumable.Resume = &attempt.Resume{Text: "Once", Tokens: 1}
	interrupted, lostSpeaking := attempt.Outcome{Verdict: attempt.Interrupted}, attempt.Outcome{Verdict: attempt.Lost, SentContent: true}

	type outcomes = []attempt.Outcome
	tests := map[string]struct {
		outcomes outcomes
		models   string
		code     apierror.Code
		words    []string
	}{
		"one fault":          {outcomes: outcomes{faulted}, models: "a a"},
		"attempts spent":     {outcomes: outcomes{faulted, faulted, faulted}, models: "a a a b"},
		"unusable":           {outcomes: outcomes{unusable}, models: "a b"},
		"unfit":              {outcomes: outcomes{unfit}, models: "a b"},
		"refused":            {outcomes: outcomes{fail(attempt.Refused, 400, "no")}, models: "a"},
		"short pauses":       {outcomes: outcomes{throttled, throttled, throttled, throttled}, models: "a a a a a"},
		"a long pause":       {outcomes: outcomes{longPause}, models: "a b"},
		"interruptions":      {outcomes: outcomes{interrupted, interrupted, interrupted, interrupted}, models: "a a a a a"},
		"continued":          {outcomes: outcomes{resumable, faulted}, models: "a b b"},
		"all fail":           {outcomes{unusable, faulted, faulted, faulted}, "a b b b", apierror.ProviderUnavailable, []string{"a: bad key", "b: oops"}},
		"unfit, then down":   {outcomes{unfit, unusable}, "a b", apierror.ProviderUnavailable, []string{"no room", "bad key"}},
		"cut":                {outcomes{cut}, "a", apierror.ProviderUnavailable, []string{"a: reset"}},
		"cut twice":          {outcomes{resumable, cut}, "a b", apierror.ProviderUnavailable, []string{"a: stalled"}},
		"cannot continue":    {outcomes{resumable, unusable}, "a b", apierror.ProviderUnavailable, []string{"a: stalled"}},
		"kills workers":      {outcomes{lost, lost, lost}, "a a a", apierror.WorkerLost, []string{"kills"}},
		"lost while talking": {outcomes{lostSpeaking}, "a", apierror.WorkerLost, []string{"died"}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, mustPolicy(t, twoModels))
			s.script(test.outcomes...)
			id := s.add(1, chat("", "u", "a"))
			s.run(time.Minute)
			want(t, "models", s.models(), test.models)
			want(t, "still known", s.Has(id), false)
			last := s.sent[len(s.sent)-1]
			want(t, "last call's number", last.Number, len(s.sent))
			want(t, "last call's resume", last.Resume, test.outcomes[0].Resume)
			if test.code == "" {
				want(t, "ends", len(s.ended), 0)
			} else {
				want(t, "attempts", s.wantEnd(test.code, test.words...).Attempts, len(s.sent))
			}
		})
	}
}

func TestRetriesBackOffButAFallbackDoesNot(t *testing.T) {
	s := newSim(t, mustPolicy(t, twoModels))
	faulted := fail(attempt.Faulted, 500, "oops")
	s.script(faulted, faulted, faulted)
	s.add(1, chat("", "u", "a"))
	s.run(time.Minute)
	gap := func(i int) time.Duration { return s.sent[i].at - s.sent[i-1].at - faulted.Took }
	wantBetween(t, "first backoff", gap(1), 500*ms, sec)
	wantBetween(t, "second backoff", gap(2), sec, 2*sec)
	want(t, "before the fallback", gap(3), 0)
}

func TestARequestThatFitsNoModelGetsTheFirstRefusal(t *testing.T) {
	s := newSim(t, mustPolicy(t, twoModels))
	first := fail(attempt.RequestUnfit, 400, "first")
	first.Failure.Body = []byte(`{"error":{"message":"first"}}`)
	s.script(first, fail(attempt.RequestUnfit, 400, "second"))
	s.add(1, async(chat("", "u", "a")))
	s.run(sec)
	if len(s.ended) != 1 || s.ended[0].Problem != nil || s.ended[0].Refusal.Message != "first" {
		t.Errorf("ends: %+v", s.ended)
	}
}

func TestAsyncJobsOutlastAnOutageUnlessItIsBilled(t *testing.T) {
	const priced = `models: {a: {provider: p, price: 1, fallback: [b]}, b: {provider: q, price: 1}}`
	s := newSim(t, mustPolicy(t, priced))
	s.provider = func(call sent) attempt.Outcome {
		if call.Model == "b" || call.at < time.Hour {
			return fail(attempt.Faulted, 503, "down")
		}
		return answerIn(sec)(call)
	}
	s.add(20, async(chat("", "u", "a")))
	s.run(time.Hour + 3*time.Minute)
	want(t, "answered", s.count(answered), 20)

	s = newSim(t, mustPolicy(t, priced))
	billed := fail(attempt.Faulted, 0, "empty stream")
	billed.Usage.Input = 1000
	s.provider = func(sent) attempt.Outcome { return billed }
	s.add(1, async(chat("", "u", "a")))
	s.run(time.Hour)
	want(t, "models", s.models(), "a a a b b b")
	want(t, "spent", s.wantEnd(apierror.ProviderUnavailable).Spent, 6e6)
}

func TestOnlySyncJobsSpillToAFallbackAfterWaiting(t *testing.T) {
	const slowFirst = `models: {a: {provider: p, rpm: 6, fallback: [b], fallback_after: 15s}, b: {provider: q, rpm: 15}}`
	s := newSim(t, mustPolicy(t, slowFirst))
	s.add(7, chat("", "u", "a"))
	s.run(time.Minute)
	want(t, "models", s.models(), "a a b b a b b")
	want(t, "first fallback", s.sent[2].at, 15*sec)

	s = newSim(t, mustPolicy(t, slowFirst))
	s.add(7, async(chat("", "u", "a")))
	s.run(time.Minute)
	want(t, "async models", s.models(), "a a a a a a a")
}

func TestWaitingEnds(t *testing.T) {
	job := chat("", "u", "a")
	job.MaxWait = 10 * sec
	t.Run("after max_wait in the queue", func(t *testing.T) {
		s := newSim(t, mustPolicy(t, "models: {a: {provider: p}}\nbreaker: {failures: 1}"))
		slow := fail(attempt.Faulted, 503, "down")
		slow.Took = 20 * sec
		slow.Failure.Blame = attempt.Server
		s.provider = func(sent) attempt.Outcome { return slow }
		s.add(1, job)
		s.run(2 * time.Minute)
		end := s.wantEnd(apierror.QueueTimeout, "async", "down")
		want(t, "time", end.at, 10*sec+time.Duration(len(s.sent))*slow.Took)
		want(t, "waited", end.Waited, 10*sec)
		wantBetween(t, "retry after", end.Problem.RetryAfter, sec, time.Minute)
	})
	t.Run("at once if it cannot meet its deadline", func(t *testing.T) {
		s := newSim(t, mustPolicy(t, "models: {a: {provider: p, rpm: 60}}"))
		s.add(11, job)
		s.run(time.Minute)
		want(t, "time", s.wantEnd(apierror.QueueTimeout, "async", "10 of your own").at, 0)
		want(t, "answered", s.count(answered), 10)
	})
	t.Run("at once if it can never fit", func(t *testing.T) {
		s := newSim(t, mustPolicy(t, "models: {a: {provider: p, tpm: 50}}"))
		s.add(1, job)
		s.run(0)
		if message := s.wantEnd(apierror.RequestTooLarge, "tpm").Problem.Message; strings.Contains(message, "tokens") {
			t.Errorf("agents would take %q for a full context", message)
		}
	})
}

func TestAJobWhoseAddedCapIsRefusedGoesAgainWithoutItAtThePace(t *testing.T) {
	s := newSim(t, mustPolicy(t, `models: {a: {provider: p, rpm: 60}}`))
	refusal := fail(attempt.RequestUnfit, 400, "max_tokens is too large")
	refusal.CapTooLarge = true
	s.script(refusal)
	s.add(1, chat("", "u", "a"))
	s.run(time.Minute)
	want(t, "calls without the cap", [2]bool{s.sent[0].NoDefaultCap, s.sent[1].NoDefaultCap}, [2]bool{false, true})
	want(t, "the second's time", s.sent[1].at, sec)
}
