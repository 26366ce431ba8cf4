package capacity

import (
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/pkg/policy"
)

// Kept results do not drain as jobs do, so a store that they filled would refuse everyone for keep_results.
// They get three quarters of max_bytes. A job that is accepted always has its result stored, so they can come to more.
// That excess counts against nobody's jobs but the kept ones of the keys that have the most results.

func maxResultBytes(maxBytes int64) int64 { return maxBytes / 4 * 3 }

// NeedsResults reports whether a store of this size could have more results than it should, now or soon.
func NeedsResults(p *policy.Policy, storedBytes int64) bool {
	return p.Queue.MaxBytes > 0 && storedBytes > p.Queue.MaxBytes/2
}

// SetResults takes the bytes of each key's kept results. They may be left out unless NeedsResults.
func (tr *Tracker) SetResults(byKey map[string]int64) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.results, tr.resultBytes = byKey, 0
	for _, bytes := range byKey {
		tr.resultBytes += bytes
	}
}

// CheckResults says why a key may not have one more result kept, or returns nil.
func (tr *Tracker) CheckResults(p *policy.Policy, key string) *apierror.Problem {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	limit, own := maxResultBytes(p.Queue.MaxBytes), tr.results[key]
	if limit == 0 || tr.resultBytes < limit || own*int64(len(tr.results)) < limit {
		return nil
	}
	return apierror.Newf(apierror.QueueFull,
		"This key's kept results take up %d bytes, which is all of its share of queue.max_bytes, so it gets no new async or idempotent job. "+
			"Delete the results that you have read (DELETE /v1/jobs/{id}/result, or sluice.v1.jobs.delete), wait for them to expire, "+
			"or have queue.keep_results lowered. Other calls are served.", own).After(retryAfter)
}

func (tr *Tracker) excessResultsLocked(maxBytes int64) int64 {
	return max(0, tr.resultBytes-maxResultBytes(maxBytes))
}
