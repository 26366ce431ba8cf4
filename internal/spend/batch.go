package spend

import (
	"time"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/work"
)

// A batch is one message of the stream. A writer numbers its batches and sends
// one at a time, so a repeat is known by its number however late it comes.
type batch struct {
	Format int    `json:"v"`
	Writer string `json:"writer"`
	N      uint64 `json:"n"`
	Lines  []line `json:"lines"`
}

// A line is an entry, or the sum of several settles that had no hold.
type line struct {
	Entry

	More int64 `json:"more,omitempty"` // calls beyond the first
}

// A pendingBatch gathers entries until it is stored.
type pendingBatch struct {
	lines  []line
	sums   map[sumKey]int // the line to which an unheld settle is added
	bytes  int            // an upper bound on its size in JSON
	due    time.Time      // when to write it
	sealed bool           // it is being written, and takes no more entries
	stored chan struct{}  // closed once it is stored
}

// sumKey is what unheld settles must share to become one line. No minute spans two days.
type sumKey struct {
	owner          work.Owner
	model          string
	team, provider string
	minute         int64
	estimated      bool
}

func (p *pendingBatch) add(e Entry) {
	if e.unheld() {
		if e.empty() {
			return
		}
		e.Attempt = attempt.ID{} // nothing will look it up
		key := sumKey{e.Owner, e.Model, e.Team, e.Provider, e.At.Unix() / 60, e.Usage.Estimated}
		if i, ok := p.sums[key]; ok {
			sum := &p.lines[i]
			sum.Amount, sum.Usage = plus(sum.Amount, e.Amount), plusUsage(sum.Usage, e.Usage)
			sum.More++
			return
		}
		p.sums[key] = len(p.lines)
	}
	p.lines = append(p.lines, line{Entry: e})
	p.bytes += maxEncodedSize(e)
}

// maxEncodedSize bounds an entry's size in JSON, where one byte of a name can take six.
func maxEncodedSize(e Entry) int {
	const fixed = 744 // the other fields at their longest, and the batch's own
	return fixed + 6*(len(e.Owner.Key)+len(e.Owner.User)+len(e.Model)+len(e.Team)+len(e.Provider))
}
