package submit

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/pkg/client"
)

const (
	// noticeInterval is the least time between two notices of the same kind.
	noticeInterval = 30 * time.Second
	// With no terminal, the gap between lines of progress doubles from firstLineGap, so that a night's log stays short.
	firstLineGap   = time.Second
	longestLineGap = time.Minute
	// rateHolds is for how long after a bucket's refusal has run out the run still counts as held to its rate.
	rateHolds = 5 * time.Second
	// minSample is the fewest results from which a run's speed is judged.
	minSample = 10
)

// waits puts in words what a job may be waiting for.
var waits = map[status.Wait]string{
	status.WaitPace:       "turns, at the pace that the model's limits allow",
	status.WaitRate:       "the rate of its tier or key, which an operator can raise",
	status.WaitThrottled:  "the provider, which has asked for a rest (429)",
	status.WaitBackoff:    "another attempt, after one that failed",
	status.WaitModelDown:  "a model that is down",
	status.WaitPause:      "an operator to end a pause",
	status.WaitBudget:     "room in a budget",
	status.WaitPolicy:     "a change to the policy, which no longer lets these jobs run",
	status.WaitWorkers:    "a Sluice worker to start",
	status.WaitDispatcher: "a Sluice dispatcher to start",
}

// progress draws a bar on a terminal, and otherwise prints a line now and then.
// Either way it prints the first failures, why the run is waiting, and whether it will be late.
type progress struct {
	background bool
	deadline   time.Time

	mu  sync.Mutex
	out io.Writer
	bar *progressbar.ProgressBar // nil unless out is a terminal

	total, finished, failed, replayed int
	costUSD                           float64 // of the results that are not replayed

	unsent    int
	rate      float64 // calls a second, of the bucket that last refused a line
	rateUntil time.Time

	// The run's own speed is measured from when it was last held up.
	freeSince      time.Time
	freshWhenFreed int

	lineGap  time.Duration
	nextLine time.Time
	wait     status.Wait          // as last told
	late     bool                 // as last told
	noticed  map[string]time.Time // when each kind of notice was last printed
}

func newProgress(o Options, total int, now time.Time) *progress {
	p := &progress{
		background: o.Background, deadline: o.Deadline, freeSince: now,
		out: o.Progress, total: total, unsent: total, lineGap: firstLineGap, noticed: map[string]time.Time{},
	}
	if file, ok := p.out.(*os.File); ok && total > 0 && term.IsTerminal(int(file.Fd())) {
		p.bar = progressbar.NewOptions(total,
			progressbar.OptionSetWriter(p.out),
			progressbar.OptionShowCount(),
			progressbar.OptionSetWidth(20),
			progressbar.OptionSetPredictTime(false), // it knows nothing of replays, or of the gateway's forecast
			progressbar.OptionSetRenderBlankState(true),
			progressbar.OptionThrottle(100*time.Millisecond),
		)
	}
	if !p.deadline.IsZero() && total > 0 {
		p.printLocked("the deadline is " + p.deadline.In(now.Location()).Format(time.DateTime+" MST"))
	}
	return p
}

// done counts a line's result. A replayed one is of a job that was made before this run.
func (p *progress) done(line int, result *record, replayed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finished++
	if replayed {
		p.replayed++
	} else {
		p.costUSD += result.Sluice.CostUSD
	}
	if failure := result.Error; failure != nil {
		p.failed++
		if p.failed <= maxReported {
			p.printLocked(fmt.Sprintf("line %d failed: %s: %.300s", line, failure.Code, failure.Message))
		}
	}
	if p.bar != nil {
		_ = p.bar.Add(1)
	}
}

// sent counts a line that needs no more submitting.
func (p *progress) sent() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unsent--
}

// refused says why the gateway takes no more jobs for now.
func (p *progress) refused(now time.Time, reason error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if refusal, ok := errors.AsType[*refusedError](reason); ok && refusal.rate > 0 {
		p.rate, p.rateUntil = refusal.rate, now.Add(refusal.retryAfter+rateHolds)
	}
	p.noticeLocked(now, "refused", "waiting: "+reason.Error())
}

