package core

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/work"
)

const mixedAPIs = `
providers:
  chat:     {url: 'http://chat.test/v1'}
  other:    {url: 'http://other.test/v1'}
  messages: {url: 'http://messages.test/v1', api: [messages]}
  refuses:  {url: 'http://refuses.test/v1', api: [messages], translate: false}
models:
  claude: {provider: messages, rpm: 1, fallback: [gpt]}
  alone:  {provider: messages}
  gpt:    {provider: chat, fallback: [alone]}
  own:    {provider: refuses, fallback: [gpt]}
  pinned: {provider: chat, fallback: [twin, alone]}
  twin:   {provider: other}
retry: {attempts: 1}
breaker: {failures: 2}
`

func untranslatable() attempt.Outcome {
	return attempt.Outcome{Verdict: attempt.Returned, Untranslatable: &attempt.Untranslatable{Barred: work.AllBarred, Reason: `"n" cannot be carried.`}}
}

func TestAJobGoesWhereItCanBeTranslated(t *testing.T) {
	tests := map[string]struct {
		model    string
		endpoint api.Endpoint
		barred   work.Barred
		want     string
	}{
		"to its own model":           {"claude", api.Chat, work.Barred{}, "claude"},
		"past translate: false":      {"own", api.Chat, work.Barred{}, "gpt"},
		"past an API that is barred": {"claude", api.Chat, work.Barred{Messages: true}, "gpt"},
		"never with embeddings":      {"claude", api.Embeddings, work.Barred{}, "gpt"},
		"never to compact":           {"claude", api.Compact, work.Barred{}, ""},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, mustPolicy(t, mixedAPIs))
			job := chat("k", "u", test.model)
			job.Endpoint, job.Barred = test.endpoint, test.barred
			s.add(1, job)
			s.run(sec)
			want(t, "calls", s.models(), test.want)
		})
	}
}

func TestATargetThatCannotCarryAJobLosesNothing(t *testing.T) {
	s := newSim(t, mustPolicy(t, mixedAPIs))
	for range 3 {
		s.script(untranslatable())
		s.add(1, chat("k", "u", "claude"))
		s.run(sec)
	}
	s.add(1, chat("k", "u", "claude"))
	s.run(sec)
	want(t, "grants, at one call a minute", s.models(), "claude gpt claude gpt claude gpt claude")
	want(t, "the fallback's attempt", s.sent[1].Number, 1)
	want(t, "changes of breakers", len(s.breakers), 0)
}

func TestAJobThatNoTargetCanCarryEndsAtOnce(t *testing.T) {
	s := newSim(t, mustPolicy(t, mixedAPIs))
	s.script(untranslatable())
	s.add(1, async(chat("k", "u", "alone")))
	s.run(ms)
	s.wantEnd(apierror.InvalidRequest, `"n"`)
}

func TestWhatOneTargetLacksDoesNotBarOthersOfItsAPI(t *testing.T) {
	s := newSim(t, mustPolicy(t, mixedAPIs))
	lacks := untranslatable()
	lacks.Untranslatable.Barred = work.Barred{}
	s.script(lacks, lacks, lacks)
	job := chat("k", "u", "pinned")
	job.Endpoint = api.Responses
	s.add(1, job)
	s.run(sec)
	want(t, "grants", s.models(), "pinned twin alone")
	s.wantEnd(apierror.InvalidRequest, `"n"`)
}

func TestAnOutageSaysWhyAFallbackWasPassedOver(t *testing.T) {
	s := newSim(t, mustPolicy(t, mixedAPIs))
	s.script(fail(attempt.Faulted, 503, "down"), untranslatable())
	s.add(1, chat("k", "u", "gpt"))
	s.run(sec)
	s.wantEnd(apierror.ProviderUnavailable, "gpt: down", `"n" cannot be carried`)
}

func TestAnAccountBindsOnlyUntranslatedCalls(t *testing.T) {
	s := newSim(t, mustPolicy(t, mixedAPIs))
	s.script(fail(attempt.Faulted, 503, "down"))
	job := chat("k", "u", "pinned")
	job.Account = "chat"
	s.add(1, job)
	s.run(sec)
	want(t, "calls", s.models(), "pinned alone")
}

func TestNothingIsTranslatedWhileAWorkerCannot(t *testing.T) {
	s := newSim(t, mustPolicy(t, mixedAPIs))
	s.SetTranslating(s.time(), false)
	s.add(1, chat("k", "u", "claude"))
	s.add(1, async(chat("k", "u", "alone")))
	s.run(time.Minute)
	want(t, "calls during the upgrade", s.models(), "gpt")
	s.SetTranslating(s.time(), true)
	s.run(sec)
	want(t, "calls after it", s.models(), "gpt alone")
}

func TestAnOverflowOutranksOtherFailures(t *testing.T) {
	overflow := fail(attempt.RequestUnfit, 400, "too long")
	overflow.Failure.Overflow, overflow.Failure.Body = true, []byte("too long")
	down := fail(attempt.Faulted, 503, "down")
	down.Failure.Blame = attempt.Server
	for name, outcomes := range map[string][]attempt.Outcome{"first": {overflow, down}, "last": {down, overflow}, "before a wait in vain": {overflow}} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, mustPolicy(t, mixedAPIs))
			s.script(outcomes...)
			if len(outcomes) == 1 {
				s.SetPauses(s.time(), []work.Selector{{Model: "alone"}})
			}
			s.add(1, chat("k", "u", "gpt"))
			s.run(2 * time.Hour)
			if len(s.ended) != 1 || s.ended[0].Refusal == nil || string(s.ended[0].Refusal.Body) != "too long" {
				t.Errorf("got %+v, want the overflow", s.ended)
			}
		})
	}
}

func TestAFailureWithNoErrorOfItsOwnIsNotPassedOffAsAnAnswer(t *testing.T) {
	s := newSim(t, mustPolicy(t, mixedAPIs))
	s.script(fail(attempt.RequestUnfit, 200, "an answer over the limit"))
	s.add(1, chat("k", "u", "twin"))
	s.run(sec)
	s.wantEnd(apierror.ProviderUnavailable, "over the limit")
}

func TestRefusedReasoningIsLeftOutOnce(t *testing.T) {
	s := newSim(t, mustPolicy(t, mixedAPIs))
	refused := fail(attempt.RequestUnfit, 400, "invalid signature")
	refused.ReasoningRefused = true
	s.script(refused, refused)
	s.add(1, chat("k", "u", "gpt"))
	s.run(sec)
	want(t, "calls", s.models(), "gpt gpt alone")
	want(t, "without reasoning", [3]bool{s.sent[0].NoReasoning, s.sent[1].NoReasoning, s.sent[2].NoReasoning}, [3]bool{false, true, false})
}

func TestCountsOfTokensOpenNoBreaker(t *testing.T) {
	s := newSim(t, mustPolicy(t, mixedAPIs))
	s.provider = func(sent) attempt.Outcome { return fail(attempt.Faulted, 500, "cannot count") }
	job := chat("k", "u", "alone")
	job.Endpoint, job.Size = api.CountTokens, work.Size{}
	s.add(20, job)
	s.run(time.Minute)
	want(t, "ended", len(s.ended), 20)
	want(t, "changes of breakers", len(s.breakers), 0)
}
