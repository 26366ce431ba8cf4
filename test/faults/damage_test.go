package faults

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/test/proc"
)

// blocks returns the files in which a stream's messages are.
func blocks(t *testing.T, dataDir, stream string) []string {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(dataDir, "jetstream", "*", "streams", stream, "msgs", "*.blk"))
	if len(files) == 0 {
		t.Fatal("no files of", stream)
	}
	return files
}

func zeroPage(t *testing.T, files []string) {
	data, err := os.ReadFile(files[0])
	must(t, err)
	clear(data[len(data)*3/4:][:4096])
	must(t, os.WriteFile(files[0], data, 0o600))
}

func cutInHalf(t *testing.T, files []string) {
	info, err := os.Stat(files[0])
	must(t, err)
	must(t, os.Truncate(files[0], info.Size()/2))
}

// spoil changes one byte of a message, and leaves its framing whole.
func spoil(text string) func(*testing.T, []string) {
	return func(t *testing.T, files []string) {
		data, err := os.ReadFile(files[0])
		must(t, err)
		data[len(data)/2+bytes.Index(data[len(data)/2:], []byte(text))]++
		must(t, os.WriteFile(files[0], data, 0o600))
	}
}

func removeFirst(t *testing.T, files []string) { must(t, os.Remove(files[0])) }

// awaitInventory waits until the jobs have been audited on this run of the server, and all that is stored has been noted.
func awaitInventory(t *testing.T, natsURL string) (record gjson.Result) {
	t.Helper()
	js := proc.JetStream(t, natsURL)
	defer js.Conn().Close()
	lastSeq := func(name string) uint64 {
		stream, err := js.Stream(t.Context(), name)
		must(t, err)
		return stream.CachedInfo().State.LastSeq
	}
	jobs, err := js.Stream(t.Context(), "SLUICE_JOBS")
	must(t, err)
	inventory, err := js.Stream(t.Context(), "SLUICE_INVENTORY")
	must(t, err)
	proc.Await(t, "the inventory", func() bool {
		msg, err := inventory.GetLastMsgForSubject(t.Context(), "_SLUICE.inventory")
		must(t, err)
		record = gjson.ParseBytes(msg.Data)
		current := record.Get("audited").Str == js.Conn().ConnectedServerId()
		if job, err := jobs.GetLastMsgForSubject(t.Context(), "_SLUICE.job.>"); err == nil {
			current = current && record.Get("jobs.seq").Uint() >= job.Sequence
		}
		for name, mark := range record.Get("streams").Map() {
			current = current && mark.Get("last_seq").Uint() == lastSeq(name)
		}
		return current
	})
	return record
}

func wantNoLoss(t *testing.T, sluice *proc.Sluice) {
	t.Helper()
	if losses := awaitInventory(t, sluice.NATSURL).Get("losses"); losses.Exists() {
		t.Errorf("a false alarm: %s", losses)
	}
}

func awaitText(t *testing.T, sluice *proc.Sluice, path, text string) {
	t.Helper()
	proc.Await(t, path+" to say "+text, func() bool { return strings.Contains(string(sluice.Operator().Get(t.Context(), path).Body), text) })
}

