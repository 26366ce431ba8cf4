// Package capacity decides whether the queue can take one more job.
//
// Asking the dispatcher for every job would be slow, and impossible while none is active. So each ingress
// estimates: it takes the dispatcher's latest queue counts and the store's latest size, and adds the jobs
// that it has admitted since. JetStream's own limits on a stream are no use here, because a full stream
// would refuse the results that empty the queue too.
package capacity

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

// Tracker is one process's estimate of how full the queue is.
// It is safe for concurrent use. The zero value is an empty queue.
type Tracker struct {
	mu       sync.Mutex
	counts   status.QueueCounts   // the dispatcher's latest
	heaviest map[work.Owner]tally // counts.Heaviest, by owner
	size     store.Size
	// uncounted is the number of records stored since the latest counts. It is 0 while a dispatcher is active.
	uncounted int
	// results has the bytes of each key's kept results, and resultBytes their sum. They are a part of size.
	results     map[string]int64
	resultBytes int64
	// files has the bytes of each key's files, and fileBytes their sum. They count as kept results, and are not a part of size.
	files     map[string]int64
	fileBytes int64

	// What this process has admitted, and counts or size does not include yet.
	reservations map[*Reservation]struct{}
	byKey        map[string]status.KeyCounts
	byUser       map[work.Owner]tally
	deferred     status.Deferred
	bytes        int64
}

// Reservation is a job's place within the queue's capacity. It lasts until the dispatcher's counts include the job, or until Release.
type Reservation struct {
	owner work.Owner
	kind  status.Deferred // counts the job, if it is deferred
	bytes int64
	seq   uint64 // 0 until the job is stored
}

// SetCounts takes the dispatcher's queue counts, and drops the reservations of the jobs that they include.
func (tr *Tracker) SetCounts(counts status.QueueCounts) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.counts, tr.uncounted, tr.heaviest = counts, 0, make(map[work.Owner]tally, len(counts.Heaviest))
	for _, user := range counts.Heaviest {
		tr.heaviest[user.Owner] = tally{user.Jobs, user.Deferred}
	}
	for reservation := range tr.reservations {
		if reservation.seq != 0 && reservation.seq <= counts.Seq {
			tr.releaseLocked(reservation)
		}
	}
}

// StoredBytes returns how much this process has stored since the last SetSize.
// Call it before measuring the store, and pass the result to the next SetSize.
func (tr *Tracker) StoredBytes() int64 {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	bytes := tr.bytes
	for reservation := range tr.reservations {
		if reservation.seq == 0 {
			bytes -= reservation.bytes // not in the store yet
		}
	}
	return bytes
}

// SetSize takes the store's size. The included bytes are a part of it, so they are no longer added on top.
// With no dispatcher to say which jobs have finished, every record since its last counts is taken for a queued job.
func (tr *Tracker) SetSize(size store.Size, included int64, hasDispatcher bool) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.size, tr.bytes, tr.uncounted = size, tr.bytes-included, 0
	if hasDispatcher || size.LastSeq < tr.counts.Seq {
		return
	}
	tr.uncounted = min(size.Records, int(size.LastSeq-tr.counts.Seq))
	for reservation := range tr.reservations {
		if reservation.seq != 0 && reservation.seq <= size.LastSeq {
			tr.uncounted = max(0, tr.uncounted-1) // its reservation counts it already
		}
	}
}

// Jobs returns how many jobs are unfinished, as far as this process knows.
func (tr *Tracker) Jobs() int {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.jobsLocked()
}

func (tr *Tracker) jobsLocked() int { return tr.counts.Jobs + tr.uncounted + len(tr.reservations) }

// Reserve counts a new job in, or says why the queue cannot take it. The key is nil on a keyless API.
func (tr *Tracker) Reserve(p *policy.Policy, key *policy.Key, job *work.Job, bytes int64) (*Reservation, *apierror.Problem) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if problem := tr.checkLocked(p, key, job, bytes); problem != nil {
		return nil, problem.After(retryAfter)
	}
	if tr.reservations == nil {
		tr.reservations, tr.byKey, tr.byUser = map[*Reservation]struct{}{}, map[string]status.KeyCounts{}, map[work.Owner]tally{}
	}
	reservation := &Reservation{owner: job.Owner, kind: status.DeferredOf(job.Async, job.Background), bytes: bytes}
	tr.reservations[reservation] = struct{}{}
	tr.bytes += bytes
	tr.countLocked(reservation, +1)
	return reservation, nil
}

// Stored says where in the stream the job is, so that it is not counted twice once the dispatcher has it.
func (tr *Tracker) Stored(reservation *Reservation, seq uint64) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	reservation.seq = seq
	if seq <= tr.counts.Seq {
		tr.releaseLocked(reservation)
	}
}

// Release counts a job out: it was not stored after all, or has finished.
func (tr *Tracker) Release(reservation *Reservation) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if reservation.seq == 0 {
		tr.bytes -= reservation.bytes
	}
	tr.releaseLocked(reservation)
}

func (tr *Tracker) releaseLocked(reservation *Reservation) {
	if _, ok := tr.reservations[reservation]; ok {
		delete(tr.reservations, reservation)
		tr.countLocked(reservation, -1)
	}
}

func (tr *Tracker) countLocked(reservation *Reservation, change int) {
	owner := reservation.owner
	key, user := tr.byKey[owner.Key], tr.byUser[owner]
	if user.jobs == 0 {
		key.Users++
	}
	tr.deferred = tr.deferred.Plus(reservation.kind, change)
	key.Jobs, key.Deferred = key.Jobs+change, key.Plus(reservation.kind, change)
	tr.byUser[owner] = tally{user.jobs + change, user.deferred.Plus(reservation.kind, change)}
	if user.jobs+change == 0 {
		key.Users--
		delete(tr.byUser, owner)
	}
	tr.byKey[owner.Key] = key
	if key.Jobs == 0 {
		delete(tr.byKey, owner.Key)
	}
}
