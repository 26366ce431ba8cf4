package faults

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/simulator"
	"github.com/sluice/sluice/test/proc"
)

func TestKilledWorkersJobsGoToAnother(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", budget(100))
	front := r.serve("ingress,dispatcher")
	r.nats = front.NATSURL
	doomed := r.serve("worker")
	jobs, waiting := submit(t, front.Caller(), "held", 3), callLater(t, front.Caller(), "held for a caller")
	r.awaitCalls("held", 4)

	r.serve("worker")
	doomed.Kill()
	r.release()

	wantSuccess(t, front.Caller(), jobs)
	wantAnswer(t, <-waiting)
	r.wantCalls("held", 8)
	awaitSpent(t, front, 8) // the dead worker's calls ran long enough to have written all ten tokens
}

func TestFrozenWorkersLateResultOverwritesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "")
	front := r.serve("ingress,dispatcher")
	r.nats = front.NATSURL
	sleeper, caller := r.serve("worker"), front.Caller()
	id := submit(t, caller, "held", 1)[0]
	r.awaitCalls("held", 1)

	r.serve("worker")
	sleeper.Freeze()
	r.awaitCalls("held", 2)
	r.release() // both calls are answered, each under an id of its own
	recorded := caller.Result(t, id)
	sleeper.Thaw()
	sleeper.Term() // draining makes it try to store its late answer

	if now := caller.Result(t, id); recorded.Status != client.Succeeded || !bytes.Equal(now.Result.Body, recorded.Result.Body) {
		t.Errorf("the result was %s and is now %s", recorded.Result.Body, now.Result.Body)
	}
	if list := caller.Get(t.Context(), "/v1/jobs"); list.Field("data.#") != "1" {
		t.Errorf("the list of finished jobs is %v, want one job", list)
	}
}

func TestStreamThatLosesItsWorkerEndsInAnError(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(worker, dispatcher *proc.Sluice){
		"killed":                   func(worker, _ *proc.Sluice) { worker.Kill() },
		"frozen":                   func(worker, _ *proc.Sluice) { worker.Freeze() },
		"killed with a dispatcher": func(worker, dispatcher *proc.Sluice) { worker.Kill(); dispatcher.Restart() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "", "")
			r.SetFaults(simulator.Fault{Kind: simulator.Stall, After: 4, Times: 1})
			front := r.serve("ingress")
			r.nats = front.NATSURL
			dispatcher, worker := r.serve("dispatcher"), r.serve("worker")
			response, err := front.Caller().Open(t.Context(), http.MethodPost, proc.ChatPath,
				`{"model":"m","stream":true,"messages":[{"role":"user","content":"stream"}]}`)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			stream := bufio.NewReader(response.Body)
			for line := ""; !strings.Contains(line, "word4"); {
				line, err = stream.ReadString('\n')
				if err != nil {
					t.Fatal(err)
				}
			}

			r.serve("worker")
			fault(worker, dispatcher)

			data, _ := io.ReadAll(stream) // what came is judged below
			if rest := string(data); !strings.Contains(rest, `"worker_lost"`) || strings.Contains(rest, `"content"`) || strings.Contains(rest, "[DONE]") {
				t.Errorf("the stream went on with %q, want only a worker_lost error", rest)
			}
		})
	}
}

func TestJobThatKeepsKillingWorkersFails(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "")
	front := r.serve("ingress,dispatcher")
	r.nats = front.NATSURL
	worker, caller := r.serve("worker"), front.Caller()
	id := submit(t, caller, "held", 1)[0]
	for deaths := range 3 {
		r.awaitCalls("held", deaths+1)
		worker.Restart()
	}

	if job := caller.Result(t, id); job.Status != client.Failed || !bytes.Contains(job.Result.Body, []byte("3 workers died")) {
		t.Errorf("the job is %s with %s, want it failed for killing workers", job.Status, job.Result.Body)
	}
	wantSuccess(t, caller, submit(t, caller, "next", 1))
	r.wantCalls("held", 3)
}
