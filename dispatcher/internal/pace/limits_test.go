package pace

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestRequestsTimeline(t *testing.T) {
	for name, c := range map[string]struct {
		burst  int
		before func(*Requests)
		want   []time.Duration
	}{
		"evenly":               {1, func(*Requests) {}, []time.Duration{0, sec, 2 * sec}},
		"a burst":              {2, func(*Requests) {}, []time.Duration{0, 0, sec}},
		"drained":              {2, func(r *Requests) { r.Drain(0) }, []time.Duration{sec, 2 * sec}},
		"given back":           {1, func(r *Requests) { r.GiveBack(r.Take(0)) }, []time.Duration{0, sec}},
		"given back too late":  {1, func(r *Requests) { first := r.Take(0); r.Take(0); r.GiveBack(first) }, []time.Duration{2 * sec}},
		"owed at the new pace": {1, func(r *Requests) { r.Take(0); r.SetLimit(0, 120, 1) }, []time.Duration{500 * ms, sec}},
		"no limit":             {1, func(r *Requests) { r.Take(0); r.SetLimit(0, 0, 0) }, []time.Duration{0, 0}},
	} {
		var r Requests
		r.SetLimit(0, 60, c.burst)
		c.before(&r)
		var got []time.Duration
		for range c.want {
			got = append(got, max(0, r.ReadyAt()))
			r.Take(got[len(got)-1])
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: calls left at %v, want %v", name, got, c.want)
		}
	}
}

func TestTokensTimeline(t *testing.T) {
	need := func(tokens float64) Need { return Need{Reserved: tokens, Likely: tokens} }
	for name, c := range map[string]struct {
		before func(*Tokens)
		need   float64
		want   time.Duration
	}{
		"a full bucket":          {func(*Tokens) {}, 100, 0},
		"larger than the burst":  {func(*Tokens) {}, 500, 0},
		"after a large call":     {func(b *Tokens) { b.Take(0, need(500)) }, 100, 5 * sec},
		"after a refund":         {func(b *Tokens) { b.Take(0, need(500)); b.Correct(0, need(500), 50) }, 100, 500 * ms},
		"after an underestimate": {func(b *Tokens) { b.Take(0, need(100)); b.Correct(0, need(100), 300) }, 100, 3 * sec},
		"with an inherited debt": {func(b *Tokens) { b.Drain(0, 2*sec) }, 50, 2500 * ms},
	} {
		var b Tokens
		b.SetLimit(0, 6000, 100)
		c.before(&b)
		if got := b.ReadyAt(need(c.need)); got != c.want {
			t.Errorf("%s: ready at %s, want %s", name, got, c.want)
		}
	}
}

func TestNoWindowExceedsALimit(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 200 {
		callRate, callBurst := 1+100*random.Float64(), 1+random.IntN(10)
		tokenRate, tokenBurst := float64(100+random.IntN(10_000)), float64(100+random.IntN(10_000))
		var requests Requests
		var tokens Tokens
		requests.SetLimit(0, 60*callRate, callBurst)
		tokens.SetLimit(0, int64(60*tokenRate), int64(tokenBurst))
		var now time.Duration
		var callsAhead, tokensAhead float64
		for range 200 {
			size := tokenBurst * random.Float64()
			need := Need{Reserved: size, Likely: size * random.Float64()}
			idle := time.Duration(random.IntN(10)/9*random.IntN(3000)) * ms
			at := max(now+idle, requests.ReadyAt(), tokens.ReadyAt(need))
			requests.Take(at)
			tokens.Take(at, need)
			callsAhead = max(0, callsAhead-callRate*(at-now).Seconds()) + 1
			tokensAhead = max(0, tokensAhead-tokenRate*(at-now).Seconds()) + size
			now = at
			if callsAhead > float64(callBurst)+0.001 || tokensAhead > tokenBurst+0.001 {
				t.Fatalf("%g calls and %g tokens ahead, with bursts of %d and %g", callsAhead, tokensAhead, callBurst, tokenBurst)
			}
		}
	}
}
