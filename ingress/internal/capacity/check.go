package capacity

import (
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// A flood must not fill the queue to the brim, or it would shut out everyone else. So the last tenth of
// each limit is closed to heavy users, and the last twentieth to heavy keys. Heavy means at or above the average.
const (
	userHeadroom = 10
	keyHeadroom  = 20
	// The last fifth is closed to background work, so that it never brings anyone else near a limit.
	backgroundHeadroom = 5
)

// nearLimit reports whether used has reached the last 1/headroom of a limit. A limit of 0 is none.
func nearLimit(used, limit, headroom int64) bool {
	return limit > 0 && used >= limit-max(1, limit/headroom)
}

// A tally counts some unfinished jobs.
type tally struct {
	jobs     int
	deferred status.Deferred
}

// against returns how many of the jobs count against a new one. Background work
// gives way to every other job, and async jobs to those that a caller waits on.
func (t tally) against(job *work.Job) int64 {
	switch {
	case job.Background:
		return int64(t.jobs)
	case job.Async:
		return int64(t.jobs - t.deferred.Background)
	default:
		return int64(t.jobs - t.deferred.Background - t.deferred.Async)
	}
}

// checkLocked says why the queue cannot take one more job, or returns nil.
func (tr *Tracker) checkLocked(p *policy.Policy, key *policy.Key, job *work.Job, bytes int64) *apierror.Problem {
	owner := job.Owner
	maxJobs, maxBytes := int64(p.Queue.MaxJobs), p.Queue.MaxBytes
	jobs, stored := int64(tr.jobsLocked()), tr.size.Bytes+tr.fileBytes+tr.bytes+bytes-tr.excessResultsLocked(maxBytes)
	// The jobs that give way to this one make nobody heavy. They only leave the others a smaller queue to share.
	peers := tally{int(jobs), tr.counts.Plus(tr.deferred, 1)}.against(job)
	fewJobsLeft := func(headroom int64) bool { return maxJobs > 0 && nearLimit(peers, maxJobs-(jobs-peers), headroom) }
	nearlyFull := func(headroom int64) bool { return fewJobsLeft(headroom) || nearLimit(stored, maxBytes, headroom) }

	counted, reserved := tr.counts.Keys[owner.Key], tr.byKey[owner.Key]
	keyJobs, keyUsers := tally{counted.Jobs + reserved.Jobs, counted.Plus(reserved.Deferred, 1)}.against(job), int64(counted.Users+reserved.Users)
	userJobs := tr.heaviest[owner].against(job) + tr.byUser[owner].against(job)
	activeKeys := int64(max(1, len(tr.counts.Keys), len(tr.byKey)))

	heavyUser := userJobs > 1 && userJobs*keyUsers >= keyJobs
	heavyKey := keyJobs > 1 && keyJobs*activeKeys >= peers-int64(tr.uncounted)
	if nearLimit(stored, maxBytes, userHeadroom) && !fewJobsLeft(userHeadroom) {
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
	case job.Background && jobs > 0 && (nearLimit(jobs, maxJobs, backgroundHeadroom) || nearLimit(stored, maxBytes, backgroundHeadroom)):
		return apierror.Newf(apierror.QueueFull,
			"The queue is four fifths full (queue.max_jobs or queue.max_bytes), and the rest is kept from background work. Try again when it has drained.")
	case key != nil && key.MaxQueued > 0 && keyJobs >= int64(key.MaxQueued):
		return apierror.Newf(apierror.QueueFull,
			"This key has %d unfinished jobs, the most that it may (max_queued). Try again when some have finished.", key.MaxQueued)
	case heavyUser && (heavyKey && nearlyFull(userHeadroom) || keyNearlyFull):
		return apierror.Newf(apierror.QueueFull,
			"The queue is nearly full, and the rest is kept for others: you have %d unfinished jobs. Try again when some have finished.", userJobs)
	case heavyKey && len(p.Keys) > 1 && nearlyFull(keyHeadroom) && !tr.floodedByOthersLocked(job, keyJobs):
		return apierror.Newf(apierror.QueueFull,
			"The queue is nearly full, and the rest is kept for other keys: this one has %d unfinished jobs. Try again when some have finished.", keyJobs)
	}
	return nil
}

// floodedByOthersLocked reports whether one other user has most of a key's jobs, so that the key's newcomers are not to blame.
func (tr *Tracker) floodedByOthersLocked(job *work.Job, keyJobs int64) bool {
	for other, jobs := range tr.heaviest {
		if other.Key == job.Key && other != job.Owner && 2*jobs.against(job) > keyJobs {
			return true
		}
	}
	return false
}
