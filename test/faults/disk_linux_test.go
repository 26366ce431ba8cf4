package faults

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/test/proc"
)

// smallDisk mounts 32 MB of memory, of which Sluice keeps 8 MB for results.
func smallDisk(t *testing.T) string {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=32m"); err != nil {
		t.Skip("cannot mount a small disk:", err)
	}
	t.Cleanup(func() {
		if err := syscall.Unmount(dir, syscall.MNT_DETACH); err != nil {
			t.Error(err)
		}
	})
	return dir
}

// fill takes all of a disk but so many bytes.
func fill(t *testing.T, dir string, leave int64) (free func()) {
	t.Helper()
	file := filepath.Join(dir, "filler")
	if err := os.WriteFile(file, make([]byte, 32<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	if info, err := os.Stat(file); err != nil || os.Truncate(file, info.Size()-leave) != nil {
		t.Fatalf("cannot shorten %s", file)
	}
	return func() {
		if err := os.Remove(file); err != nil {
			t.Fatal(err)
		}
	}
}

func (r *rig) serveOn(disk string) *proc.Sluice {
	env := r.env(everyRole)
	env["SLUICE_DATA_DIR"] = disk
	return proc.Serve(r.t, env)
}

func awaitAnswer(t *testing.T, caller proc.Caller, message string) {
	t.Helper()
	proc.Await(t, "an answer", func() bool { return (<-callLater(t, caller, message)).Status == http.StatusOK })
}

func TestFullDiskGives503AndResumes(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	r := newRig(t, "concurrency: 2", "tiers: {open: {burst: 30, rate: 0.0001}}\n"+budget(100))
	sluice := r.serveOn(disk)
	caller := sluice.Caller()
	finished := submit(t, caller, "finished", 8)
	wantSuccess(t, caller, finished)
	running := submit(t, caller, "held", 2)
	r.awaitCalls("held", 2)
	queued := submit(t, caller, "queued", 20)

	free := fill(t, disk, 0)
	r.release()
	sluice.AwaitLog("the disk is full")
	other := caller.With("X-User-Id", "other")
	wantUnavailable(t, <-callLater(t, other, "refused"))
	wantUnavailable(t, other.Async().Post(t.Context(), proc.Chat("m", "refused")))
	free()

	wantSuccess(t, caller, finished, running, queued)
	awaitAnswer(t, other, "after")
	r.wantNoRepeats()
	r.wantCalls("refused", 0)
	awaitSpent(t, sluice, 31)
	sluice.Restart() // so that what follows is read from the disk, not from memory
	wantSuccess(t, caller, finished, running, queued)
	if reply := <-callLater(t, caller, "one too many"); reply.Status != http.StatusTooManyRequests {
		t.Errorf("got %v, want 429: the outage must not refill a bucket", reply)
	}
}

func TestNearlyFullDiskRefusesJobsAndStoresResults(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	r := newRig(t, "concurrency: 1", "")
	sluice := r.serveOn(disk)
	r.nats = sluice.NATSURL
	caller := r.serve("ingress").Caller() // which has to hear of the disk from the other process
	accepted := submit(t, caller, "held", 5)

	free := fill(t, disk, 4<<20)
	proc.Await(t, "a refusal", func() bool {
		reply := caller.Async().Post(t.Context(), proc.Chat("m", fmt.Sprint("more ", len(accepted))))
		if reply.Status == http.StatusAccepted {
			accepted = append(accepted, reply.Field("id"))
			return false
		}
		wantUnavailable(t, reply)
		if !strings.Contains(reply.Field("error.message"), "disk") {
			t.Errorf("%v does not name the disk", reply)
		}
		return true
	})
	r.release()
	wantSuccess(t, caller, accepted)

	free()
	awaitAnswer(t, caller, "after")
}

func TestOutsideServerResumesWhenRestartedAfterAFullDisk(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	r, server := newRig(t, "concurrency: 2", ""), proc.StartNATSOn(t, disk)
	r.nats = server.URL
	caller := r.serve(everyRole).Caller()
	accepted := submit(t, caller, "held", 5)
	r.awaitCalls("held", 2)

	free := fill(t, disk, 0)
	// An idempotent job's body is written at once, where a plain call's may stay in memory.
	idempotent := proc.Caller{URL: caller.URL, Header: http.Header{"Idempotency-Key": {"too long"}}}
	wantUnavailable(t, <-callLater(t, idempotent, strings.Repeat("too long for a disk block that is begun ", 2000)))
	r.release()
	free()
	server.Restart()

	wantSuccess(t, caller, accepted)
	awaitAnswer(t, caller, "after")
	r.wantCalls("held", 5)
}

func TestServeRefusesToStartOnAFullDisk(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	r := newRig(t, "", "")
	sluice := r.serveOn(disk)
	jobs := submit(t, sluice.Caller(), "held", 3)
	sluice.Kill()

	free := fill(t, disk, 0)
	sluice.Launch()
	if code := sluice.Wait(); code != 1 || !strings.Contains(sluice.RunLog(), "SLUICE_DATA_DIR: the disk is full") {
		t.Errorf("exit code %d, with %s", code, sluice.RunLog())
	}

	free()
	r.release()
	sluice.Restart()
	wantSuccess(t, sluice.Caller(), jobs)
}
