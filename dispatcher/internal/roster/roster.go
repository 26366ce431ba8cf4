// Package roster keeps track of the workers, and of the attempts that each is
// making. Like the core it has no I/O and no clock of its own.
package roster

import (
	"time"

	"github.com/sluice/sluice/dispatcher/internal/liveness"
	"github.com/sluice/sluice/internal/attempt"
)

const (
	// quietAfter is how long a worker may be silent and still get grants. It keeps those that it has until it counts as dead.
	quietAfter = 1500 * time.Millisecond
	// missingAfter is how many heartbeats must lack an attempt. One may overtake the outcome that explains it; a few do not.
	missingAfter = 3
	// drift is how far a worker's clock may fall behind ours from one heartbeat to the next.
	drift = 200 * time.Microsecond
)

// Attempt is a grant that has not been reported on.
type Attempt struct {
	ID          attempt.ID
	Job         string
	Worker      string
	SentContent bool

	sendBy time.Duration // on the worker's clock; 0 until the grant is sent
	listed uint64        // the number of the worker's last heartbeat that accounts for it
}

type worker struct {
	id         string
	slots      int
	epoch      uint64
	translates bool
	heartbeats uint64
	life       liveness.Peer
	heard      time.Time
	zero       time.Time // when its clock read 0, by ours; never too early, since a heartbeat takes time to arrive
	running    map[attempt.ID]*Attempt
}

func (w *worker) available(now time.Time) bool {
	return w.slots > 0 && w.life.Silence(now) < quietAfter
}

// Roster is the list of living workers. The zero value is not ready: use New.
type Roster struct {
	workers  map[string]*worker
	byJob    map[string]*Attempt
	lastLoss time.Time
}

// New returns an empty roster.
func New() *Roster { return &Roster{workers: map[string]*worker{}, byJob: map[string]*Attempt{}} }

// Hear takes a worker's heartbeat. It returns the attempts that the worker should be
// making and is not, which it keeps until End, and those that it is making and the roster lacks.
func (r *Roster) Hear(now time.Time, heartbeat attempt.Heartbeat) (missing []*Attempt, unknown []attempt.Running) {
	zero := now.Add(-heartbeat.Clock)
	w, known := r.workers[heartbeat.Worker]
	if !known {
		w = &worker{id: heartbeat.Worker, zero: zero, running: map[attempt.ID]*Attempt{}}
		r.workers[heartbeat.Worker] = w
	}
	w.zero = w.zero.Add(drift)
	if zero.Before(w.zero) {
		w.zero = zero
	}
	w.life.Hear(now)
	w.heard, w.slots, w.epoch = now, heartbeat.Slots, heartbeat.Epoch
	w.translates = heartbeat.Translates
	w.heartbeats++

	for _, running := range heartbeat.Running {
		if a, ok := w.running[running.Attempt]; ok {
			a.listed, a.SentContent = w.heartbeats, running.SentContent
		} else {
			unknown = append(unknown, running)
		}
	}
	for _, a := range w.running {
		if a.sendBy == 0 || heartbeat.Clock <= a.sendBy {
			a.listed = w.heartbeats // the grant may be on its way
		}
		if w.heartbeats-a.listed >= missingAfter {
			missing, a.listed = append(missing, a), w.heartbeats
		}
	}
	return missing, unknown
}

// RemoveDead forgets the workers not heard since cutoff, and returns the attempts that were theirs.
func (r *Roster) RemoveDead(cutoff time.Time) (lost []*Attempt) {
	for _, w := range r.workers {
		if w.life.Dead(cutoff) {
			for _, a := range w.running {
				lost = append(lost, a)
				r.remove(a)
			}
			r.forget(w)
		}
	}
	return lost
}

// Leave forgets a worker that has said goodbye, unless attempts of its are still unexplained.
func (r *Roster) Leave(id string) {
	if w, ok := r.workers[id]; ok && len(w.running) == 0 {
		r.forget(w)
	}
}

