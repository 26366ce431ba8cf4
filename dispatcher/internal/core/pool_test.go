package core

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// poolOf returns a policy whose model a is a pool of members m0, m1 and so on, each with the given fields.
func poolOf(t testing.TB, modelFields string, members ...string) *policy.Policy {
	providers, pool := []string{"q: {url: 'http://q.test/v1'}"}, []string{}
	for i, fields := range members {
		providers = append(providers, fmt.Sprintf("m%d: {url: 'http://m%[1]d.test/v1'}", i))
		pool = append(pool, fmt.Sprintf("{provider: m%d, %s}", i, fields))
	}
	return mustPolicy(t, fmt.Sprintf("providers: {%s}\nmodels: {b: {provider: q}, a: {pool: [%s], %s}, twin: {pool: [%[2]s]}}",
		strings.Join(providers, ", "), strings.Join(pool, ", "), modelFields))
}

func at(member string) func(sent) bool { return func(call sent) bool { return call.Target == member } }

func turnOf(conversation int, job work.Job) work.Job {
	job.Conversation = uint64(conversation + 1)
	return job
}

// moves counts the answered turns that went to another member than the turn before.
func (s *sim) moves() (moves int) {
	last := map[uint64]string{}
	for _, call := range s.where(answered) {
		if before, ok := last[call.job.Conversation]; ok && before != call.Target {
			moves++
		}
		last[call.job.Conversation] = call.Target
	}
	return moves
}

// converse starts conversations, each of which sends a turn about every so often, whether or not the last was answered.
func (s *sim) converse(d dice, conversations, turns int, every time.Duration) {
	for i := range conversations {
		at := d.upTo(every)
		for turn := range turns {
			job := turnOf(i, chat("k", fmt.Sprint("u", i), "a"))
			job.Size.Input = int64(2000 + 500*turn)
			s.after(at, func() { s.add(1, job) })
			at += every/2 + d.upTo(every)
		}
	}
}

func TestAPoolsCapacityIsTheSumOfItsMembersAndSharedByWeight(t *testing.T) {
	pools := map[string]struct {
		model   string
		members []string
		rate    float64
	}{
		"rpm":             {"", []string{"rpm: 600", "rpm: 1200", "rpm: 1800", "rpm: 2400"}, 100},
		"tpm":             {"", []string{"tpm: 300000", "tpm: 900000"}, 100},
		"concurrency":     {"", []string{"concurrency: 2", "concurrency: 3", "concurrency: 5"}, 100},
		"under its model": {"rpm: 3000", []string{"rpm: 2400", "rpm: 2400"}, 50},
	}
	for name, pool := range pools {
		for _, conversations := range []int{0, 1, 300} {
			t.Run(fmt.Sprintf("%s, %d conversations", name, conversations), func(t *testing.T) {
				s := newSim(t, withKeys(poolOf(t, pool.model, pool.members...), "light", "free", "heavy", "pro"))
				for i := range 3000 {
					for k, key := range []string{"light", "heavy"} {
						job := chat(key, key, "a")
						if conversations > 0 {
							job = turnOf(2*(i%conversations)+k, job)
						}
						s.add(1, job)
					}
				}
				s.run(35 * sec)
				steady := func(call sent) bool { return call.at > 5*sec }
				calls := float64(s.count(steady))
				wantBetween(t, "part used", calls/30/pool.rate, 0.97, 1.005)
				wantBetween(t, "the heavy key's share", float64(s.count(func(call sent) bool { return steady(call) && from("heavy")(call) }))/calls, 0.7125, 0.7875)
				for _, member := range s.policy.Models["a"].Targets() {
					if member.RPM > 0 {
						wantBetween(t, "calls beyond the pace", excess(s.where(at(member.Name)), member.RPM/60, one), 0, 1.001)
					}
				}
			})
		}
	}
}

