package dispatcher

import (
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
)

func second(n int64) time.Time { return time.Unix(1000+n, 0) }

func heldBy(holder, job string) store.Change {
	return store.Change{ID: job, Job: &work.Job{ID: job, Holder: holder}}
}

func wantOrphans(t *testing.T, got []string, want ...string) {
	t.Helper()
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("the orphans are %v, want %v", got, want)
	}
}

func TestOnlyASilentIngressesUnfinishedJobsAreOrphans(t *testing.T) {
	h := newIngresses()
	for _, change := range []store.Change{
		heldBy("silent", "a"), heldBy("silent", "a"), heldBy("silent", "b"), heldBy("silent", "finished"), heldBy("alive", "c"), heldBy("", "async"),
	} {
		h.addJob(second(0), change)
	}
	h.removeJob("finished")
	h.hear(second(5), status.Process{ID: "alive"})

	wantOrphans(t, h.takeOrphans(second(0)))
	wantOrphans(t, h.takeOrphans(second(1)), "a", "b")
	wantOrphans(t, h.takeOrphans(second(1)))
	if len(h.byID) != 1 || len(h.byJob) != 1 {
		t.Errorf("%d ingresses and %d jobs are remembered, want one of each", len(h.byID), len(h.byJob))
	}
}

func TestAnIngressThatSaysGoodbyeIsNotWaitedFor(t *testing.T) {
	h := newIngresses()
	h.addJob(second(0), heldBy("leaving", "a"))
	h.hear(second(1), status.Process{ID: "leaving", Gone: true})
	wantOrphans(t, h.takeOrphans(time.Time{}), "a")
}

func TestAnIngressKnownOnlyByItsJobsHasNotBeenHeard(t *testing.T) {
	h := newIngresses()
	h.hear(second(0), status.Process{ID: "idle"})
	h.addJob(second(2), heldBy("holder", "a"))
	if h.allHeard(second(1)) {
		t.Error("a stored job passed for a sign of life")
	}
	h.hear(second(3), status.Process{ID: "holder"})
	if !h.allHeard(second(1)) {
		t.Error("a process with no jobs is waited for")
	}
	if h.allHeard(second(4)) {
		t.Error("an old status passed for a new one")
	}
}

func TestAStandbyKeepsTheOrphansForItsOwnTerm(t *testing.T) {
	h := newIngresses()
	h.addJob(second(0), heldBy("dead", "a"))
	h.forgetIdle(second(9))
	wantOrphans(t, h.takeOrphans(second(9)), "a")
}
