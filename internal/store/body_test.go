package store

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/broker/brokertest"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/work"
)

var longPrompt = strings.Repeat("prompt ", 8000)

func openOn(t *testing.T, conn *broker.Conn) *Jobs {
	t.Helper()
	return must(Open(t.Context(), conn, metrics.New(), slog.New(slog.DiscardHandler)))
}

func putForCaller(t *testing.T, jobs *Jobs) *Record {
	t.Helper()
	job := &Record{Job: work.Job{ID: NewID(), Endpoint: api.Chat, Model: "m", Holder: "here", MaxWait: time.Hour}}
	must(jobs.Put(t.Context(), job, []byte(longPrompt)))
	return job
}

func awaitChunks(t *testing.T, jobs *Jobs, written, left uint64) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		state := must(jobs.state(t.Context(), blobStream))
		if state.LastSeq == written && state.Msgs == left {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%d chunks were written and %d are left, want %d and %d", state.LastSeq, state.Msgs, written, left)
		}
	}
}

func TestARecordIsReadWithoutItsBody(t *testing.T) {
	jobs := open(t)
	job := put(t, jobs, ann, longPrompt)
	received := func() (control, bulk uint64) {
		return jobs.conn.NATS.Stats().InBytes, jobs.conn.BulkJS.Conn().Stats().InBytes
	}
	controlBefore, bulkBefore := received()
	body := bodyOf(t, jobs, job.ID)
	control, bulk := received()
	if body != longPrompt || control-controlBefore > 2000 || bulk-bulkBefore > uint64(len(body))+1000 {
		t.Errorf("a body of %d bytes took %d on the main connection and %d on the other", len(body), control-controlBefore, bulk-bulkBefore)
	}
}

// This fails if nats-server changes how it chooses the size of its files: see smallFilesMaxMsgs.
func TestEachBodyHasAFileOfItsOwnAlsoInAnEarlierReleasesStream(t *testing.T) {
	t.Parallel()
	config := broker.ServerConfig{Listen: "127.0.0.1:0", DataDir: t.TempDir(), SyncEvery: time.Minute}
	server := must(broker.StartServer(config, slog.New(slog.DiscardHandler)))
	conn := brokertest.Connect(t, server)
	must(conn.OpenStream(t.Context(), streamConfig(blobStream, blobSubject), format))
	earlier := put(t, openOn(t, conn), ann, longPrompt)
	conn.Close()
	server.Stop()

	server = must(broker.StartServer(config, slog.New(slog.DiscardHandler)))
	t.Cleanup(server.Stop)
	jobs := openOn(t, brokertest.Connect(t, server))
	for range 9 {
		put(t, jobs, ann, longPrompt)
	}
	files := must(filepath.Glob(filepath.Join(config.DataDir, "jetstream", "*", "streams", blobStream, "msgs", "*.blk")))
	for _, file := range files {
		if size := must(os.Stat(file)).Size(); size > int64(len(longPrompt))+1000 {
			t.Errorf("%s has %d bytes", filepath.Base(file), size)
		}
	}
	if len(files) != 10 || bodyOf(t, jobs, earlier.ID) != longPrompt {
		t.Errorf("10 bodies are in %d files, or the first has changed", len(files))
	}
}

func TestAStartingServerRereadsNoBodiesForDuplicates(t *testing.T) {
	t.Parallel()
	server := must(broker.StartServer(broker.ServerConfig{Listen: "127.0.0.1:0", DataDir: t.TempDir(), SyncEvery: time.Minute}, slog.New(slog.DiscardHandler)))
	t.Cleanup(server.Stop)
	conn := brokertest.Connect(t, server)
	must(conn.JS.CreateStream(t.Context(), streamConfig(blobStream, blobSubject))) // as the first release made it
	openOn(t, conn)

	for _, name := range []string{blobStream, jobStream} {
		if window := must(conn.JS.Stream(t.Context(), name)).CachedInfo().Config.Duplicates; window != 100*time.Millisecond {
			t.Errorf("%s looks for duplicates within %v", name, window)
		}
	}
}

func TestHeldBodyIsNeverWrittenIfItsJobRunsAtOnce(t *testing.T) {
	jobs := open(t)
	jobs.HoldBodies(true)
	job := putForCaller(t, jobs)
	body, giveBack, ok := jobs.BorrowBody(must(jobs.Get(t.Context(), job.ID)))
	if !ok || string(body) != longPrompt {
		t.Fatal("the body is not held")
	}
	answer(t.Context(), jobs, job, "")
	giveBack()
	awaitChunks(t, jobs, 0, 0)
	put(t, jobs, ann, longPrompt) // an async job must survive a crash
	awaitChunks(t, jobs, 1, 1)
}

func TestHeldBodyIsWrittenWhenItWaitsOrAnotherWorkerComes(t *testing.T) {
	jobs := open(t)
	other := openOn(t, jobs.conn)
	jobs.HoldBodies(true)
	waiting, running := putForCaller(t, jobs), putForCaller(t, jobs)
	jobs.BorrowBody(running)
	if bodyOf(t, other, waiting.ID) != longPrompt {
		t.Error("the waiting job's body came back changed")
	}
	jobs.HoldBodies(false)
	if bodyOf(t, other, running.ID) != longPrompt {
		t.Error("the running job's body came back changed")
	}
	answer(t.Context(), other, waiting, "")
	answer(t.Context(), jobs, running, "")
	awaitChunks(t, jobs, 2, 0)
}

func TestHeldBodyOfAJobFinishedElsewhereLeavesNothing(t *testing.T) {
	jobs := open(t)
	jobs.HoldBodies(true)
	answer(t.Context(), openOn(t, jobs.conn), putForCaller(t, jobs), "")
	awaitChunks(t, jobs, 1, 0)
}

func TestBodiesBeyondTheBoundAreWrittenAtOnce(t *testing.T) {
	jobs := open(t)
	jobs.HoldBodies(true)
	jobs.held.left = int64(len(longPrompt)) * 3 / 2
	first := putForCaller(t, jobs)
	jobs.BorrowBody(first)
	second := putForCaller(t, jobs)
	if !first.Blob.Held || second.Blob.Held {
		t.Errorf("held: %t and %t, want only the first", first.Blob.Held, second.Blob.Held)
	}
	answer(t.Context(), jobs, second, "")
	if _, err := jobs.Body(t.Context(), second); !errors.Is(err, ErrNotFound) {
		t.Errorf("reading the finished job's request: %v", err)
	}
}