// update shows how the run stands. job is one of the unfinished jobs that it has in the gateway, or nil.
func (p *progress) update(now time.Time, job *client.Job, unfinished int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	job = cmp.Or(job, &client.Job{})
	wait, finish := status.Wait(job.WaitingFor), p.expectedFinishLocked(now, job, unfinished)
	// Under a rate the run's few jobs pass through the queue, and their short waits say nothing of the run's.
	if allSent := p.allSentLocked(now); !allSent.IsZero() && unfinished < maxSending && (wait == "" || wait == status.WaitPace) {
		wait = status.WaitRate
		if allSent.After(finish) {
			finish = allSent
		}
	}
	if wait != "" && wait != p.wait && p.noticeLocked(now, string(wait), "waiting for "+p.describe(wait, job, now)) {
		p.wait = wait
	}
	p.tellIfLateLocked(now, job, finish)

	var parts []string
	if p.failed > 0 {
		parts = append(parts, fmt.Sprint(p.failed, " failed"))
	}
	if p.replayed > 0 {
		parts = append(parts, fmt.Sprint(p.replayed, " replayed"))
	}
	if p.costUSD > 0 {
		parts = append(parts, dollars(p.costUSD)+" spent")
	}
	if !finish.IsZero() {
		parts = append(parts, "expected finish "+clock(finish, now))
	}
	switch {
	case p.bar != nil:
		p.bar.Describe(strings.Join(parts, ", "))
	case !now.Before(p.nextLine):
		if wait != "" {
			parts = append(parts, "waiting for: "+string(wait))
		}
		head := fmt.Sprintf("%s %d of %d done", now.Format(time.TimeOnly), p.finished, p.total)
		p.printLocked(strings.Join(append([]string{head}, parts...), ", "))
		p.nextLine, p.lineGap = now.Add(p.lineGap), min(2*p.lineGap, longestLineGap)
	}
}

func (p *progress) describe(wait status.Wait, job *client.Job, now time.Time) string {
	switch {
	case wait == status.WaitPace && job.Priority == "background":
		return "spare capacity, at the pace that the model's limits allow"
	case wait == status.WaitModelDown:
		return waits[wait] + ": " + job.Model
	case wait == status.WaitBudget && job.ETASeconds > time.Minute.Seconds(): // it is spent, and not just held
		return waits[wait] + ", until about " + clock(now.Add(time.Duration(job.ETASeconds)*time.Second), now)
	default:
		return cmp.Or(waits[wait], string(wait)) // a later gateway may know more
	}
}

// expectedFinishLocked is zero if that cannot be told. The gateway forecasts the queue of a background run.
// It cannot know that jobs reach it too slowly, as under a low --parallel, so a run that is not held up there is also judged by its own speed.
func (p *progress) expectedFinishLocked(now time.Time, job *client.Job, unfinished int) (finish time.Time) {
	if p.background && job.ExpectedFinish > 0 {
		finish = time.Unix(job.ExpectedFinish, 0)
	}
	fresh, wait := p.finished-p.replayed, status.Wait(job.WaitingFor)
	if wait != "" && (p.background || wait != status.WaitPace) {
		p.freeSince, p.freshWhenFreed = now, fresh
	}
	// The first of many slow calls to end says little about the speed of them all.
	sample := fresh - p.freshWhenFreed
	if sample < minSample || wait == "" && sample < unfinished {
		return finish
	}
	if own := now.Add(now.Sub(p.freeSince) / time.Duration(sample) * time.Duration(p.total-p.finished)); own.After(finish) {
		return own
	}
	return finish
}

// allSentLocked returns when the rate that the run is held to will have admitted its last line, or zero if it is held to none.
func (p *progress) allSentLocked(now time.Time) time.Time {
	if p.unsent == 0 || !now.Before(p.rateUntil) {
		return time.Time{}
	}
	return now.Add(time.Duration(float64(p.unsent) / p.rate * float64(time.Second)))
}

// tellIfLateLocked says so each time that the outlook for the deadline changes.
func (p *progress) tellIfLateLocked(now time.Time, job *client.Job, finish time.Time) {
	late := job.DeadlineAtRisk || finish.After(p.deadline)
	if p.deadline.IsZero() || late == p.late {
		return
	}
	text := "the deadline " + clock(p.deadline, now)
	switch {
	case !late && finish.IsZero():
		return
	case !late:
		text += " can be met after all"
	case finish.IsZero():
		text += " cannot be met as things stand; the run goes on"
	default:
		text += " cannot be met: the expected finish is " + clock(finish, now) + "; the run goes on"
	}
	if p.noticeLocked(now, "deadline", text) {
		p.late = late
	}
}

// noticeLocked prints a text and reports true, unless one of its kind has been printed lately.
func (p *progress) noticeLocked(now time.Time, kind, text string) bool {
	if now.Sub(p.noticed[kind]) < noticeInterval {
		return false
	}
	p.noticed[kind] = now
	p.printLocked(text)
	return true
}

func (p *progress) printLocked(text string) {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	fmt.Fprintln(p.out, printable(text))
}

func (p *progress) close() {
	if p.bar != nil {
		_ = p.bar.Exit()
		fmt.Fprintln(p.out)
	}
}
