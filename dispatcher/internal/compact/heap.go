// Package compact has containers that give their memory back after a spike.
package compact

import (
	"cmp"
	"iter"
	"slices"
)

// small is the size below which a container is not worth shrinking.
const small = 64

// Order tells a Heap about its items. Many heaps may share one.
type Order[T any] struct {
	// Index returns where an item keeps its place in the heap. It is zero while the item is in none.
	Index func(T) *int32
	// Before settles equal ranks. It may be nil.
	Before func(a, b T) bool
}

// Heap holds items by rank, lowest first, and can move or remove any of them in O(log n).
// Ranks lie beside the items, so that sifting a large heap seldom leaves the cache.
type Heap[R cmp.Ordered, T any] struct {
	order   *Order[T]
	entries []entry[R, T]
}

type entry[R cmp.Ordered, T any] struct {
	rank R
	item T
}

// NewHeap returns an empty heap.
func NewHeap[R cmp.Ordered, T any](order *Order[T]) Heap[R, T] { return Heap[R, T]{order: order} }

// Len returns the number of items.
func (h *Heap[R, T]) Len() int { return len(h.entries) }

// First returns the item of the lowest rank. The heap must not be empty.
func (h *Heap[R, T]) First() (T, R) { return h.entries[0].item, h.entries[0].rank }

// Set adds an item, or changes its rank.
func (h *Heap[R, T]) Set(item T, rank R) {
	i := int(*h.order.Index(item)) - 1
	if i < 0 {
		i = len(h.entries)
		h.entries = append(h.entries, entry[R, T]{})
	}
	h.sift(i, entry[R, T]{rank, item})
}

// Remove takes an item out, if it is in.
func (h *Heap[R, T]) Remove(item T) {
	index := h.order.Index(item)
	i, end := int(*index)-1, len(h.entries)-1
	if i < 0 {
		return
	}
	*index = 0
	last := h.entries[end]
	h.entries[end] = entry[R, T]{}
	h.entries = h.entries[:end]
	if i < end {
		h.sift(i, last)
	}
	if cap(h.entries) > small && end < cap(h.entries)/4 {
		h.entries = slices.Clone(h.entries)
	}
}

// All yields every item and its rank, in no particular order. The heap must not change meanwhile.
func (h *Heap[R, T]) All() iter.Seq2[T, R] {
	return func(yield func(T, R) bool) {
		for _, e := range h.entries {
			if !yield(e.item, e.rank) {
				return
			}
		}
	}
}

// Lowest returns the first n items in order, and looks at no more than twice as many.
func (h *Heap[R, T]) Lowest(n int) []T {
	var items []T
	for next := []int{0}; len(items) < min(n, h.Len()); {
		best := 0
		for k := range next {
			if h.less(h.entries[next[k]], h.entries[next[best]]) {
				best = k
			}
		}
		i := next[best]
		items = append(items, h.entries[i].item)
		next = slices.Delete(next, best, best+1)
		for child := 2*i + 1; child <= 2*i+2 && child < h.Len(); child++ {
			next = append(next, child)
		}
	}
	return items
}

// Ahead counts the items that come before one of them: exactly in a heap of up to 1,024, and from a sample in a larger one.
func (h *Heap[R, T]) Ahead(item T) int {
	own := h.entries[*h.order.Index(item)-1]
	count, stride := 0, (h.Len()+1023)/1024
	for i := 0; i < h.Len(); i += stride {
		if h.less(h.entries[i], own) {
			count += stride
		}
	}
	return min(count, h.Len()-1)
}

func (h *Heap[R, T]) less(a, b entry[R, T]) bool {
	if a.rank != b.rank || h.order.Before == nil {
		return a.rank < b.rank
	}
	return h.order.Before(a.item, b.item)
}

// sift moves the hole at i to where e belongs, and puts e there.
func (h *Heap[R, T]) sift(i int, e entry[R, T]) {
	for ; i > 0 && h.less(e, h.entries[(i-1)/2]); i = (i - 1) / 2 {
		h.put(i, h.entries[(i-1)/2])
	}
	for child := 2*i + 1; child < h.Len(); i, child = child, 2*child+1 {
		if child+1 < h.Len() && h.less(h.entries[child+1], h.entries[child]) {
			child++
		}
		if !h.less(h.entries[child], e) {
			break
		}
		h.put(i, h.entries[child])
	}
	h.put(i, e)
}

func (h *Heap[R, T]) put(i int, e entry[R, T]) {
	h.entries[i] = e
	*h.order.Index(e.item) = int32(i + 1)
}
