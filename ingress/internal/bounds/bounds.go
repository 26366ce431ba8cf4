// Package bounds decides whether the queue has room for one more job.
//
// It works from the dispatcher's counts, the store's size, and the jobs that
// this process has admitted since. Limits on the streams themselves would do
// harm: a full stream refuses results too.
package bounds

import (
	"sync"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const retryAfter = 5 * time.Second

// Bounds is safe for concurrent use. The zero value is an empty queue.
type Bounds struct {
	mu       sync.Mutex
	load     status.QueueCounts
	heaviest map[work.Owner]int
	size     store.Size
	// unheard counts the records that no dispatcher has reported on, while none is active.
	unheard int

	// Admitted here, and not yet in load or size.
	seats  map[*Seat]struct{}
	byKey  map[string]status.KeyCounts
	byUser map[work.Owner]int
	bytes  int64
}

// Seat is one job's place in the counts.
type Seat struct {
	owner work.Owner
	bytes int64
	seq   uint64 // 0 until the job is stored
}

// SetLoad takes the dispatcher's counts.
func (b *Bounds) SetLoad(load status.QueueCounts) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.load, b.unheard, b.heaviest = load, 0, make(map[work.Owner]int, len(load.Heaviest))
	for _, user := range load.Heaviest {
		b.heaviest[user.Owner] = user.Jobs
	}
	for seat := range b.seats {
		if seat.seq != 0 && seat.seq <= load.Seq {
			b.leaveLocked(seat)
		}
	}
}

// Admitted returns the bytes admitted since the last SetSize, to pass to the next.
func (b *Bounds) Admitted() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	bytes := b.bytes
	for seat := range b.seats {
		if seat.seq == 0 {
			bytes -= seat.bytes // not in the store yet
		}
	}
	return bytes
}

// SetSize takes the store's size, which includes what Admitted returned before it was measured.
// With no dispatcher, every record since its last count is taken for a queued job.
func (b *Bounds) SetSize(size store.Size, included int64, dispatcher bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.size, b.bytes, b.unheard = size, b.bytes-included, 0
	if dispatcher || size.LastSeq < b.load.Seq {
		return
	}
	b.unheard = min(size.Records, int(size.LastSeq-b.load.Seq))
	for seat := range b.seats {
		if seat.seq != 0 && seat.seq <= size.LastSeq {
			b.unheard = max(0, b.unheard-1) // counted already
		}
	}
}

// Jobs returns how many jobs are unfinished, as far as this process knows.
func (b *Bounds) Jobs() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.jobsLocked()
}

func (b *Bounds) jobsLocked() int { return b.load.Jobs + b.unheard + len(b.seats) }

// Reserve counts a new job in, or says why there is no room. The key is nil on a keyless API.
func (b *Bounds) Reserve(p *policy.Policy, key *policy.Key, owner work.Owner, bytes int64) (*Seat, *apierror.Problem) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if problem := b.checkLocked(p, key, owner, bytes); problem != nil {
		return nil, problem.After(retryAfter)
	}
	if b.seats == nil {
		b.seats, b.byKey, b.byUser = map[*Seat]struct{}{}, map[string]status.KeyCounts{}, map[work.Owner]int{}
	}
	seat := &Seat{owner: owner, bytes: bytes}
	b.seats[seat] = struct{}{}
	b.bytes += bytes
	b.countLocked(owner, +1)
	return seat, nil
}

// The last tenth of a bound is kept from its heaviest users, and the last
// twentieth from its heaviest keys, so that a newcomer finds room.
func within(used, bound, part int64) bool { return bound > 0 && used >= bound-max(1, bound/part) }

