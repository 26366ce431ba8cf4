package core

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/work"
)

func reporting(used work.Usage) func(sent) attempt.Outcome {
	return func(sent) attempt.Outcome {
		return attempt.Outcome{Verdict: attempt.Answered, Took: 5 * sec, Usage: used}
	}
}

func agentCall(user string) work.Job {
	job := async(chat("", user, "m"))
	job.Size = work.Size{Input: 100_050, InputMax: 400_000, Output: 200, Choices: 1, Terms: work.Terms{MarksCache: true}}
	return job
}

func TestCachedReadsCountOnlyWhereTheProviderCountsThem(t *testing.T) {
	for provider, calls := range map[string][2]int{
		"kind: anthropic, tpm: 450000":       {1500, 1800}, // of 250 tokens each
		"kind: anthropic, input_tpm: 30000":  {450, 600},   // of 50, though one call is more than a minute's worth
		"kind: openai, input_tpm: 450000":    {4, 5},
		"kind: anthropic, output_tpm: 60000": {290, 305},
	} {
		s := newSim(t, mustPolicy(t, "providers: {p: {"+provider+"}}\nmodels: {m: {provider: p}}"))
		s.provider = reporting(work.Usage{Input: 100_050, Cached: 100_000, Output: 200})
		s.add(10_000, agentCall("agent"))
		s.run(3 * time.Minute)
		wantBetween(t, provider, s.count(func(call sent) bool { return call.at >= 2*time.Minute }), calls[0], calls[1])
	}
}

func TestOneUsersCacheHitsDoNotSpeakForAnother(t *testing.T) {
	s := newSim(t, mustPolicy(t, "providers: {p: {kind: anthropic, input_tpm: 450000}}\nmodels: {m: {provider: p}}"))
	s.provider = reporting(work.Usage{Input: 100_050, Cached: 100_000})
	s.add(50, agentCall("agent"))
	s.run(time.Minute)
	s.provider = reporting(work.Usage{Input: 100_050})
	batch := agentCall("batch")
	batch.Size.MarksCache = false
	s.add(50, batch)
	s.run(time.Minute)
	wantBetween(t, "uncached calls in a minute", s.count(from("batch")), 4, 5)
}

func TestARenamedTierGetsTheBudgetOfItsKeysTier(t *testing.T) {
	s := newSim(t, withKeys(mustPolicy(t, `
models: {m: {provider: p, max_output: 100, price: 1000}}
tiers: {visitor: {daily_budget: 0.5}}`), "shop", "visitor"))
	job := chat("shop", "u", "m")
	job.Tier = "guest"
	s.add(5, job)
	s.run(time.Minute)
	want(t, "calls of $0.20", len(s.sent), 2)
}