func TestConversationsStayWithTheirMemberNearTheLimit(t *testing.T) {
	for name, members := range map[string][]string{
		"rpm":         {"rpm: 120", "rpm: 240", "rpm: 360", "rpm: 480"},
		"concurrency": {"concurrency: 4", "concurrency: 8", "concurrency: 12", "concurrency: 16"},
	} {
		t.Run(name, func(t *testing.T) {
			eachSeed(t, 2, func(t *testing.T, d dice) {
				s := newSim(t, poolOf(t, "", members...))
				s.provider = func(call sent) attempt.Outcome { return answerIn(sec + d.upTo(2*sec))(call) }
				s.converse(d, 200, 20, 200*sec/18) // 18 a second, of 20
				s.run(time.Hour)
				want(t, "answered", s.count(answered), 4000)
				wantBetween(t, "turns that moved", s.moves(), 0, 3800/15)
				wantBetween(t, "p95 wait", waitPercentile(s.sent, 95), 0, 2*sec)
			})
		})
	}
}

func TestNewConversationsGoByLoadAndAHotOneSpreads(t *testing.T) {
	s := newSim(t, poolOf(t, "", "rpm: 600", "rpm: 1800"))
	s.every(100*ms, 400, func(i int) { s.add(1, turnOf(i, chat("", "u", "a"))) })
	s.run(time.Minute)
	wantBetween(t, "new conversations at the smaller member", s.count(at("m0")), 90, 110)

	s = newSim(t, poolOf(t, "", "", "", "", ""))
	s.provider = answerIn(time.Minute)
	s.every(10*ms, 100, func(int) { s.add(1, turnOf(0, chat("", "u", "a"))) })
	s.run(2 * sec)
	wantBetween(t, "one prefix at its first member", s.count(at("m0")), 20, 30)
}

func TestAHigherRankIsUsedOnlyWhenTheLowerHasNoRoom(t *testing.T) {
	s := newSim(t, poolOf(t, "", "rpm: 6000, rank: 2", "rpm: 600"))
	s.every(sec, 20, func(int) { s.add(3, chat("", "u", "a")) })
	s.run(21 * sec)
	want(t, "calls to rank 2 under light load", s.count(at("m0")), 0)

	s.sent = nil
	s.every(25*ms, 400, func(i int) { s.add(1, turnOf(i%50, chat("", "u", "a"))) })
	s.run(11 * sec)
	wantBetween(t, "calls to rank 1 under four times its load", s.count(at("m1")), 97, 110)

	s.run(5 * sec)
	s.sent = nil
	s.every(sec, 50, func(i int) { s.add(1, turnOf(i, chat("", "u", "a"))) })
	s.run(time.Minute)
	want(t, "calls to rank 2 afterwards", s.count(at("m0")), 0)
}

func TestLosingAMemberFailsNothingAndMovesOnlyItsConversations(t *testing.T) {
	losses := map[string]func(*sim){
		"it dies": func(s *sim) {
			s.provider = func(call sent) attempt.Outcome {
				if call.Target == "m3" {
					return blamed(attempt.Server)
				}
				return answerIn(100 * ms)(call)
			}
		},
		"it is paused": func(s *sim) { s.SetPauses(s.time(), []work.Selector{{Model: "a", Provider: "m3"}}) },
		"it leaves the policy": func(s *sim) {
			s.SetPolicy(s.time(), withKeys(poolOf(s.t, "fallback: [b]", "rpm: 900", "rpm: 900", "rpm: 900"), "k", "standard"))
		},
	}
	for name, lose := range losses {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, poolOf(t, "fallback: [b]", "rpm: 900", "rpm: 900", "rpm: 900", "rpm: 900"))
			s.converse(dice{rand.New(rand.NewPCG(1, 0))}, 100, 20, 4*sec)
			s.run(20 * sec)
			itsOwn := map[uint64]bool{}
			for _, call := range s.where(at("m3")) {
				itsOwn[call.job.Conversation] = true
			}
			lose(s)
			s.run(time.Hour)
			want(t, "answered", s.count(answered), 2000)
			want(t, "calls to the fallback", s.count(to("b")), 0)
			wantBetween(t, "its conversations", len(itsOwn), 15, 35)
			want(t, "moves", s.moves(), len(itsOwn))
			wantBetween(t, "the longest wait", waitPercentile(s.sent, 100), 0, minHomeWait)
			s.at += time.Hour
			s.wantEmpty()
		})
	}
}

