package core

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/work"
)

func background(job work.Job) work.Job {
	job = async(job)
	job.Background = true
	return job
}

// feed sends a batch as a feeder does, with a window of its lines in the queue. The deadline is 0 for none.
// It returns how many lines are unfinished.
func (s *sim) feed(lines, window int, deadline time.Duration, line func() work.Job) (unfinished *int) {
	const name = "batch"
	unsent := lines
	send := func() {
		if unsent == 0 {
			return
		}
		unsent--
		job := background(line())
		job.Batch, job.Remaining, job.Tier = name, unsent, "open" // whose bucket is never in the way
		if deadline > 0 {
			job.FinishWithin = max(1, deadline-s.at)
		}
		s.add(1, job)
	}
	settled := s.settled
	s.settled = func(call sent) {
		settled(call)
		if call.job.Batch == name {
			lines--
			send()
		}
	}
	for range window {
		send()
	}
	return &lines
}

// arrive makes calls at a rate that changes with time, until an end: evenly spaced, or at random if a source is given.
func (s *sim) arrive(end time.Duration, random *rand.Rand, rate func(at time.Duration) float64, job func() work.Job) {
	gap := 1 / rate(s.at)
	if random != nil {
		gap *= random.ExpFloat64()
	}
	s.after(fromSeconds(gap), func() {
		if s.at < end {
			s.add(1, job())
			s.arrive(end, random, rate, job)
		}
	})
}

// swing goes from 10% to 90% and back, once in each period.
func swing(at, period time.Duration) float64 {
	return 0.5 - 0.4*math.Cos(2*math.Pi*float64(at)/float64(period))
}

// A swingCase is a chatbot whose load swings under a limit, with or without a batch beside it.
type swingCase struct {
	limit              string
	perSecond          float64 // the chatbot's calls that the limit allows
	chatTime, lineTime time.Duration
	lineInput          int64
	random             bool // arrivals, sizes and durations
	steps              bool // the load jumps between its extremes
	period             time.Duration
	minUse             float64
}

// run returns the 95th percentile of the chatbot's waits, and the part of the limit that was used.
func (tc swingCase) run(t *testing.T, withBatch bool) (p95 time.Duration, use float64) {
	s := newSim(t, mustPolicy(t, fmt.Sprintf("models: {m: {provider: p, %s}}", tc.limit)))
	// Each side has its own source, so that the chatbot makes the same calls with the batch as without.
	sources := map[string]*rand.Rand{"shop": rand.New(rand.NewPCG(1, 1)), "night": rand.New(rand.NewPCG(2, 2))}
	vary := func(key string) float64 {
		if !tc.random {
			return 1
		}
		return 0.5 + sources[key].Float64()
	}
	job := func(key string, input int64, took time.Duration) func() work.Job {
		return func() work.Job {
			job := chat(key, key, "m")
			job.Size.Input, job.Size.Output = int64(float64(input)*vary(key)), 400
			job.Conversation = uint64(float64(took) * vary(key)) // carries the call's duration to the provider
			return job
		}
	}
	s.provider = func(call sent) attempt.Outcome {
		usage := work.Usage{Input: call.job.Size.Input, Output: 100}
		return attempt.Outcome{Verdict: attempt.Answered, Took: time.Duration(call.job.Conversation), Usage: usage}
	}
	var arrivals *rand.Rand
	if tc.random {
		arrivals = rand.New(rand.NewPCG(3, 3))
	}
	span := 2 * tc.period
	s.arrive(span, arrivals, func(at time.Duration) float64 {
		load := swing(at, tc.period)
		if tc.steps {
			load = 0.1 + 0.8*math.Round(load)
		}
		return tc.perSecond * load
	}, job("shop", 400, tc.chatTime))
	if withBatch {
		s.feed(math.MaxInt32, 1500, 0, job("night", tc.lineInput, tc.lineTime))
	}
	s.run(span)

	limits := s.policy.Model("m").Limits
	for _, call := range s.sent {
		switch {
		case limits.RPM > 0:
			use += 60 / limits.RPM
		case limits.TPM > 0:
			use += 60 * float64(call.outcome.Usage.Input+call.outcome.Usage.Output) / float64(limits.TPM)
		default:
			use += min(call.outcome.Took, span-call.at).Seconds() / float64(limits.Concurrency)
		}
	}
	return waitPercentile(s.where(from("shop")), 95), use / span.Seconds()
}

