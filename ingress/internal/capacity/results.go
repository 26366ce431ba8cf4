package capacity

import (
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/pkg/policy"
)

// Kept results do not drain as jobs do, so a store that they filled would refuse everyone for keep_results.
// With keys' files, they get three quarters of max_bytes. A job that is accepted always has its result stored, so they can come to more.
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

// SetFiles takes the bytes of each key's files.
func (tr *Tracker) SetFiles(byKey map[string]int64) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.files, tr.fileBytes = byKey, 0
	for _, bytes := range byKey {
		tr.fileBytes += bytes
	}
}

// FileBytes returns the bytes of all keys' files.
func (tr *Tracker) FileBytes() int64 {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.fileBytes
}

// CheckResults says why a key may not have one more result kept, or returns nil.
func (tr *Tracker) CheckResults(p *policy.Policy, key string) *apierror.Problem {
	results, files, full := tr.roomOf(p, key)
	switch {
	case !full:
		return nil
	case files > results:
		return apierror.Newf(apierror.QueueFull,
			"This key's files and kept results take up %d bytes, which is all of its share of queue.max_bytes, so it gets no new async or idempotent job. "+
				"Delete the files that you no longer need (DELETE /v1/files/{id}). Other calls are served.", files+results).After(retryAfter)
	}
	return apierror.Newf(apierror.QueueFull,
		"This key's kept results take up %d bytes, which is all of its share of queue.max_bytes, so it gets no new async or idempotent job. "+
			"Delete the results that you have read (DELETE /v1/jobs/{id}/result, or sluice.v1.jobs.delete), wait for them to expire, "+
			"or have queue.keep_results lowered. Other calls are served.", files+results).After(retryAfter)
}

// CheckFiles says why a key may not have the files that it has, an upload among them, or returns nil.
func (tr *Tracker) CheckFiles(p *policy.Policy, key string) *apierror.Problem {
	results, files, full := tr.roomOf(p, key)
	if !full {
		return nil
	}
	return apierror.Newf(apierror.QueueFull,
		"This key has no room: its files and kept results come to %d bytes, which is over its share of queue.max_bytes. "+
			"Delete the files that you no longer need (DELETE /v1/files/{id}), or have queue.max_bytes raised.", files+results)
}

// roomOf returns what a key keeps, and whether that is all that it may.
func (tr *Tracker) roomOf(p *policy.Policy, key string) (results, files int64, full bool) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	limit := maxResultBytes(p.Queue.MaxBytes)
	results, files = tr.results[key], tr.files[key]
	if limit == 0 || tr.resultBytes+tr.fileBytes < limit {
		return results, files, false
	}
	keepers := len(tr.results)
	for other := range tr.files {
		if tr.results[other] == 0 {
			keepers++
		}
	}
	return results, files, (results+files)*int64(keepers) >= limit
}

func (tr *Tracker) excessResultsLocked(maxBytes int64) int64 {
	return max(0, tr.resultBytes+tr.fileBytes-maxResultBytes(maxBytes))
}
