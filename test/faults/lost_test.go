package faults

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/test/proc"
)

func TestAKillIsChargedForTheTimeThatCallsRanNotTheirHolds(t *testing.T) {
	t.Parallel()
	// Each call holds $10, and is taken to cost 5 cents for each second that it runs.
	const calls, dollarsASecond, downTime = 4, 0.05, 12 * time.Second
	for _, killed := range []string{everyRole, "worker"} {
		t.Run(killed, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "", "  long: {provider: sim, max_output: 10000, price: {input: 0, output: 1000}}\n"+budget(50))
			front := r.serve(map[string]string{everyRole: everyRole, "worker": "ingress,dispatcher"}[killed])
			doomed := front
			if killed == "worker" {
				r.nats = front.NATSURL
				doomed = r.serve("worker")
			}
			began := time.Now()
			var jobs []string
			for i := range calls {
				jobs = append(jobs, front.Caller().Submit(t, proc.Chat("long", fmt.Sprint("held ", i))))
			}
			r.awaitCalls("held", calls)
			running := time.Now()
			time.Sleep(5 * time.Second)
			doomed.Kill()
			least, most := time.Since(running)-time.Second, time.Since(began)+2500*time.Millisecond
			r.release()
			time.Sleep(downTime)
			doomed.Launch()
			doomed.AwaitReady()

			wantSuccess(t, front.Caller(), jobs)
			proc.Await(t, "the lost calls to be charged", func() bool { return front.Caller().Get(t.Context(), "/v1/quota").Field("budgets.0.held_usd") == "0" })
			lost := spent(t, front) - calls*0.01
			t.Logf("the lost calls were charged $%.2f", lost)
			if charged := lost / calls / dollarsASecond; charged < least.Seconds() || charged > most.Seconds() {
				t.Errorf("each lost call was charged for %.1f s, want %s to %s", charged, least, most)
			}
		})
	}
}
