package dispatcher

import (
	"time"

	"github.com/sluice/sluice/dispatcher/internal/liveness"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/store"
)

// ingresses knows which ingress process each waiting caller is connected to. A job whose
// caller died with that process is an orphan, and is cancelled rather than paid for.
type ingresses struct {
	byID  map[string]*ingress
	byJob map[string]*ingress
}

type ingress struct {
	life liveness.Peer
	jobs int
}

func newIngresses() ingresses {
	return ingresses{byID: map[string]*ingress{}, byJob: map[string]*ingress{}}
}

func (in ingresses) get(now time.Time, id string) *ingress {
	if in.byID[id] == nil {
		in.byID[id] = &ingress{life: liveness.Mentioned(now)}
	}
	return in.byID[id]
}

func (in ingresses) hear(now time.Time, report status.Process) {
	process := in.get(now, report.ID)
	process.life.Hear(now)
	if report.Gone {
		process.life.Leave()
	}
}

func (in ingresses) addJob(now time.Time, change store.Change) {
	if change.Job.Holder != "" && in.byJob[change.ID] == nil {
		process := in.get(now, change.Job.Holder)
		process.jobs++
		in.byJob[change.ID] = process
	}
}

func (in ingresses) removeJob(job string) {
	if process := in.byJob[job]; process != nil {
		process.jobs--
		delete(in.byJob, job)
	}
}

// allHeard reports whether every process that has jobs has reported since a time.
func (in ingresses) allHeard(since time.Time) bool {
	for _, process := range in.byID {
		if process.jobs > 0 && !process.life.HeardSince(since) {
			return false
		}
	}
	return true
}

// takeOrphans forgets the jobs of dead processes, and returns them.
func (in ingresses) takeOrphans(cutoff time.Time) (orphans []string) {
	anyOrphans := in.forgetIdle(cutoff)
	if !anyOrphans {
		return nil // the usual case, which must not cost a look at every job
	}
	for job, process := range in.byJob {
		if process.life.Dead(cutoff) {
			orphans = append(orphans, job)
			in.removeJob(job)
		}
	}
	return orphans
}

// forgetIdle forgets dead processes that have no jobs, and reports whether any dead one has some.
func (in ingresses) forgetIdle(cutoff time.Time) (anyOrphans bool) {
	for id, process := range in.byID {
		switch {
		case !process.life.Dead(cutoff):
		case process.jobs > 0:
			anyOrphans = true
		default:
			delete(in.byID, id)
		}
	}
	return anyOrphans
}
