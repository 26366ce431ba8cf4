package batchrun

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/batch"
)

const (
	// windowLines is the most lines of a batch that are in the queue at once. It is enough to fill a fast provider.
	// A later version must not lower it, since a run looks no further than this for the jobs of the run before.
	windowLines = 2048
	// bytesPerPlace makes a long line take several places, so that a window is at most about 64 MB.
	bytesPerPlace = 32 << 10
)

// A line is a request that has been read from the file, and whose end is not recorded yet.
type line struct {
	index    int
	customID string
	job      string
	places   int64

	// These are set before the line is first due. With neither, it was never sent.
	queued  bool
	refusal *apierror.Problem

	settled bool // those two are set; guarded by the window's lock
}

// A window has a run's open lines. The feeder adds them, and the collector takes them out.
type window struct {
	places *semaphore.Weighted
	// wake receives when there is something for the collector to do.
	wake chan struct{}

	mu      sync.Mutex
	open    map[int]*line
	due     map[int]*line // those that may have ended
	next    int           // the first line that no run has read
	unread  []int         // the open lines of the run before that this one has not come to yet
	polled  int           // the line that was last looked at for no reason
	stalled string
	fed     bool // the feeder has stopped
}

func newWindow(from batch.Progress) *window {
	return &window{
		places: semaphore.NewWeighted(windowLines), wake: make(chan struct{}, 1),
		open: map[int]*line{}, due: map[int]*line{}, next: from.Next, unread: from.Open,
	}
}

// hasEnded reports whether an earlier run has ended a line. The feeder asks about each line in order.
func (w *window) hasEnded(index int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return index < w.next && (len(w.unread) == 0 || w.unread[0] != index)
}

// add waits until there is room for a line of so many bytes.
func (w *window) add(ctx context.Context, l *line, bytes int) error {
	l.places = min(1+int64(bytes/bytesPerPlace), windowLines)
	if err := w.places.Acquire(ctx, l.places); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open[l.index] = l
	if l.index < w.next {
		w.unread = w.unread[1:]
	} else {
		w.next = l.index + 1
	}
	return nil
}

// settle says that the feeder is done with a line.
func (w *window) settle(l *line, ended bool) {
	w.change(func() {
		l.settled = true
		if ended {
			w.due[l.index] = l
		}
	})
}

// markDue may come before settle, since a job can finish before its sender hears that it is stored.
func (w *window) markDue(l *line) {
	w.change(func() {
		if w.open[l.index] == l {
			w.due[l.index] = l
		}
	})
}

func (w *window) setStalled(why string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stalled = why
}

func (w *window) endFeeding() { w.change(func() { w.fed = true }) }

func (w *window) change(edit func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	edit()
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// poll makes the next few open lines due, in turn, since the notice that a job has finished can be lost.
func (w *window) poll(count int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	indexes := slices.Sorted(maps.Keys(w.open))
	start, _ := slices.BinarySearch(indexes, w.polled+1)
	for i := range min(count, len(indexes)) {
		w.polled = indexes[(start+i)%len(indexes)]
		w.due[w.polled] = w.open[w.polled]
	}
}

// takeDue returns the lines to look at, in the file's order.
func (w *window) takeDue() (due []*line) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for index, l := range w.due {
		if l.settled {
			due = append(due, l)
			delete(w.due, index)
		}
	}
	slices.SortFunc(due, func(a, b *line) int { return cmp.Compare(a.index, b.index) })
	return due
}

// A remainder is what a window has left, as a batch's record says it.
type remainder struct {
	next       int
	open       []int
	lastQueued string
	stalled    string
}

// remove takes out lines that have ended, and returns what is left. Their places stay taken until free.
func (w *window) remove(ended []*line) remainder {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, l := range ended {
		delete(w.open, l.index)
		delete(w.due, l.index)
	}
	left := remainder{next: w.next, open: slices.Sorted(maps.Keys(w.open)), stalled: w.stalled}
	for _, index := range left.open {
		if l := w.open[index]; l.settled && l.queued {
			left.lastQueued, left.stalled = l.job, "" // a refusal holds nothing up while earlier lines wait for their turns
		}
	}
	left.open = append(left.open, w.unread...)
	return left
}

// free gives back the places of lines whose end is recorded. So no job is ever made for a line
// that is windowLines or more past the stored Next.
func (w *window) free(ended []*line) {
	for _, l := range ended {
		w.places.Release(l.places)
	}
}

// drained reports whether no line is open, and none will be.
func (w *window) drained() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.fed && len(w.open) == 0
}