func TestEveryMemberIsTriedBeforeAFallback(t *testing.T) {
	s := newSim(t, poolOf(t, "fallback: [b]", "", "", "", ""))
	s.downUntil(never, blamed(attempt.Server), 100*ms)
	s.add(1, chat("", "u", "a"))
	s.run(100 * ms)
	var order []string
	for _, call := range s.sent {
		order = append(order, call.Target)
	}
	want(t, "targets", strings.Join(order, " "), "m0 m1 m2 m3 q")
}

func TestAJobWithStoredStateWaitsForItsAccount(t *testing.T) {
	s := newSim(t, poolOf(t, "fallback: [b], fallback_after: 0s", "", "rpm: 60"))
	s.SetPauses(s.time(), []work.Selector{{Provider: "m1"}})
	job := chat("", "u", "a")
	job.Account = "m1"
	s.add(3, job)
	s.add(1, chat("", "u", "a"))
	s.run(time.Minute)
	want(t, "calls while it is paused", len(s.sent), 1)
	s.SetPauses(s.time(), nil)
	s.run(time.Minute)
	want(t, "calls to the account", s.count(at("m1")), 3)

	job.Account = "gone"
	s.add(1, job)
	s.run(0)
	s.wantEnd(apierror.ModelNotFound, `"gone"`)
}

func TestAnAccountWithoutCreditLeavesEveryPool(t *testing.T) {
	s := newSim(t, poolOf(t, "", "", ""))
	broke := blamed(attempt.Account)
	broke.Failure.AllModels = true
	s.provider = func(call sent) attempt.Outcome {
		if call.Target == "m0" && call.at < 30*sec {
			return broke
		}
		return answerIn(100 * ms)(call)
	}
	s.every(sec, 15, func(int) { s.add(1, chat("", "u", "a")) })
	s.run(15 * sec)
	s.sent = nil
	s.every(sec, 10, func(int) { s.add(1, chat("", "u", "twin")) })
	s.run(time.Minute)
	want(t, "the other pool's calls to it", s.count(at("m0")), 0)
	s.every(sec, 10, func(int) { s.add(1, chat("", "u", "twin")) })
	s.run(time.Minute)
	wantBetween(t, "once it has credit again", s.count(at("m0")), 4, 10)
}

func TestAnAccountWithANewKeyReturnsToEveryPoolAtOnce(t *testing.T) {
	s := newSim(t, poolOf(t, "", "", ""))
	refused := blamed(attempt.Account)
	refused.Failure.AllModels = true
	s.provider = func(call sent) attempt.Outcome {
		if call.Target == "m0" && call.at < 20*sec {
			return refused
		}
		return answerIn(100 * ms)(call)
	}
	s.every(sec, 15, func(int) { s.add(1, chat("", "u", "a")) })
	s.run(20 * sec)
	s.SetPolicy(s.time(), poolOf(t, "", "", ""))
	for _, model := range []string{"twin", "a"} {
		s.sent = nil
		s.every(200*ms, 10, func(int) { s.add(1, chat("", "u", model)) })
		s.run(3 * sec)
		wantBetween(t, model+"'s calls to it", s.count(at("m0")), 3, 10)
	}
}

func TestANewDispatcherLearnsWhereConversationsAre(t *testing.T) {
	p := poolOf(t, "", "", "", "")
	first, second := newSim(t, p), newSim(t, p)
	first.every(sec, 30, func(i int) { first.add(1, turnOf(i, chat("", "u", "a"))) })
	first.run(time.Minute)
	for _, home := range first.homesReported {
		second.LearnHome(home)
	}
	second.every(sec, 30, func(i int) { second.add(1, turnOf(29-i, chat("", "u", "a"))) })
	second.run(time.Minute)
	second.sent = append(first.sent, second.sent...)
	want(t, "answered", second.count(answered), 60)
	want(t, "moves", second.moves(), 0)
}

