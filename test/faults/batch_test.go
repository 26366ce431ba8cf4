package faults

import (
	"fmt"
	"testing"

	"github.com/sluice/sluice/test/proc"
)

func TestABatchOutlivesAKilledAndAFrozenIngress(t *testing.T) {
	t.Parallel()
	// So few may be queued that each ingress has to send some of the lines.
	r := newRig(t, "rpm: 6000", "tiers: {ample: {burst: 1000, rate: 1000}}\nkeys: [{name: night, key: night-secret, tier: ample, max_queued: 30}]")
	r.startNATS()
	r.serve("dispatcher,worker")
	night := func(ingress *proc.Sluice) proc.Caller {
		return ingress.Caller().With("Authorization", "Bearer night-secret")
	}
	var messages []string
	for i := range 250 {
		messages = append(messages, fmt.Sprint("line ", i))
	}

	killed := r.serve("ingress")
	id := night(killed).StartBatch(t, proc.BatchFile("m", messages))
	r.awaitCalls("line", 40)
	killed.Kill()
	frozen := r.serve("ingress")
	r.awaitCalls("line", len(r.arrivals("line"))+40)
	frozen.Freeze()
	last := r.serve("ingress")
	r.awaitCalls("line", min(len(messages), len(r.arrivals("line"))+40))
	frozen.Thaw() // it still takes the batch for its own

	night(last).WantAnswered(t, id, messages)
	r.wantCalls("line", len(messages))
}
