package fair

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

type item struct {
	share Share
	seq   uint64
	cost  float64
	index int32
}

func TestACrowdIsServedFairlyInFewPasses(t *testing.T) {
	const users, items, served = 3000, 60_000, 30_000
	random := rand.New(rand.NewPCG(1, 2))
	q := NewQueue(func(i *item) *int32 { return &i.index }, func(i *item) float64 { return i.cost })
	for seq := range uint64(items) {
		share := Share{User: fmt.Sprint(random.IntN(users)), KeyWeight: 1, UserWeight: 1}
		q.Push(share, &item{share: share, seq: seq, cost: 0.5 + random.Float64()}, seq)
	}
	had := map[Share]float64{}
	var last uint64
	var turnsBack int
	for i := range served {
		next, _ := q.Head()
		q.Serve(next.share, next)
		q.Settle(next.share, 0)
		had[next.share] += next.cost
		if i > users && next.seq < last {
			turnsBack++
		}
		last = next.seq
	}
	// In exact order about half of all turns go back.
	if turnsBack > served/50 {
		t.Errorf("%d of %d turns went back in the store", turnsBack, served)
	}
	least, most := float64(served), 0.0
	for share, cost := range had {
		most = max(most, cost)
		if q.Queued(share) > 0 {
			least = min(least, cost)
		}
	}
	if most-least > 4 { // a round is at most 2, and an item 1.5
		t.Errorf("waiting users have had between %.1f and %.1f", least, most)
	}
}