func TestDamageIsReported(t *testing.T) {
	t.Parallel()
	const queued = 200
	queue := func(message string, n int) func(*testing.T, *proc.Sluice) {
		return func(t *testing.T, s *proc.Sluice) {
			_, err := adminOf(t, s).Pause(t.Context(), admin.Pause{Selector: work.Selector{Model: "m"}})
			must(t, err)
			submit(t, s.Caller(), message, n)
		}
	}
	finish := func(t *testing.T, s *proc.Sluice) { wantSuccess(t, s.Caller(), submit(t, s.Caller(), "done", 40)) }
	createKey := func(t *testing.T, s *proc.Sluice) {
		wantStatus(t, s.Operator().Do(t.Context(), http.MethodPost, "/admin/v1/keys", `{"name": "shop"}`), http.StatusCreated)
	}
	issueIDs := func(t *testing.T, s *proc.Sluice) {
		js := proc.JetStream(t, s.NATSURL)
		defer js.Conn().Close()
		for id := range 20 {
			_, err := js.Publish(t.Context(), fmt.Sprint("_SLUICE.issued.", id, ".key"), []byte(`{"provider": "sim", "model": "m"}`))
			must(t, err)
		}
	}
	kill, term := (*proc.Process).Kill, (*proc.Process).Term
	for name, c := range map[string]struct {
		fill   func(*testing.T, *proc.Sluice)
		stop   func(*proc.Process)
		stream string
		damage func(*testing.T, []string)
		want   string
	}{
		"jobs after a crash":  {queue("small", queued), kill, "SLUICE_JOBS", zeroPage, fmt.Sprint(" of the ", queued, " unfinished jobs")},
		"jobs after a stop":   {queue("small", queued), term, "SLUICE_JOBS", zeroPage, fmt.Sprint(" of the ", queued, " unfinished jobs")},
		"results":             {finish, term, "SLUICE_JOBS", cutInHalf, "The results of "},
		"bodies":              {queue(strings.Repeat("large ", 8000), 5), kill, "SLUICE_BLOBS", removeFirst, "requests or answers of 1 job are gone"},
		"spend after a crash": {finish, kill, "SLUICE_SPEND", cutInHalf, "$40.00 had been spent"},
		"spend after a stop":  {finish, term, "SLUICE_SPEND", cutInHalf, "$40.00 had been spent"},
		"a byte of a job":     {queue("small", 20), term, "SLUICE_JOBS", spoil("small"), " of the 20 unfinished jobs"},
		"a byte of a body":    {queue(strings.Repeat("large ", 8000), 5), term, "SLUICE_BLOBS", spoil("large"), "could not be read back"},
		"a byte of spend":     {finish, term, "SLUICE_SPEND", spoil("anonymous"), "budgets allow that much more"},
		"ids":                 {issueIDs, term, "SLUICE_ISSUED", cutInHalf, "open to any key that knows"},
		"keys":                {createKey, term, "KV_SLUICE_CONTROL", cutInHalf, "Created keys and pauses are gone"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var alerts sync.Map
			webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body) // one that is cut short matches nothing
				alerts.Store(strings.Contains(gjson.GetBytes(body, "text").Str, c.want), nil)
			}))
			defer webhook.Close()
			sluice := newRig(t, "", fmt.Sprintf("alerts: {webhook: %q}\n%s", webhook.URL, budget(1000))).serve(everyRole)
			c.fill(t, sluice)
			if c.stream == "SLUICE_SPEND" {
				awaitSpent(t, sluice, 40)
				proc.Await(t, "the spend to be noted", func() bool { return awaitInventory(t, sluice.NATSURL).Get("spent").Float() >= 40e9 })
			}
			wantNoLoss(t, sluice)
			c.stop(sluice.Process)
			c.damage(t, blocks(t, sluice.Env["SLUICE_DATA_DIR"], c.stream))

			sluice.Restart()
			if c.stream == "SLUICE_BLOBS" { // so that the bodies are read
				awaitInventory(t, sluice.NATSURL)
				_, err := adminOf(t, sluice).Resume(t.Context(), work.Selector{Model: "m"})
				must(t, err)
				proc.Await(t, "the jobs to end", func() bool { return sluice.Caller().Get(t.Context(), "/v1/jobs").Field("data.#") == "5" })
			}
			if c.stream == "KV_SLUICE_CONTROL" {
				wantStatus(t, sluice.Caller().Get(t.Context(), "/v1/models"), http.StatusUnauthorized)
			}
			awaitText(t, sluice, "/admin/v1/status", c.want)
			awaitText(t, sluice, "/admin/v1/status", `"health":{"level":"critical","title":"The store has lost`)
			proc.Await(t, "the log to say so", func() bool { return strings.Contains(sluice.RunLog(), c.want) })
			proc.Await(t, "an alert", func() bool {
				_, told := alerts.Load(true)
				return told
			})
			t.Log(awaitInventory(t, sluice.NATSURL).Get("losses.#.text"))
			if metrics := sluice.Operator().Get(t.Context(), "/metrics"); strings.Contains(string(metrics.Body), "\nsluice_store_losses 0") {
				t.Error("the metric shows no loss")
			}

			wantStatus(t, sluice.Operator().Delete(t.Context(), "/admin/v1/losses"), http.StatusOK)
			awaitText(t, sluice, "/metrics", "\nsluice_store_losses 0")
			sluice.Term()
			sluice.Restart()
			wantNoLoss(t, sluice)
		})
	}
}

func TestAnAPIWhoseStoreIsGoneStaysClosedUntilItsNoteIsDeleted(t *testing.T) {
	t.Parallel()
	sluice := newRig(t, "", "").serve(everyRole)
	wantStatus(t, sluice.Operator().Do(t.Context(), http.MethodPost, "/admin/v1/keys", `{"name": "shop"}`), http.StatusCreated)
	restartWithout := func(folder string) {
		sluice.Term()
		must(t, os.RemoveAll(filepath.Join(sluice.Env["SLUICE_DATA_DIR"], folder)))
		sluice.Restart()
	}

	restartWithout("jetstream")
	wantStatus(t, sluice.Caller().Get(t.Context(), "/v1/models"), http.StatusUnauthorized)
	if !strings.Contains(sluice.RunLog(), "had-keys") {
		t.Error("the log does not name the note")
	}
	_, err := adminOf(t, sluice).Pause(t.Context(), admin.Pause{Selector: work.Selector{Model: "m"}}) // which writes the record of keys
	must(t, err)

	restartWithout("had-keys")
	wantStatus(t, sluice.Caller().Get(t.Context(), "/v1/models"), http.StatusOK)
}

func TestCrashesUnderLoadAreNoLoss(t *testing.T) {
	t.Parallel()
	r := newRig(t, "rpm: 3000", budget(100_000))
	sluice := r.serve(everyRole)
	caller := sluice.Caller()
	for round := range 3 {
		prefix := fmt.Sprint("round ", round)
		ids := submit(t, caller, prefix+strings.Repeat(" long", 2000), 60)
		wantSuccess(t, caller, ids[:5])
		caller.Delete(t.Context(), "/v1/jobs/"+ids[0]+"/result")
		caller.Delete(t.Context(), "/v1/jobs/"+ids[59])
		callLater(t, caller, "cut off")
		sluice.Restart()
	}
	wantSuccess(t, caller, submit(t, caller, "last", 1))
	wantNoLoss(t, sluice)
}
