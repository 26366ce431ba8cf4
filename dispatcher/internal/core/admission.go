package core

import (
	"github.com/sluice/sluice/dispatcher/internal/compact"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

// senders counts what is still to pass each bucket at the ingress: a user's, or with no user a whole key's.
type senders struct {
	batches, unsent compact.Map[work.Owner, int]
}

// count counts in a batch that has so many jobs to send, or out again.
func (s *senders) count(user work.Owner, unsent, sign int) {
	for _, bucket := range [...]work.Owner{user, {Key: user.Key}} {
		addTo(&s.batches, bucket, sign)
		addTo(&s.unsent, bucket, sign*unsent)
	}
}

// An admission is how long a sender's buckets need to admit some jobs, and the rate of the one that needs longest.
type admission struct {
	seconds float64
	rate    status.AdmissionRate
}

// slowestBucket takes a function that says how many jobs must pass a bucket of j's sender.
func (c *Core) slowestBucket(j *job, jobsAt func(bucket work.Owner) int) (slowest admission) {
	consider := func(bucket work.Owner, rate status.AdmissionRate) {
		if seconds := float64(jobsAt(bucket)) / rate.PerSecond; seconds > slowest.seconds {
			slowest = admission{seconds, rate}
		}
	}
	if tier := c.policy.UserTier(j.user.Key, j.class.Value().tier); tier != nil && tier.Rate > 0 {
		consider(j.user.Owner, status.AdmissionRate{PerSecond: tier.Rate, Tier: tier.Name})
	}
	if key := c.policy.Keys[j.user.Key]; key != nil && key.Rate > 0 {
		consider(work.Owner{Key: j.user.Key}, status.AdmissionRate{PerSecond: key.Rate})
	}
	return slowest
}

// admissionOf forecasts the admission of a batch's unsent jobs, which are like j. Batches take turns at a bucket that they share.
func (c *Core) admissionOf(j *job, unsent int) admission {
	all := &c.background.senders
	return c.slowestBucket(j, func(bucket work.Owner) int { return min(unsent*all.batches.Get(bucket), all.unsent.Get(bucket)) })
}

// admissionInterval returns the seconds between two jobs like j, if their sender has its buckets to itself.
func (c *Core) admissionInterval(j *job) float64 {
	return c.slowestBucket(j, func(work.Owner) int { return 1 }).seconds
}