func (r *Roster) forget(w *worker) {
	delete(r.workers, w.id)
	if w.heard.After(r.lastLoss) {
		r.lastLoss = w.heard
	}
}

// LastLoss returns the time of the last heartbeat of any worker that has died or left.
func (r *Roster) LastLoss() time.Time { return r.lastLoss }

// AllKnow reports whether every worker has heard of an epoch, and so has said what it runs.
func (r *Roster) AllKnow(epoch uint64) bool {
	for _, w := range r.workers {
		if w.epoch != epoch {
			return false
		}
	}
	return true
}

// AllTranslate reports whether every worker that takes grants can translate.
func (r *Roster) AllTranslate() bool {
	for _, w := range r.workers {
		if w.slots > 0 && !w.translates {
			return false
		}
	}
	return true
}

// Slots returns how many calls may run at once, counting those on workers that take no more.
func (r *Roster) Slots(now time.Time) (slots int) {
	for _, w := range r.workers {
		if w.available(now) {
			slots += max(w.slots, len(w.running))
		} else {
			slots += len(w.running)
		}
	}
	return slots
}

// Assign gives an attempt to the preferred worker if that has a free slot, else to the least busy. It is nil if all are full.
func (r *Roster) Assign(now time.Time, id attempt.ID, job, preferred string) *Attempt {
	w := r.pick(now, preferred)
	if w == nil {
		return nil
	}
	return r.add(w, &Attempt{ID: id, Job: job})
}

// LeastBusy returns the worker that Assign would choose with no preference, or "" if all are full.
func (r *Roster) LeastBusy(now time.Time) string {
	if w := r.pick(now, ""); w != nil {
		return w.id
	}
	return ""
}

func (r *Roster) pick(now time.Time, preferred string) *worker {
	var best *worker
	for _, w := range r.workers {
		if !w.available(now) || len(w.running) >= w.slots {
			continue
		}
		if w.id == preferred {
			return w
		}
		if best == nil || len(w.running)*best.slots < len(best.running)*w.slots {
			best = w
		}
	}
	return best
}

// Adopt records an attempt that an earlier dispatcher granted to a worker that was just heard.
func (r *Roster) Adopt(workerID string, running attempt.Running) {
	r.add(r.workers[workerID], &Attempt{ID: running.Attempt, Job: running.Job, SentContent: running.SentContent, sendBy: 1}) // sent long ago
}

func (r *Roster) add(w *worker, a *Attempt) *Attempt {
	a.Worker, a.listed = w.id, w.heartbeats
	w.running[a.ID], r.byJob[a.Job] = a, a
	return a
}

// MarkSent records that an assigned attempt's grant is on its way, and returns its deadline on the worker's own clock.
func (r *Roster) MarkSent(a *Attempt, deadline time.Time) time.Duration {
	a.sendBy = max(1, deadline.Sub(r.workers[a.Worker].zero))
	return a.sendBy
}

// For returns the attempt under way at a job, or nil.
func (r *Roster) For(job string) *Attempt { return r.byJob[job] }

// End forgets an attempt and returns it, or nil if it is not the one under way at the job.
func (r *Roster) End(job string, id attempt.ID) *Attempt {
	a := r.byJob[job]
	if a == nil || a.ID != id {
		return nil
	}
	r.remove(a)
	return a
}

func (r *Roster) remove(a *Attempt) {
	delete(r.workers[a.Worker].running, a.ID)
	if r.byJob[a.Job] == a {
		delete(r.byJob, a.Job)
	}
}

// Attempts returns the ids of all attempts under way.
func (r *Roster) Attempts() map[attempt.ID]bool {
	ids := make(map[attempt.ID]bool, len(r.byJob))
	for _, a := range r.byJob {
		ids[a.ID] = true
	}
	return ids
}

// Reset forgets every attempt, for a new term to learn them from the workers.
func (r *Roster) Reset() {
	clear(r.byJob)
	for _, w := range r.workers {
		clear(w.running)
	}
}
