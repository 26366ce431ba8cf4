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

func TestBystandersDoNotWaitForAFlood(t *testing.T) {
	floods := map[string]func(i int) work.Job{
		"one user":                       func(int) work.Job { return chat("shop", "bot", "a") },
		"rotating ids under another key": func(i int) work.Job { return chat("guest", fmt.Sprint("bot", i), "a") },
		"one user on another model":      func(int) work.Job { return chat("shop", "bot", "b") },
		"one user on many names":         func(i int) work.Job { return chat("shop", "bot", fmt.Sprint("name", i%20)) },
	}
	for name, flood := range floods {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, mustPolicy(t, `
providers: {p: {url: "http://p.test/v1", rpm: 6000}}
models: {a: {provider: p}, b: {provider: p}, "*": {provider: p}}`))
			for i := range 1000 {
				s.add(1, flood(i))
			}
			s.every(37*ms, 100, func(i int) { s.add(1, chat("shop", fmt.Sprint("customer", i), "a")) })
			s.run(11 * sec)
			want(t, "answered", s.count(answered), 1100)
			wantBetween(t, "bystanders' longest wait", waitPercentile(s.where(isCustomer), 100), 0, 20*ms)
		})
	}
}

func isCustomer(call sent) bool { return call.Owner.User[0] == 'c' }

// A party is a backlogged user.
type party struct{ key, user, tier, model string }

// shareError returns how far the worst-served party is from its share, as a fraction of that share.
func shareError(parties []party, served []work.Owner) (worst float64) {
	tierWeights := map[string]float64{"free": 1, "pro": 3, "vip": 10}
	keyWeights := map[string]float64{"small": 1, "medium": 3, "large": 10}
	users, inKey, all := map[work.Owner]float64{}, map[string]float64{}, 0.0
	for _, p := range parties {
		users[work.Owner{Key: p.key, User: p.user}] = tierWeights[p.tier]
	}
	for o, weight := range users {
		inKey[o.Key] += weight
	}
	for key := range inKey {
		all += keyWeights[key]
	}
	got := map[work.Owner]float64{}
	for _, o := range served {
		got[o]++
	}
	for o, weight := range users {
		due := float64(len(served)) * keyWeights[o.Key] / all * weight / inKey[o.Key]
		worst = max(worst, math.Abs(got[o]-due)/due)
	}
	return worst
}

func TestSharesFollowWeights(t *testing.T) {
	layouts := map[string][]party{
		"one model": {
			{"small", "a", "free", "x"}, {"medium", "b", "free", "x"}, {"medium", "c", "pro", "x"},
			{"large", "d", "free", "x"}, {"large", "e", "pro", "x"}, {"large", "f", "vip", "x"},
		},
		"keys on different models": {{"small", "a", "free", "x"}, {"medium", "b", "free", "y"}, {"large", "c", "free", "x"}},
		"users on different models": {
			{"small", "a", "free", "x"}, {"small", "b", "pro", "y"}, {"small", "c", "vip", "x"}, {"small", "d", "free", "z"},
		},
		"a key on every model": {
			{"small", "a", "free", "x"}, {"small", "a", "free", "y"}, {"small", "a", "free", "z"}, {"medium", "b", "free", "y"},
		},
		"a user on every model": {
			{"small", "a", "free", "x"}, {"small", "a", "free", "y"}, {"small", "a", "free", "z"},
			{"small", "b", "free", "y"}, {"small", "c", "pro", "y"},
		},
	}
	limits := map[string]struct {
		provider, wildcard string
		slots              int
	}{
		"provider rpm":         {provider: "rpm: 6000", slots: 1000},
		"provider tpm":         {provider: "tpm: 1200000", slots: 1000},
		"provider concurrency": {provider: "concurrency: 10", slots: 1000},
		"wildcard rpm":         {wildcard: "rpm: 6000", slots: 1000},
		"slots":                {slots: 10},
	}
	for layout, parties := range layouts {
		for name, limit := range limits {
			t.Run(layout+"/"+name, func(t *testing.T) {
				s := newSim(t, withKeys(mustPolicy(t, fmt.Sprintf(`
providers: {p: {url: "http://p.test/v1", %s}}
models: {"*": {provider: p, %s}}`, limit.provider, limit.wildcard)), "small", "free", "medium", "pro", "large", "vip"))
				s.SetSlots(limit.slots)
				var arrived, served []work.Owner
				for range 20 {
					for _, p := range parties {
						job := chat(p.key, p.user, p.model)
						job.Tier = p.tier
						s.add(1, job)
						arrived = append(arrived, job.Owner)
					}
				}
				s.provider = func(call sent) attempt.Outcome {
					s.after(0, func() { s.add(1, call.job) })
					return answerIn(100 * ms)(call)
				}
				s.run(12 * sec)
				for _, call := range s.sent[200:] {
					served = append(served, call.Owner)
				}
				wantBetween(t, "error", shareError(parties, served), 0, 0.05)
				if shareError(parties, arrived) <= 0.05 {
					t.Error("first in, first out would pass this check too")
				}
			})
		}
	}
}

