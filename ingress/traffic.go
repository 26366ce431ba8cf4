package ingress

import (
	"cmp"
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

const (
	// maxCountedUsers bounds the users counted between two reports. A flooder is sure to be among the first.
	maxCountedUsers  = 2000
	maxReportedUsers = 20
)

// countRequest records a request for a job, and the problem if it was refused. The owner is zero if it was not known yet.
// Bulk is background work or a part of a batch, which is no flood.
func (in *Ingress) countRequest(owner work.Owner, bulk bool, problem *apierror.Problem) {
	var refusal apierror.Code
	if problem != nil {
		refusal = problem.Code
		in.cfg.Metrics.Refusals.WithLabelValues(string(refusal)).Inc()
	}
	in.traffic.count(owner, bulk, refusal)
}

// traffic counts requests for jobs by owner, refused ones too, so that the dashboard can show who is flooding.
type traffic struct {
	mu          sync.Mutex
	totals      status.Traffic
	users, keys map[work.Owner]requests
}

type requests struct{ offered, excess int }

// count takes an empty refusal for a request that was admitted.
func (t *traffic) count(owner work.Owner, bulk bool, refusal apierror.Code) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.totals.Offered++
	if bulk {
		t.totals.Background++
	}
	excess := 0
	if refusal != "" {
		t.totals.Refused++
		// A sender of bulk work is meant to push until it is refused.
		if bulk || refusal == apierror.QueueFull || refusal == apierror.StoreUnavailable || refusal == apierror.Blocked {
			t.totals.Excused++
		} else {
			excess = 1
		}
	}
	if refusal == apierror.QueueFull && !bulk {
		t.totals.QueueFull++
	}
	if owner.User == "" { // refused before anyone was identified
		return
	}
	if t.users == nil {
		t.users, t.keys = map[work.Owner]requests{}, map[work.Owner]requests{}
	}
	key := work.Owner{Key: owner.Key}
	ofKey, ofUser := t.keys[key], t.users[owner]
	t.keys[key] = requests{ofKey.offered + 1, ofKey.excess + excess}
	if len(t.users) < maxCountedUsers || ofUser.offered > 0 {
		t.users[owner] = requests{ofUser.offered + 1, ofUser.excess + excess}
	}
}

// take returns the counts, and starts again from zero.
func (t *traffic) take() status.Traffic {
	t.mu.Lock()
	report, users, keys := t.totals, t.users, t.keys
	t.totals, t.users, t.keys = status.Traffic{}, nil, nil
	t.mu.Unlock()
	report.Busiest, report.Keys = ranked(users), ranked(keys)
	report.Busiest = report.Busiest[:min(len(report.Busiest), maxReportedUsers)]
	for _, caller := range slices.Concat(report.Busiest, report.Keys) {
		caller.Jobs = users[caller.Owner].excess + keys[caller.Owner].excess // it is in only one of them
		if caller.Jobs > 0 {
			report.Excess = append(report.Excess, caller)
		}
	}
	return report
}

func ranked(counts map[work.Owner]requests) []status.OwnerCount {
	ranking := make([]status.OwnerCount, 0, len(counts))
	for owner, n := range counts {
		ranking = append(ranking, status.OwnerCount{Owner: owner, Jobs: n.offered})
	}
	slices.SortFunc(ranking, func(a, b status.OwnerCount) int { return cmp.Compare(b.Jobs, a.Jobs) })
	return ranking
}
