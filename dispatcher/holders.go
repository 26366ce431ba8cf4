package dispatcher

import (
	"time"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/store"
)

// holders knows which ingress process each waiting caller is connected to, so
// that a job whose caller died with it is dropped rather than paid for.
type holders struct {
	byID  map[string]*holder
	byJob map[string]*holder
}

type holder struct {
	jobs  int
	heard bool      // in person, rather than through its jobs
	alive time.Time // when it was last heard, or else first heard of
	gone  bool
}

func newHolders() holders { return holders{byID: map[string]*holder{}, byJob: map[string]*holder{}} }

func (h holders) get(now time.Time, id string) *holder {
	if h.byID[id] == nil {
		h.byID[id] = &holder{alive: now}
	}
	return h.byID[id]
}

func (h holders) hear(now time.Time, p status.Process) {
	process := h.get(now, p.ID)
	process.heard, process.alive, process.gone = true, now, p.Gone
}

func (h holders) add(now time.Time, change store.Change) {
	if change.Job.Holder != "" && h.byJob[change.ID] == nil {
		process := h.get(now, change.Job.Holder)
		process.jobs++
		h.byJob[change.ID] = process
	}
}

func (h holders) remove(job string) {
	if process := h.byJob[job]; process != nil {
		process.jobs--
		delete(h.byJob, job)
	}
}

// allHeard reports whether every process that holds jobs has shown itself since a time.
func (h holders) allHeard(since time.Time) bool {
	for _, process := range h.byID {
		if process.jobs > 0 && (!process.heard || process.alive.Before(since)) {
			return false
		}
	}
	return true
}

func (p *holder) dead(silentSince time.Time) bool { return p.gone || p.alive.Before(silentSince) }

// bury forgets the processes that have left or were not heard since a time, and returns their jobs.
func (h holders) bury(silentSince time.Time) (orphans []string) {
	if !h.forgetIdle(silentSince) {
		return nil
	}
	for job, process := range h.byJob {
		if process.dead(silentSince) {
			orphans = append(orphans, job)
			h.remove(job)
		}
	}
	return orphans
}

// forgetIdle forgets dead processes that hold no jobs, and reports whether any is left that does.
func (h holders) forgetIdle(silentSince time.Time) (orphaned bool) {
	for id, process := range h.byID {
		switch {
		case !process.dead(silentSince):
		case process.jobs > 0:
			orphaned = true
		default:
			delete(h.byID, id)
		}
	}
	return orphaned
}
