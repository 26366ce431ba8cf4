package ingress

import (
	"cmp"
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

const (
	// maxCountedUsers bounds the users counted between two reports. A flooder is sure to be among the first.
	maxCountedUsers  = 2000
	maxReportedUsers = 20
)

// traffic counts requests for jobs by owner, refused ones too, so that the dashboard can show who is flooding.
type traffic struct {
	mu               sync.Mutex
	offered, refused int
	users, keys      map[work.Owner]int
}

func (t *traffic) count(owner work.Owner, refused bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.offered++
	if refused {
		t.refused++
	}
	if owner.User == "" { // refused before anyone was identified
		return
	}
	if t.users == nil {
		t.users, t.keys = map[work.Owner]int{}, map[work.Owner]int{}
	}
	t.keys[work.Owner{Key: owner.Key}]++
	if len(t.users) < maxCountedUsers || t.users[owner] > 0 {
		t.users[owner]++
	}
}

// take returns the counts, and starts again from zero.
func (t *traffic) take() status.Traffic {
	t.mu.Lock()
	report, users, keys := status.Traffic{Offered: t.offered, Refused: t.refused}, t.users, t.keys
	t.offered, t.refused, t.users, t.keys = 0, 0, nil, nil
	t.mu.Unlock()
	report.Busiest, report.Keys = ranked(users), ranked(keys)
	report.Busiest = report.Busiest[:min(len(report.Busiest), maxReportedUsers)]
	return report
}

func ranked(counts map[work.Owner]int) []status.OwnerCount {
	ranking := make([]status.OwnerCount, 0, len(counts))
	for owner, n := range counts {
		ranking = append(ranking, status.OwnerCount{Owner: owner, Jobs: n})
	}
	slices.SortFunc(ranking, func(a, b status.OwnerCount) int { return cmp.Compare(b.Jobs, a.Jobs) })
	return ranking
}
