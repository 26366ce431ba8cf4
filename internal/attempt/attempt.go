// Package attempt has what the dispatcher and the workers say to each other about one try of a job:
// the grant that starts it, the heartbeats while it runs, and its outcome.
//
// An attempt has an outcome, which a verdict sums up. A job may take several attempts, and has one result.
package attempt

import (
	"strconv"
)

// ID names one attempt. No two are alike, across all dispatchers and restarts.
type ID struct {
	Epoch uint64 `json:"e"` // the lease under which it was granted
	N     uint64 `json:"n"` // counts the grants under that lease
}

func (id ID) String() string {
	return strconv.FormatUint(id.Epoch, 10) + "." + strconv.FormatUint(id.N, 10)
}
