//go:build release

package release

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/test/proc"
)

const (
	liveCallers = 4
	// backlogSize is some seconds of work at the provider's pace, so that jobs are queued and running at each restart.
	backlogSize = 60
)

// load is a backlog of async jobs, and callers who each make one call after another.
type load struct {
	provider *provider
	// ingress is the one that new calls go to.
	ingress atomic.Pointer[proc.Sluice]

	jobs     []string // ids, in the order of their messages' numbers
	answered [liveCallers]atomic.Int64
	stop     func() // returns once the callers have their last answers
}

func startLoad(t *testing.T, provider *provider, ingress *proc.Sluice) *load {
	l := &load{provider: provider}
	l.ingress.Store(ingress)
	calling, cancel := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	for caller := range liveCallers {
		callers.Go(func() {
			for calling.Err() == nil && !t.Failed() {
				l.call(t, caller)
			}
		})
	}
	l.stop = func() {
		cancel()
		callers.Wait()
	}
	t.Cleanup(l.stop)
	return l
}

// call makes one call, which must be answered whole. Half of the callers stream.
func (l *load) call(t *testing.T, caller int) {
	user := fmt.Sprint("live-", caller)
	message := fmt.Sprint(user, " call ", l.answered[caller].Load())
	body, ending := proc.Chat("m", message), "word10"
	if caller%2 == 1 {
		body, ending = streamed(body), "data: [DONE]"
	}
	ingress := l.ingress.Load()
	reply := callerOf(ingress, shopKey, user).Post(t.Context(), body)
	tooLate := ingress != l.ingress.Load() && (reply.Status == 0 || reply.Status == http.StatusServiceUnavailable)
	if tooLate { // the ingress had stopped taking calls, so it made no job
		reply = callerOf(l.ingress.Load(), shopKey, user).Post(t.Context(), body)
	}
	if reply.Status != http.StatusOK || !strings.Contains(string(reply.Body), ending) {
		t.Errorf("%s got %v", message, reply)
	}
	wantOneCall(t, l.provider, message)
	l.answered[caller].Add(1)
}

func (l *load) batchUser() proc.Caller { return callerOf(l.ingress.Load(), shopKey, "batch") }

func backlogMessage(number int) string { return fmt.Sprint("backlog ", number) }

// sent returns how many jobs of the backlog have reached the provider.
func (l *load) sent() (jobs int) {
	for number := range l.jobs {
		jobs += min(1, l.provider.callsWith(backlogMessage(number)))
	}
	return jobs
}

func (l *load) fillBacklog(t *testing.T) {
	for range backlogSize - (len(l.jobs) - l.sent()) {
		l.jobs = append(l.jobs, l.batchUser().Submit(t, proc.Chat("m", backlogMessage(len(l.jobs)))))
	}
}

// awaitProgress waits until each caller has had the answer to a call that it began after now.
func (l *load) awaitProgress(t *testing.T) {
	var before [liveCallers]int64
	for caller := range before {
		before[caller] = l.answered[caller].Load()
	}
	for caller := range before {
		proc.Await(t, "callers to be answered", func() bool { return t.Failed() || l.answered[caller].Load() >= before[caller]+2 })
	}
}

// finish stops the callers, and wants each job of the backlog to succeed with one call to the provider.
func (l *load) finish(t *testing.T) {
	l.stop()
	for number, id := range l.jobs {
		wantSuccess(t, l.batchUser(), id)
		wantOneCall(t, l.provider, backlogMessage(number))
	}
}
