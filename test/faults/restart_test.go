package faults

import (
	"fmt"
	"testing"

	"github.com/sluice/sluice/test/proc"
)

func TestSingleProcessKilledAndRestarted(t *testing.T) {
	t.Parallel()
	for name, more := range map[string]string{"with a budget": budget(100), "without": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "concurrency: 2", more)
			sluice := r.serve(everyRole)
			caller := sluice.Caller()
			finished := submit(t, caller, "finished", 20)
			wantSuccess(t, caller, finished)
			running := submit(t, caller, "held", 2)
			r.awaitCalls("held", 2)
			queued := submit(t, caller, "queued", 20)
			for i := range 3 {
				callLater(t, caller, fmt.Sprint("waiting ", i))
			}
			awaitStored(t, sluice.NATSURL, 45)

			sluice.Restart()
			r.release()

			wantSuccess(t, caller, finished, running, queued)
			wantAnswer(t, <-callLater(t, caller, "last")) // behind all the others, since it is the same user's
			r.wantCalls("finished", 20)
			r.wantCalls("held", 4)
			r.wantCalls("queued", 20)
			r.wantCalls("waiting", 0)
			want := 43.0
			if more != "" {
				want += 2 // the calls that the crash cut, which can have written all ten tokens
			}
			awaitSpent(t, sluice, want)
			sluice.Restart()
			if got := spent(t, sluice); got != want {
				t.Errorf("$%v spent, want $%v", got, want)
			}
		})
	}
}

func awaitStored(t *testing.T, natsURL string, jobs uint64) {
	t.Helper()
	js := proc.JetStream(t, natsURL)
	defer js.Conn().Close()
	proc.Await(t, fmt.Sprint(jobs, " stored jobs"), func() bool {
		stream, err := js.Stream(t.Context(), "SLUICE_JOBS")
		return err == nil && stream.CachedInfo().State.Msgs == jobs
	})
}

func TestDeadIngressesJobsAreCancelled(t *testing.T) {
	t.Parallel()
	r := newRig(t, "concurrency: 1", "")
	back := r.serve(everyRole)
	r.nats = back.NATSURL
	doomed := r.serve("ingress")
	callLater(t, doomed.Caller(), "held")
	r.awaitCalls("held", 1)
	callLater(t, doomed.Caller(), "waiting")
	awaitStored(t, r.nats, 2)
	async := submit(t, doomed.Caller(), "async", 1)

	doomed.Kill()

	wantSuccess(t, back.Caller(), async) // so the held call was hung up on, or it would still have the one slot
	r.wantCalls("held", 1)
	r.wantCalls("waiting", 0)
}
