package compact

import (
	"iter"
	"maps"
)

// Map is a map that shrinks, which Go's own never does. The zero value is empty.
type Map[K comparable, V any] struct {
	items map[K]V
	peak  int
}

// Len returns the number of entries.
func (m *Map[K, V]) Len() int { return len(m.items) }

// Get returns the value of a key, or the zero value.
func (m *Map[K, V]) Get(key K) V { return m.items[key] }

// All yields every entry. The map must not change meanwhile.
func (m *Map[K, V]) All() iter.Seq2[K, V] { return maps.All(m.items) }

// Put sets the value of a key.
func (m *Map[K, V]) Put(key K, value V) {
	if m.items == nil {
		m.items = map[K]V{}
	}
	m.items[key] = value
	m.peak = max(m.peak, len(m.items))
}

// Delete removes a key.
func (m *Map[K, V]) Delete(key K) {
	delete(m.items, key)
	if m.peak > small && len(m.items) < m.peak/8 {
		smaller := make(map[K]V, len(m.items))
		maps.Copy(smaller, m.items)
		m.items, m.peak = smaller, len(smaller)
	}
}
