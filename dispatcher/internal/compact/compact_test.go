package compact

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

type item struct {
	id, rank int
	index    int32
}

func TestHeapAgreesWithSorting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	heap := NewHeap[int](&Order[*item]{
		Index:  func(i *item) *int32 { return &i.index },
		Before: func(a, b *item) bool { return a.id < b.id },
	})
	items := make([]*item, 500)
	for i := range items {
		items[i] = &item{id: i}
	}
	for range 10_000 {
		if it := items[random.IntN(len(items))]; random.IntN(3) == 0 {
			heap.Remove(it)
		} else {
			it.rank = random.IntN(50)
			heap.Set(it, it.rank)
		}
	}
	items = slices.DeleteFunc(items, func(i *item) bool { return i.index == 0 })
	slices.SortFunc(items, func(a, b *item) int { return cmp.Or(a.rank-b.rank, a.id-b.id) })
	if !slices.Equal(heap.Lowest(100), items[:100]) {
		t.Error("Lowest is not the first hundred")
	}
	if ahead := heap.Ahead(items[77]); ahead != 77 {
		t.Errorf("Ahead: got %d, want 77", ahead)
	}
	for _, want := range items {
		if got, _ := heap.First(); got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
		heap.Remove(want)
	}
}

func TestMapKeepsItsEntriesAsItShrinks(t *testing.T) {
	var m Map[int, int]
	for i := range 1000 {
		m.Put(i, -i)
	}
	for i := range 998 {
		m.Delete(i)
	}
	if m.Len() != 2 || m.Get(998) != -998 || m.Get(999) != -999 || m.Get(1) != 0 {
		t.Errorf("left with %v", m.items)
	}
}
