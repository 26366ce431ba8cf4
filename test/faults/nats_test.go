package faults

import (
	"errors"
	"net/http"
	"os"
	"testing"

	"github.com/sluice/sluice/test/proc"
)

// Anonymous callers get six calls, and then next to none.
const sixCalls = "tiers: {open: {burst: 6, rate: 0.0001}}\n"

func TestNATSGoneGives503AndResumes(t *testing.T) {
	t.Parallel()
	for name, inject := range map[string]func(*proc.NATS) (undo func()){
		"killed": func(server *proc.NATS) func() { server.Kill(); return server.Restart },
		"frozen": func(server *proc.NATS) func() { server.Freeze(); return server.Thaw },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "concurrency: 2", sixCalls+budget(100))
			server := r.startNATS()
			sluice := r.serve(everyRole)
			caller := sluice.Caller()
			running := submit(t, caller, "held", 2)
			r.awaitCalls("held", 2)
			queued := submit(t, caller, "queued", 3)

			undo := inject(server)
			sluice.AwaitLog("lost NATS")
			r.release() // the worker keeps these answers until it can store them
			wantUnavailable(t, <-callLater(t, caller, "refused"))
			wantUnavailable(t, caller.Async().Post(t.Context(), proc.Chat("m", "refused")))
			wantUnavailable(t, caller.Get(t.Context(), "/v1/jobs/"+queued[0]))
			if ready := (proc.Caller{URL: sluice.AdminURL, Header: http.Header{}}).Get(t.Context(), "/readyz"); ready.Status != http.StatusServiceUnavailable {
				t.Errorf("/readyz is %v, want 503", ready)
			}
			r.wantCalls("queued", 0)
			undo()

			wantSuccess(t, caller, running, queued)
			wantAnswer(t, <-callLater(t, caller, "sixth"))
			if reply := <-callLater(t, caller, "seventh"); reply.Status != http.StatusTooManyRequests {
				t.Errorf("got %v, want 429: the outage must not refill a bucket", reply)
			}
			r.wantCalls("", 6)
			awaitSpent(t, sluice, 6)
		})
	}
}

// A power cut is a crash that also takes the last writes. Here the store goes back to an earlier copy.
func TestDispatcherOutlivesAPowerCutAtNATS(t *testing.T) {
	t.Parallel()
	r, disk, synced := newRig(t, "", budget(100)), t.TempDir(), t.TempDir()
	server := proc.StartNATSOn(t, disk)
	r.nats = server.URL
	dispatcher, caller := r.serve("dispatcher"), r.serve("ingress,worker").Caller()
	resultsLost := submit(t, caller, "held", 3)
	r.awaitCalls("held", 3)
	server.Freeze()
	must(t, os.CopyFS(synced, os.DirFS(disk)))
	server.Thaw()
	r.release()
	wantSuccess(t, caller, resultsLost)

	dispatcher.Freeze() // so that the stream grows past its old end before the dispatcher looks
	server.Kill()
	must(t, errors.Join(os.RemoveAll(disk), os.CopyFS(disk, os.DirFS(synced))))
	server.Restart()
	proc.Await(t, "ingress to reconnect", func() bool { return caller.Get(t.Context(), "/v1/jobs").Status == http.StatusOK })
	later := submit(t, caller, "later", 10)
	dispatcher.Thaw()

	wantSuccess(t, caller, resultsLost, later)
	r.wantCalls("held", 6)
	r.wantCalls("later", 10)
}

func TestClusterLosesTheJobStreamsLeader(t *testing.T) {
	t.Parallel()
	r := newRig(t, "concurrency: 4", budget(100))
	cluster := proc.StartCluster(t)
	r.nats, r.copies = cluster.URL(), 3
	sluice := r.serve(everyRole)
	caller := sluice.Caller()
	running, waiting := submit(t, caller, "held", 3), callLater(t, caller, "held for a caller")
	r.awaitCalls("held", 4)
	queued := submit(t, caller, "queued", 20)

	cluster.Leader(t, "SLUICE_JOBS").Kill()
	r.release()

	// A call during the election waits for it, or gets a 503 if it takes too long.
	during := caller.With("Idempotency-Key", "during")
	proc.Await(t, "an answer", func() bool {
		reply := <-callLater(t, during, "during")
		if reply.Status != http.StatusOK {
			wantUnavailable(t, reply)
		}
		return reply.Status == http.StatusOK
	})
	wantAnswer(t, <-waiting)
	wantSuccess(t, caller, running, queued)
	r.wantCalls("", 25)
}

func TestClusterWithoutAQuorumGives503AndResumes(t *testing.T) {
	t.Parallel()
	r := newRig(t, "concurrency: 2", budget(100))
	cluster := proc.StartCluster(t)
	r.nats, r.copies = cluster.URL(), 3
	caller := r.serve(everyRole).Caller()
	running := submit(t, caller, "held", 2)
	r.awaitCalls("held", 2)
	queued := submit(t, caller, "queued", 3)

	cluster[0].Kill()
	cluster[1].Kill()
	r.release()
	wantUnavailable(t, <-callLater(t, caller.With("X-User-Id", "other"), "refused"))
	r.wantCalls("queued", 0)
	cluster[0].Restart()

	wantSuccess(t, caller, running, queued)
	r.wantCalls("", 5)
}