func (b *Bounds) checkLocked(p *policy.Policy, key *policy.Key, owner work.Owner, bytes int64) *apierror.Problem {
	jobs, stored := int64(b.jobsLocked()), b.size.Bytes+b.bytes+bytes
	maxJobs, maxBytes := int64(p.Queue.MaxJobs), p.Queue.MaxBytes
	counted, added := b.load.Keys[owner.Key], b.byKey[owner.Key]
	keyJobs, userJobs := int64(counted.Jobs+added.Jobs), int64(b.heaviest[owner]+b.byUser[owner])
	heavyUser := userJobs > 1 && userJobs*int64(counted.Users+added.Users) >= keyJobs
	heavyKey := keyJobs > 1 && keyJobs*int64(max(1, len(b.load.Keys), len(b.byKey))) >= jobs-int64(b.unheard)
	if within(stored, maxBytes, 10) && !within(jobs, maxJobs, 10) {
		// It is bytes that are short, and this request stands for the size of its sender's others.
		keyShare := stored / int64(max(1, len(b.load.Keys), len(b.byKey)))
		heavyKey = keyJobs > 0 && 2*(keyJobs+1)*bytes >= keyShare
		heavyUser = userJobs > 0 && 2*(userJobs+1)*bytes*int64(counted.Users+added.Users) >= keyShare
	}
	nearly := func(part int64) bool { return within(jobs, maxJobs, part) || within(stored, maxBytes, part) }

	switch {
	case maxJobs > 0 && jobs >= maxJobs:
		return apierror.Newf(apierror.QueueFull, "The queue is full: it holds %d jobs (queue.max_jobs). Try again when it has drained.", maxJobs)
	case maxBytes > 0 && stored > maxBytes:
		return apierror.Newf(apierror.QueueFull,
			"The queue is full: jobs and kept results take up its %d bytes (queue.max_bytes). Try again when it has drained.", maxBytes)
	case key != nil && key.MaxQueued > 0 && keyJobs >= int64(key.MaxQueued):
		return apierror.Newf(apierror.QueueFull,
			"This key has %d unfinished jobs, the most that it may (max_queued). Try again when some have finished.", key.MaxQueued)
	case heavyUser && (heavyKey && nearly(10) || key != nil && key.NamesUsers && within(keyJobs, int64(key.MaxQueued), 10)):
		return apierror.Newf(apierror.QueueFull,
			"The queue is nearly full, and the rest is kept for others: you have %d unfinished jobs. Try again when some have finished.", userJobs)
	case heavyKey && len(p.Keys) > 1 && nearly(20) && !b.floodedByOthersLocked(owner, keyJobs):
		return apierror.Newf(apierror.QueueFull,
			"The queue is nearly full, and the rest is kept for other keys: this one has %d unfinished jobs. Try again when some have finished.", keyJobs)
	}
	return nil
}

// floodedByOthersLocked reports whether one other user has most of a key's jobs, so that the key's newcomers are not to blame.
func (b *Bounds) floodedByOthersLocked(owner work.Owner, keyJobs int64) bool {
	for other, jobs := range b.heaviest {
		if other.Key == owner.Key && other != owner && 2*int64(jobs) > keyJobs {
			return true
		}
	}
	return false
}

// Stored says where in the stream the job is, so that it is not counted twice once the dispatcher has it.
func (b *Bounds) Stored(seat *Seat, seq uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if seat.seq = seq; seq <= b.load.Seq {
		b.leaveLocked(seat)
	}
}

// Leave counts a job out: it was not stored after all, or has finished.
func (b *Bounds) Leave(seat *Seat) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if seat.seq == 0 {
		b.bytes -= seat.bytes
	}
	b.leaveLocked(seat)
}

func (b *Bounds) leaveLocked(seat *Seat) {
	if _, ok := b.seats[seat]; ok {
		delete(b.seats, seat)
		b.countLocked(seat.owner, -1)
	}
}

func (b *Bounds) countLocked(owner work.Owner, change int) {
	key := b.byKey[owner.Key]
	key.Jobs += change
	if b.byUser[owner] == 0 {
		key.Users++
	}
	if b.byUser[owner] += change; b.byUser[owner] == 0 {
		key.Users--
		delete(b.byUser, owner)
	}
	if b.byKey[owner.Key] = key; key.Jobs == 0 {
		delete(b.byKey, owner.Key)
	}
}
