package faults

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/pkg/simulator"
	"github.com/sluice/sluice/test/proc"
)

const nowActive = "is now the active one"

// A dispatcherFault strikes the active dispatcher, and returns what brings it back.
type dispatcherFault func(*proc.Sluice, *proc.Link) (undo func())

var dispatcherFaults = map[string]dispatcherFault{
	"killed":  func(d *proc.Sluice, _ *proc.Link) func() { d.Kill(); return d.Restart },
	"frozen":  func(d *proc.Sluice, _ *proc.Link) func() { d.Freeze(); return d.Thaw },
	"cut off": func(_ *proc.Sluice, link *proc.Link) func() { link.Cut(); return link.Restore },
}

// startPair starts an active process, on a link that can be cut, and a standby.
func (r *rig) startPair(roles string) (active, standby *proc.Sluice, link *proc.Link) {
	link = proc.LinkTo(r.t, r.startNATS())
	env := r.env(roles)
	env["SLUICE_NATS_URL"] = link.URL
	active = proc.Serve(r.t, env)
	active.AwaitLog(nowActive)
	return active, r.serve(roles), link
}

func TestStandbyTakesOver(t *testing.T) {
	t.Parallel()
	const held, queued, affordable, rpm = 3, 90, 70, 1200
	for name, inject := range dispatcherFaults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "rpm: 1200", budget(affordable))
			active, standby, link := r.startPair("dispatcher")
			front, pace := r.serve("ingress,worker"), proc.WatchPace(t)
			caller := front.Caller()
			running := submit(t, caller, "held", held)
			r.awaitCalls("held", held)
			submit(t, caller, "early", 10)
			r.awaitCalls("early", 3)

			undo := inject(active, link)
			submit(t, caller, "late", queued-10)
			standby.AwaitLog(nowActive)
			r.awaitCalls("late", 1)
			undo() // the old one comes back to a long queue, and must leave it alone

			// A hold that the old one stored and never granted keeps some calls waiting, until it is freed.
			proc.Await(t, "the budget to run out", func() bool { return spent(t, front) >= affordable-held })
			r.release()
			wantSuccess(t, caller, running)
			proc.Await(t, "one active dispatcher", func() bool { return active.Active(t.Context()) != standby.Active(t.Context()) })
			standby.Term() // the old dispatcher is active again, and must find the budget spent
			proc.Await(t, "the old dispatcher to lead again", func() bool { return active.Active(t.Context()) })
			if reply := caller.Post(t.Context(), proc.Chat("m", "over budget")); reply.Field("error.code") != "budget_exceeded" {
				t.Errorf("got %v, want budget_exceeded", reply)
			}

			r.wantCalls("held", held)
			r.wantNoRepeats()
			if calls, dollars := len(r.arrivals("")), spent(t, front); calls > affordable || dollars != affordable {
				t.Errorf("%d calls and $%v spent on a budget of $%d", calls, dollars, affordable)
			}
			pace.Check(r.arrivals(""), rpm)
		})
	}
}

// On an overloaded machine the only dispatcher can lose its lease and get it again.
func TestDispatcherRemembersWhatHappensBetweenItsTerms(t *testing.T) {
	t.Parallel()
	// The job has somewhere else to wait, so it does not probe the model early.
	r := newRig(t, "fallback: [slow]", "  slow: {provider: sim, rpm: 0.01}\nbreaker: {failures: 1, cooldown: 1h}")
	r.SetFaults(simulator.Fault{Kind: simulator.Unavailable, Times: 1})
	sluice := r.serve(everyRole)
	submit(t, sluice.Caller(), "held", 1)
	r.awaitCalls("held", 1)

	lease, err := proc.JetStream(t, sluice.NATSURL).KeyValue(t.Context(), "SLUICE_LEASE")
	must(t, err)
	proc.Await(t, "the lease to be lost", func() bool {
		_, err := lease.PutString(t.Context(), "dispatcher", "nobody")
		return err == nil && !sluice.Active(t.Context())
	})
	r.release()

	operator := proc.Caller{URL: sluice.AdminURL, Header: http.Header{}}
	proc.Await(t, "the next term to have the breaker open", func() bool {
		return strings.Contains(string(operator.Get(t.Context(), "/metrics").Body), `sluice_breaker_state{model="m"} 2`)
	})
	r.wantCalls("held", 1)
}

func (r *rig) wantNoRepeats() {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	seen := map[string]bool{}
	for _, call := range r.calls {
		if seen[call.LastMessage()] {
			r.t.Errorf("the provider got %q again", call.LastMessage())
		}
		seen[call.LastMessage()] = true
	}
}

// BenchmarkTakeover measures the time from a fault to the first call that the standby grants.
func BenchmarkTakeover(b *testing.B) {
	for _, roles := range []string{"dispatcher", everyRole} {
		for name, inject := range dispatcherFaults {
			b.Run(roles+"/"+name, func(b *testing.B) {
				var worst time.Duration
				for b.Loop() {
					r := newRig(b, "", "")
					active, _, link := r.startPair(roles)
					caller := r.serve("ingress,worker").Caller()
					wantSuccess(b, caller, submit(b, caller, "before", 1))
					struck := time.Now()
					inject(active, link)
					wantSuccess(b, caller, submit(b, caller, "after", 1))
					worst = max(worst, r.arrivals("after")[0].Sub(struck))
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(worst.Seconds(), "worst-s")
			})
		}
	}
}