func TestPoolsKeepThePromisesUnderRandomEvents(t *testing.T) {
	eachSeed(t, 30, func(t *testing.T, d dice) {
		members := func() []string {
			var list []string
			for range 1 + d.IntN(4) {
				list = append(list, oneOf(d, "", "rpm: 120", "rpm: 600, rank: 2", "concurrency: 1", "tpm: 200000"))
			}
			return list
		}
		newPolicy := func() *policy.Policy {
			return withKeys(poolOf(t, oneOf(d, "", "fallback: [twin], fallback_after: 2s", "rpm: 300"), members()...), "k0", "free", "k1", "vip", "k2", "free")
		}
		s := newSim(t, newPolicy())
		s.SetSlots(12)
		finished := map[string]int{}
		s.provider = d.outcome
		s.settled = func(call sent) {
			if v := call.outcome.Verdict; v == attempt.Answered || v == attempt.Refused || v == attempt.Stopped {
				finished[call.Job]++
			}
		}
		s.every(50*ms, 400, func(int) {
			switch d.IntN(40) {
			case 0:
				s.SetPolicy(s.time(), newPolicy())
			case 1:
				s.SetPauses(s.time(), []work.Selector{oneOf(d, work.Selector{Provider: "m0"}, work.Selector{Key: "k0"}, work.Selector{Model: "a", Provider: "m1"})})
			case 2:
				s.SetPauses(s.time(), nil)
			case 3:
				s.CancelQueued(s.time(), status.Cancel{Selector: work.Selector{Key: "k2"}})
				s.Status(s.time())
			default:
				job := turnOf(d.IntN(10), d.job())
				job.Model, job.Account = "a", oneOf(d, "", "", "", "m1")
				s.add(1, job)
			}
		})
		s.run(time.Hour)
		for _, end := range s.ended {
			finished[end.Job]++
		}
		for id := range s.specs {
			want(t, "results of "+id, finished[id], 1)
		}
		want(t, "calls to another account", s.count(func(call sent) bool { return call.job.Account != "" && call.Target != call.job.Account }), 0)
		s.SetPauses(s.time(), nil)
		s.at += time.Hour
		s.wantEmpty()
		for _, member := range s.targets {
			want(t, "in line", member.inLine, 0)
		}
	})
}

func TestAJobWithStoredStateHasAllItsAttemptsAtItsAccount(t *testing.T) {
	s := newSim(t, poolOf(t, "", "", "", ""))
	s.script(blamed(attempt.Server), blamed(attempt.Server))
	job := chat("", "u", "a")
	job.Account = "m1"
	s.add(1, job)
	s.run(time.Minute)
	want(t, "answered", s.count(answered), 1)
}

func TestAJobWaitsOutABackoffAtTheOnlyMemberThatItCanAfford(t *testing.T) {
	p := poolOf(t, "", "price: 1, max_output: 100", "price: 100000, max_output: 100")
	p.Budget.Daily = policy.Dollar
	s := newSim(t, p)
	s.script(blamed(attempt.Server))
	s.add(1, chat("", "u", "a"))
	s.run(time.Minute)
	want(t, "answered", s.count(answered), 1)
}

func TestAFewCallersOfOnePromptLeaveNoMemberIdle(t *testing.T) {
	s := newSim(t, poolOf(t, "", "rpm: 600", "rpm: 300"))
	job := turnOf(0, chat("", "u", "a"))
	s.settled = func(sent) { s.add(1, job) }
	s.add(6, job)
	s.run(time.Minute)
	wantBetween(t, "calls, of 900", len(s.sent), 880, 902)
}
