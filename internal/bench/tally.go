package bench

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/human"
)

const (
	// Beyond maxOutcomes kinds, the codes that a server invents are counted as otherCode.
	maxOutcomes = 50
	otherCode   = "other"
	maxCode     = 64
	maxMessage  = 200
)

// tally adds up a run's calls as they end. It is safe for concurrent use.
type tally struct {
	key                      string // kept out of messages, in case a server repeats it
	latency, firstToken, lag Histogram

	mu                        sync.Mutex
	succeeded, failed, events int
	outcomes                  []Outcome
}

func newTally(key string) *tally { return &tally{key: key, outcomes: []Outcome{}} }

func (t *tally) add(res result, due time.Time) {
	succeeded := res.code == "" && res.status < http.StatusMultipleChoices
	if succeeded {
		t.latency.Record(time.Since(due))
		if !res.firstToken.IsZero() {
			t.firstToken.Record(res.firstToken.Sub(due))
		}
	}
	code := human.Truncate(res.code, maxCode)

	t.mu.Lock()
	defer t.mu.Unlock()
	t.events += res.events
	if succeeded {
		t.succeeded++
	} else {
		t.failed++
	}
	i := t.findLocked(res.status, code)
	if i < 0 && code != "" && len(t.outcomes) >= maxOutcomes {
		code = otherCode
		i = t.findLocked(res.status, code)
	}
	if i >= 0 {
		t.outcomes[i].Calls++
		return
	}
	if t.key != "" {
		res.message = strings.ReplaceAll(res.message, t.key, "[key]")
	}
	t.outcomes = append(t.outcomes, Outcome{Status: res.status, Code: code, Calls: 1, Message: human.Truncate(res.message, maxMessage)})
}

func (t *tally) findLocked(status int, code string) int {
	return slices.IndexFunc(t.outcomes, func(o Outcome) bool { return o.Status == status && o.Code == code })
}

func (t *tally) counts() (succeeded, failed int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.succeeded, t.failed
}

func (t *tally) report(took time.Duration) Report {
	t.mu.Lock()
	defer t.mu.Unlock()
	slices.SortFunc(t.outcomes, func(a, b Outcome) int {
		return cmp.Or(b.Calls-a.Calls, a.Status-b.Status, strings.Compare(a.Code, b.Code))
	})
	seconds := max(took, time.Nanosecond).Seconds()
	return Report{
		Calls: t.succeeded + t.failed, Succeeded: t.succeeded, Events: t.events, Outcomes: t.outcomes,
		Seconds: seconds, PerSecond: float64(t.succeeded) / seconds,
		Latency: t.latency.Times(), FirstToken: t.firstToken.Times(), Lag: t.lag.Times(),
	}
}
