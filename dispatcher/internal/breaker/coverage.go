package breaker

import (
	"slices"

	"github.com/sluice/sluice/internal/work"
)

// enoughToWiden is how many of a key's users must fail for the whole key to be covered, and how many keys for everyone.
const enoughToWiden = 3

// Coverage is the callers for whom a breaker is open. One user cannot widen it beyond
// itself, and one key cannot widen it beyond that key. The zero value covers nobody.
type Coverage struct {
	Everyone bool
	// Owners has users, and whole keys with no User. It stays short, since a longer list widens.
	Owners []work.Owner
}

// Covers reports whether the breaker is open for a user.
func (c *Coverage) Covers(user work.Owner) bool {
	return c.Everyone || slices.Contains(c.Owners, user) || slices.Contains(c.Owners, keyOf(user))
}

// Add takes in a user who has failed, and widens if that makes enough.
func (c *Coverage) Add(user work.Owner) {
	if c.Covers(user) {
		return
	}
	c.Owners = append(c.Owners, user)
	usersOfKey := map[string]int{}
	for _, owner := range c.Owners {
		usersOfKey[owner.Key]++
	}
	switch {
	case len(usersOfKey) >= enoughToWiden:
		*c = Coverage{Everyone: true}
	case usersOfKey[user.Key] >= enoughToWiden:
		c.Owners = slices.DeleteFunc(c.Owners, func(owner work.Owner) bool { return owner.Key == user.Key })
		c.Owners = append(c.Owners, keyOf(user))
	}
}
