package core

import (
	"github.com/sluice/sluice/dispatcher/internal/compact"
	"github.com/sluice/sluice/internal/work"
)

// A census counts some jobs in all, by key and by user.
type census struct {
	jobs  int
	keys  compact.Map[string, int]
	users compact.Map[work.Owner, int]
}

func (c *census) add(owner work.Owner, change int) {
	c.jobs += change
	addTo(&c.keys, owner.Key, change)
	addTo(&c.users, owner, change)
}

// addTo changes a count, and keeps no entry for one that has come to 0.
func addTo[K comparable](counts *compact.Map[K, int], key K, change int) {
	if total := counts.Get(key) + change; total > 0 {
		counts.Put(key, total)
	} else {
		counts.Delete(key)
	}
}