func TestABatchFillsTheGapsInAChatbotsLoad(t *testing.T) {
	const minute = time.Minute
	for name, tc := range map[string]swingCase{
		"rpm":                        {"rpm: 3000", 50, sec, sec, 400, false, false, minute, 0.95},
		"rpm, at random":             {"rpm: 3000", 50, sec, sec, 400, true, false, minute, 0.95},
		"rpm, in steps":              {"rpm: 1800, burst: 5", 30, sec, 30 * sec, 400, true, true, minute, 0.95},
		"tpm":                        {"tpm: 1500000", 50, sec, sec, 400, false, true, minute, 0.95},
		"tpm, at random":             {"tpm: 1500000", 50, sec, sec, 400, true, false, minute, 0.95},
		"tpm, long prompts":          {"tpm: 1500000", 50, sec, 10 * sec, 50000, true, false, minute, 0.95},
		"tpm, slow calls":            {"tpm: 600000", 20, 2 * sec, 30 * sec, 2000, true, false, 5 * minute, 0.95},
		"concurrency":                {"concurrency: 20", 100, 200 * ms, 200 * ms, 400, false, false, 20 * sec, 0.85},
		"concurrency, in steps":      {"concurrency: 20", 100, 200 * ms, 200 * ms, 400, false, true, 10 * sec, 0.85},
		"concurrency, at random":     {"concurrency: 20", 100, 200 * ms, 200 * ms, 400, true, false, 20 * sec, 0.85},
		"concurrency, of a second":   {"concurrency: 50", 50, sec, sec, 400, true, false, minute, 0.85},
		"concurrency, slow and even": {"concurrency: 20", 40, 500 * ms, 5 * sec, 400, false, false, 2 * minute, 0.85},
		// Slow calls beside random arrivals allow only one of the two aims, and the chatbot's comes first.
		"concurrency, slow calls":   {"concurrency: 100", 100, sec, 10 * sec, 400, true, false, 3 * minute, 0.8},
		"concurrency, few and slow": {"concurrency: 20", 20, sec, 30 * sec, 400, true, false, 10 * minute, 0.7},
	} {
		t.Run(name, func(t *testing.T) {
			alone, _ := tc.run(t, false)
			p95, use := tc.run(t, true)
			wantBetween(t, "the chatbot's p95", p95, 0, alone+50*ms)
			wantBetween(t, "the limit's use", use, tc.minUse, 1.01)
		})
	}
}

// The chatbot swings once an hour, and what it leaves until 06:00 is a little too little for the batch.
func TestADaysBatchMeetsItsDeadline(t *testing.T) {
	const deadline = 18 * time.Hour // from noon
	for limit, minUse := range map[string]float64{"rpm: 30": 0.95, "tpm: 6000, token_burst: 1000": 0.95, "concurrency: 20": 0.85} {
		t.Run(limit, func(t *testing.T) {
			s := newSim(t, withKeys(mustPolicy(t, fmt.Sprintf("models: {m: {provider: p, %s}}", limit)), "night", "vip"))
			s.provider = answerIn(40 * sec) // so each limit allows a call every 2 s
			call := chat("shop", "shop", "m")
			call.MaxWait = time.Minute
			s.arrive(deadline, rand.New(rand.NewPCG(1, 1)), func(at time.Duration) float64 { return swing(at, time.Hour) / 2 }, func() work.Job { return call })
			unfinished := s.feed(17_000, 200, deadline, func() work.Job { return chat("night", "night", "m") })
			firstUrgent, finished := deadline, time.Duration(0)
			for ; s.at < deadline; s.run(time.Minute) {
				for _, b := range s.Status(s.time()).Backlogs {
					if b.Urgent {
						firstUrgent = min(firstUrgent, s.at)
					}
					if b.AtRisk {
						t.Fatalf("at %v the batch is said to be at risk: %+v", s.at, b)
					}
					finished = s.at
				}
			}
			want(t, "lines left at 06:00", *unfinished, 0)
			wantBetween(t, "when it first rose", firstUrgent, 6*time.Hour, finished)
			wantBetween(t, "the finish", finished, deadline-70*time.Minute, deadline-30*time.Minute)
			calls := s.count(func(call sent) bool { return call.at < finished })
			wantBetween(t, "the limit's use", 2*float64(calls)/finished.Seconds(), minUse, 1.01)
		})
	}
}
