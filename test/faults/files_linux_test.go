package faults

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/test/proc"
)

// serveWithFiles starts a whole Sluice that may open so many files.
func (r *rig) serveWithFiles(limit int) *proc.Sluice {
	script := filepath.Join(r.t.TempDir(), "limited")
	if err := os.WriteFile(script, fmt.Appendf(nil, "ulimit -n %d && exec %q serve\n", limit, proc.Binary(r.t)), 0o600); err != nil {
		r.t.Fatal(err)
	}
	sluice := r.serve(everyRole)
	sluice.Term()
	sluice.Binary, sluice.Args = "/bin/sh", []string{script}
	sluice.Restart()
	return sluice
}

// lowerLimit changes a limit of a running process, until the function that it returns is called.
func lowerLimit(t *testing.T, pid, resource int, to uint64) (restore func()) {
	t.Helper()
	var old unix.Rlimit
	must(t, unix.Prlimit(pid, resource, nil, &old))
	must(t, unix.Prlimit(pid, resource, &unix.Rlimit{Cur: to, Max: old.Max}, nil))
	return func() { must(t, unix.Prlimit(pid, resource, &old, nil)) }
}

// keptAlive is a client with a connection of its own, which it keeps.
func keptAlive(t *testing.T) *http.Client {
	client := &http.Client{Timeout: proc.WaitTimeout, Transport: &http.Transport{}}
	t.Cleanup(client.CloseIdleConnections)
	return client
}

func statusOf(response *http.Response, err error) string {
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // only for a failure's message
	return fmt.Sprintf("%d %.200s", response.StatusCode, body)
}

func awaitProbe(t *testing.T, client *http.Client, sluice *proc.Sluice, path, status string) {
	t.Helper()
	proc.Await(t, path+" to give "+status, func() bool { return strings.HasPrefix(statusOf(client.Get(sluice.AdminURL+path)), status) })
}

func TestMoreCallersThanFilesWaitTheirTurn(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "")
	sluice := r.serveWithFiles(128)
	awaitAnswer(t, sluice.Caller(), "first")
	for range 150 { // those beyond the server's share are refused
		if nc, err := nats.Connect(sluice.NATSURL, nats.NoReconnect()); err == nil {
			t.Cleanup(nc.Close)
		}
	}

	var callers sync.WaitGroup
	for i := range 200 {
		callers.Go(func() {
			body := strings.NewReader(proc.Chat("m", fmt.Sprint("held ", i, strings.Repeat(" long", 4000))))
			if got := statusOf(keptAlive(t).Post(sluice.APIURL+proc.ChatPath, "application/json", body)); !strings.HasPrefix(got, "200") {
				t.Errorf("caller %d got %s", i, got)
			}
		})
	}
	r.awaitCalls("held", 10)
	awaitProbe(t, keptAlive(t), sluice, "/readyz", "200")
	r.release()
	callers.Wait()
	r.wantCalls("held", 200)
	if strings.Contains(sluice.RunLog(), "too many open files") {
		t.Error("the process ran out of files")
	}
}

func TestIdleConnectionsGiveWay(t *testing.T) {
	t.Parallel()
	sluice := newRig(t, "", "").serveWithFiles(128)
	for range 100 {
		for _, url := range []string{sluice.APIURL + "/v1/models", sluice.AdminURL + "/healthz"} {
			if got := statusOf(keptAlive(t).Get(url)); !strings.HasPrefix(got, "200") {
				t.Fatalf("%s gave %s", url, got)
			}
		}
	}
	for range 12 { // these say nothing, and take the last places
		for _, url := range []string{sluice.APIURL, sluice.AdminURL} {
			silent, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
			must(t, err)
			t.Cleanup(func() { _ = silent.Close() })
		}
	}
	wantAnswer(t, <-callLater(t, sluice.Caller(), "newcomer"))
	awaitProbe(t, keptAlive(t), sluice, "/readyz", "200")
}

func TestStoreRecoversFromAnyFailedWrite(t *testing.T) {
	t.Parallel()
	for name, resource := range map[string]int{"no open files": unix.RLIMIT_NOFILE, "file too large": unix.RLIMIT_FSIZE} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "concurrency: 1", "")
			sluice := r.serve(everyRole)
			accepted := submit(t, sluice.Caller(), "held", 5)
			r.awaitCalls("held", 1)
			caller, operator := keptAlive(t), keptAlive(t) // connected while that is possible
			awaitProbe(t, operator, sluice, "/healthz", "200")
			statusOf(caller.Get(sluice.APIURL + "/v1/models"))

			restore := lowerLimit(t, sluice.PID(), resource, 3)
			large := strings.NewReader(proc.Chat("m", strings.Repeat("needs a file of its own ", 400_000)))
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, sluice.APIURL+proc.ChatPath, large)
			must(t, err)
			request.Header.Set("Prefer", "respond-async")
			go func() { statusOf(caller.Do(request)) }()
			awaitProbe(t, operator, sluice, "/healthz", "503")
			awaitProbe(t, operator, sluice, "/readyz", "503")

			restore()
			r.release()
			awaitProbe(t, operator, sluice, "/readyz", "200")
			awaitProbe(t, operator, sluice, "/healthz", "200")
			wantSuccess(t, sluice.Caller(), accepted)
			awaitAnswer(t, sluice.Caller(), "after")
			wantNoLoss(t, sluice)
		})
	}
}

func TestOutsideServerThatCannotWriteFailsReadiness(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "")
	server := r.startNATS()
	sluice, operator := r.serve("ingress"), keptAlive(t)
	submit(t, sluice.Caller(), "before", 1)
	lowerLimit(t, server.PID(), unix.RLIMIT_FSIZE, 3)
	wantUnavailable(t, sluice.Caller().Async().Post(t.Context(), proc.Chat("m", "refused")))
	awaitProbe(t, operator, sluice, "/readyz", "503")
	server.Restart()
	awaitProbe(t, operator, sluice, "/readyz", "200")
}
