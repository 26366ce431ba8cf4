package capacity

import (
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// A flood must not fill the queue to the brim, or it would shut out everyone else. So the last tenth of
// each limit is closed to heavy users, and the last twentieth to heavy keys. Heavy means at or above the average.
const (
	userHeadroom = 10
	keyHeadroom  = 20
)

// nearLimit reports whether used has reached the last 1/headroom of a limit. A limit of 0 is none.
func nearLimit(used, limit, headroom int64) bool {
	return limit > 0 && used >= limit-max(1, limit/headroom)
}

// checkLocked says why the queue cannot take one more job of an owner, or returns nil.
func (tr *Tracker) checkLocked(p *policy.Policy, key *policy.Key, owner work.Owner, bytes int64) *apierror.Problem {
	maxJobs, maxBytes := int64(p.Queue.MaxJobs), p.Queue.MaxBytes
	jobs, stored := int64(tr.jobsLocked()), tr.size.Bytes+tr.bytes+bytes-tr.excessResultsLocked(maxBytes)
	nearlyFull := func(headroom int64) bool {
		return nearLimit(jobs, maxJobs, headroom) || nearLimit(stored, maxBytes, headroom)
	}

	counted, reserved := tr.counts.Keys[owner.Key], tr.byKey[owner.Key]
	keyJobs, keyUsers := int64(counted.Jobs+reserved.Jobs), int64(counted.Users+reserved.Users)
	userJobs := int64(tr.heaviest[owner] + tr.byUser[owner])
	activeKeys := int64(max(1, len(tr.counts.Keys), len(tr.byKey)))

	heavyUser := userJobs > 1 && userJobs*keyUsers >= keyJobs
	heavyKey := keyJobs > 1 && keyJobs*activeKeys >= jobs-int64(tr.uncounted)
	if nearLimit(stored, maxBytes, userHeadroom) && !nearLimit(jobs, maxJobs, userHeadroom) {
		// Bytes are running out and jobs are not, so weigh senders by bytes. Nobody counts those by owner:
		// assume that a sender's other jobs are the size of this one, and call half an equal share heavy.
		keyShare := stored / activeKeys
		heavyKey = keyJobs > 0 && 2*(keyJobs+1)*bytes >= keyShare
		heavyUser = userJobs > 0 && 2*(userJobs+1)*bytes*keyUsers >= keyShare
	}
	keyNearlyFull := key != nil && key.NamesUsers && nearLimit(keyJobs, int64(key.MaxQueued), userHeadroom)

	switch {
	case maxJobs > 0 && jobs >= maxJobs:
		return apierror.Newf(apierror.QueueFull, "The queue is full: it holds %d jobs (queue.max_jobs). Try again when it has drained.", maxJobs)
	case maxBytes > 0 && stored > maxBytes:
		return apierror.Newf(apierror.QueueFull,
			"The queue is full: jobs and kept results take up its %d bytes (queue.max_bytes). Try again when it has drained.", maxBytes)
	case key != nil && key.MaxQueued > 0 && keyJobs >= int64(key.MaxQueued):
		return apierror.Newf(apierror.QueueFull,
			"This key has %d unfinished jobs, the most that it may (max_queued). Try again when some have finished.", key.MaxQueued)
	case heavyUser && (heavyKey && nearlyFull(userHeadroom) || keyNearlyFull):
		return apierror.Newf(apierror.QueueFull,
			"The queue is nearly full, and the rest is kept for others: you have %d unfinished jobs. Try again when some have finished.", userJobs)
	case heavyKey && len(p.Keys) > 1 && nearlyFull(keyHeadroom) && !tr.floodedByOthersLocked(owner, keyJobs):
		return apierror.Newf(apierror.QueueFull,
			"The queue is nearly full, and the rest is kept for other keys: this one has %d unfinished jobs. Try again when some have finished.", keyJobs)
	}
	return nil
}

// floodedByOthersLocked reports whether one other user has most of a key's jobs, so that the key's newcomers are not to blame.
func (tr *Tracker) floodedByOthersLocked(owner work.Owner, keyJobs int64) bool {
	for other, jobs := range tr.heaviest {
		if other.Key == owner.Key && other != owner && 2*int64(jobs) > keyJobs {
			return true
		}
	}
	return false
}
