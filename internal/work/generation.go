package work

import "strconv"

// A Generation tells apart the keys that have had one name. It is zero until a key of that name is
// revoked, and rises with each revocation. Rotating or updating a key leaves it as it is.
type Generation int64

// Generations has the current generation of each name that has been revoked.
type Generations map[string]Generation

// In returns the owner under which the store files one generation's lists and idempotency keys.
// No key's name has a control character, so it is nobody else's.
func (o Owner) In(g Generation) Owner {
	if g != 0 {
		o.Key += "\x00" + strconv.FormatInt(int64(g), 10)
	}
	return o
}
