package faults

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/pkg/simulator"
	"github.com/sluice/sluice/test/proc"
)

func TestRollingRestartFailsNoCall(t *testing.T) {
	t.Parallel()
	for name, layout := range map[string][]string{
		"a process for each role": {"ingress", "ingress", "dispatcher", "dispatcher", "worker", "worker"},
		"every role in each":      {everyRole, everyRole},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "", budget(1_000_000))
			r.SetFaults(simulator.Fault{Kind: simulator.SlowFirstToken, Delay: 150 * time.Millisecond})
			r.startNATS()
			var processes []*proc.Sluice
			for _, roles := range layout {
				processes = append(processes, r.serve(roles))
			}
			load := startLoad(t, processes[0].Caller(), processes[1].Caller())
			defer load.stop()

			for _, process := range processes {
				load.awaitMore()
				process.Term()
				load.awaitMore()
				process.Restart()
			}
			load.awaitMore()
			load.stop()

			r.wantNoRepeats()
			awaitSpent(t, processes[0], float64(load.answered.Load()))
		})
	}
}

// load keeps plain and streamed calls going through two ingresses, as a load balancer would.
type load struct {
	t              *testing.T
	ingresses      [2]proc.Caller
	sent, answered atomic.Int64
	stopped        atomic.Bool
	callers        sync.WaitGroup
}

func startLoad(t *testing.T, ingresses ...proc.Caller) *load {
	l := &load{t: t, ingresses: [2]proc.Caller(ingresses)}
	for range 8 {
		l.callers.Go(func() {
			for !l.stopped.Load() {
				if err := l.call(l.sent.Add(1)); err != nil {
					t.Error(err)
					return
				}
				l.answered.Add(1)
			}
		})
	}
	return l
}

func (l *load) call(n int64) error {
	ingress, stream := n%2, n%4 < 2
	body := fmt.Sprintf(`{"model":"m","stream":%t,"messages":[{"role":"user","content":"call %d"}]}`, stream, n)
	reply := l.ingresses[ingress].Post(l.t.Context(), body)
	if reply.Status == 0 {
		// The ingress had stopped listening. If it had taken the call and dropped it, the provider would see a repeat.
		reply = l.ingresses[1-ingress].Post(l.t.Context(), body)
	}
	text := string(reply.Body)
	if reply.Err != nil || reply.Status != http.StatusOK || strings.Count(text, "word10") != 1 || stream && !strings.Contains(text, "[DONE]") {
		return errors.New("a call failed: " + reply.String())
	}
	return nil
}

func (l *load) awaitMore() {
	l.t.Helper()
	enough := l.answered.Load() + 16
	proc.Await(l.t, "more answers", func() bool { return l.answered.Load() >= enough || l.t.Failed() })
}

func (l *load) stop() {
	l.stopped.Store(true)
	l.callers.Wait()
}