func TestSharesAreCountedInWhatIsScarce(t *testing.T) {
	t.Run("tokens", func(t *testing.T) {
		s := newSim(t, mustPolicy(t, `models: {a: {provider: p, rpm: 60000, tpm: 600000}}`))
		large := chat("", "large", "a")
		large.Size.Input = 24_900
		s.add(100, large)
		s.add(4000, chat("", "small", "a"))
		s.run(2 * time.Minute)
		wantBetween(t, "ratio of tokens", float64(s.count(from("large"))*25_000)/float64(s.count(from("small"))*200), 0.95, 1.05)
	})
	t.Run("concurrency", func(t *testing.T) {
		s := newSim(t, mustPolicy(t, `models: {a: {provider: p, concurrency: 10}}`))
		took := map[string]time.Duration{"slow": 5 * sec, "quick": 500 * ms}
		s.provider = func(call sent) attempt.Outcome { return answerIn(took[call.Owner.User])(call) }
		s.add(1000, chat("", "slow", "a"))
		s.add(4000, chat("", "quick", "a"))
		s.run(5 * time.Minute)
		wantBetween(t, "ratio of time", float64(s.count(from("slow"))*10)/float64(s.count(from("quick"))), 0.95, 1.05)
	})
}

func TestNewIdsDoNotStarveAnOldUser(t *testing.T) {
	for _, model := range []string{"a", "b"} {
		s := newSim(t, mustPolicy(t, `models: {"*": {provider: p, rpm: 600}}`))
		s.add(100, chat("", "old", model))
		s.every(100*ms, 600, func(i int) { s.add(1, chat("", fmt.Sprint("new", i), "a")) })
		s.run(time.Minute)
		wantBetween(t, "the old user's calls to "+model, s.count(from("old")), 15, 100)
	}
}

func TestIdlingEarnsNothingAndShedsNothing(t *testing.T) {
	t.Run("credit", func(t *testing.T) {
		s := newSim(t, mustPolicy(t, `models: {a: {provider: p, rpm: 600}}`))
		s.add(1, chat("", "rested", "a"))
		s.add(1000, chat("", "steady", "a"))
		s.run(time.Minute)
		s.add(1000, chat("", "rested", "a"))
		s.run(10 * sec)
		wantBetween(t, "calls after a rest", s.count(from("rested")), 50, 52)
	})
	t.Run("debt", func(t *testing.T) {
		s := newSim(t, mustPolicy(t, `models: {a: {provider: p, tpm: 600000}}`))
		large := chat("looper", "large", "a")
		large.Size.Input = 9900
		s.settled = func(call sent) {
			if call.job.Key == "looper" {
				s.after(ms, func() { s.add(1, large) })
			}
		}
		s.add(1, large)
		s.add(3000, chat("steady", "small", "a"))
		s.run(time.Minute)
		wantBetween(t, "large calls", s.count(from("large")), 29, 32)
	})
}

func TestRefundsDoNotPutAFloodAheadOfNewcomers(t *testing.T) {
	s := newSim(t, mustPolicy(t, `models: {a: {provider: p, rpm: 6000, concurrency: 100}}`))
	s.provider = answerIn(10 * sec)
	s.add(100, chat("", "bot", "a"))
	s.run(20 * sec)
	s.provider = answerIn(500 * ms)
	s.add(2000, chat("", "bot", "a"))
	s.every(97*ms, 100, func(i int) { s.add(1, chat("", fmt.Sprint("customer", i), "a")) })
	s.run(time.Minute)
	wantBetween(t, "p95 wait", waitPercentile(s.where(isCustomer), 95), 0, 50*ms)
}

// A shop's traffic climbs from 50 to 1,800 calls a second in three minutes. All of the rise is a bot that makes up ids.
func TestShopUnderSpam(t *testing.T) {
	p := withKeys(mustPolicy(t, `
models: {a: {provider: p, rpm: 6000, price: 10, max_output: 100}}
budget: {daily: 50}`), "customers", "pro", "guests", "free")
	p.Keys["guests"].DailyBudget = 15e9
	s := newSim(t, p)
	s.provider = answerIn(800 * ms)
	random, customers, owed := rand.New(rand.NewPCG(1, 2)), 0, 0.0
	s.every(10*ms, 18_000, func(tick int) {
		if random.IntN(2) == 0 {
			customers++
			s.add(1, chat("customers", fmt.Sprint("customer", random.IntN(500)), "a"))
		}
		for owed += 17.5 * float64(tick) / 18_000; owed >= 1; owed-- {
			s.add(1, chat("guests", fmt.Sprint("bot", len(s.specs)), "a"))
		}
	})
	s.run(181 * sec)

	want(t, "customers answered", s.count(isCustomer), customers)
	wantBetween(t, "customers' p95 wait", waitPercentile(s.where(isCustomer), 95), 0, 50*ms)
	wantBetween(t, "calls beyond the pace", excess(s.sent, 100, one), 1, 1.001)
	want(t, "the bot's bill", s.budgetView.Balances(s.time(), work.Owner{Key: "guests"}).Key.Spent, 15e9)
	want(t, "jobs answered or ended", len(s.sent)+len(s.ended), len(s.specs))
}

func TestOneSlowCallDoesNotPutBystandersBehindAFlood(t *testing.T) {
	s := newSim(t, mustPolicy(t, `models: {a: {provider: p, concurrency: 1}}`))
	s.provider = func(call sent) attempt.Outcome {
		if call.Attempt.N%50 == 1 {
			return answerIn(sec)(call)
		}
		return answerIn(ms)(call)
	}
	s.add(1000, chat("shop", "bot", "a"))
	before := map[string]int{}
	s.every(97*ms, 100, func(i int) {
		user := fmt.Sprint("customer", i)
		before[user] = s.count(from("bot"))
		s.add(1, chat("shop", user, "a"))
	})
	s.run(time.Minute)
	want(t, "answered", s.count(answered), 1100)
	flood := 0
	for _, call := range s.sent {
		if !isCustomer(call) {
			flood++
		} else if passed := flood - before[call.Owner.User]; passed > 2 {
			t.Errorf("%d of the flood's calls passed %s", passed, call.Owner.User)
		}
	}
}
