package backup

import (
	"archive/zip"
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/broker/brokertest"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func openJobs(t *testing.T, conn *broker.Conn) *store.Jobs {
	log := slog.New(slog.DiscardHandler)
	writer := must(spend.Open(t.Context(), conn, log))
	t.Cleanup(func() { _ = writer.Close(context.Background()) })
	return must(store.Open(t.Context(), conn, metrics.New(), log))
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func text(id, kind string) []byte { return []byte(strings.Repeat(id+kind, 600<<10/len(id+kind))) }

func TestJobsThatFinishDuringABackupAreInItOnceAndWhole(t *testing.T) {
	ctx, server := t.Context(), brokertest.Start(t)
	jobs := openJobs(t, brokertest.Connect(t, server))
	put := func() *store.Record {
		record := &store.Record{Job: work.Job{ID: "job_" + rand.Text(), Async: true, MaxWait: time.Hour}}
		// Padding that does not compress makes the job stream, too, take several writes of the file.
		padding := make([]byte, 24<<10)
		rand.Read(padding)
		record.Forward = []store.Header{{Name: "Padding", Value: hex.EncodeToString(padding)}}
		must(jobs.Put(ctx, record, text(record.ID, "request")))
		return record
	}
	var accepted []*store.Record
	for range 60 {
		accepted = append(accepted, put())
	}

	// Each write of the file has a job finish, from either end of the queue, and another come in.
	queued := accepted
	churn := func() {
		if len(queued) < 10 {
			return
		}
		for _, record := range []*store.Record{queued[0], queued[len(queued)-1]} {
			must(jobs.Finish(ctx, record, store.Result{JobStatus: work.Succeeded, HasAnswer: true}, text(record.ID, "answer"), time.Hour))
		}
		queued = queued[1 : len(queued)-1]
		put()
	}
	path := filepath.Join(t.TempDir(), "backup")
	must(Save(path, func(out io.Writer) error {
		return Write(ctx, brokertest.Connect(t, server), writerFunc(func(data []byte) (int, error) {
			churn()
			return out.Write(data)
		}))
	}))

	source := must(os.Open(path))
	defer source.Close()
	conn := brokertest.Connect(t, brokertest.Start(t))
	if err := must(Open(source)).Restore(ctx, conn, false); err != nil {
		t.Fatal(err)
	}
	restored, finished := openJobs(t, conn), 0
	for _, job := range accepted {
		record, kind := must(restored.Get(ctx, job.ID)), "request"
		if record.Result != nil {
			kind, finished = "answer", finished+1
		}
		if body, err := restored.Body(ctx, record); string(body) != string(text(job.ID, kind)) {
			t.Errorf("%s has %d bytes of its %s: %v", job.ID, len(body), kind, err)
		}
	}
	if finished == 0 || finished == len(accepted) {
		t.Errorf("%d jobs are finished, so the test proves little", finished)
	}
	info := must(must(conn.JS.Stream(ctx, jobStream)).Info(ctx, jetstream.WithSubjectFilter(">")))
	if int(info.State.Msgs) != len(accepted) || len(info.State.Subjects) != len(accepted) {
		t.Errorf("%d records of %d jobs, want %d", info.State.Msgs, len(info.State.Subjects), len(accepted))
	}
}

func TestKeysThatChangeAsTheirTurnComesAreInTheBackup(t *testing.T) {
	const bucket = "SLUICE_CONTROL"
	ctx, conn := t.Context(), brokertest.Connect(t, brokertest.Start(t))
	kv := must(conn.JS.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: bucket}))
	end := must(kv.PutString(ctx, "state", "before"))
	keys := &stream{Config: must(streamInfo(ctx, conn, "KV_"+bucket)).Config, BeganAt: end}
	must(kv.PutString(ctx, "state", "after")) // which removes the only message up to the end

	path := filepath.Join(t.TempDir(), "backup")
	must(Save(path, func(out io.Writer) error {
		must(fmt.Fprintf(out, firstLine, fileFormat))
		w := &writer{conn: conn, manifest: manifest{Streams: []*stream{keys}}, archive: zip.NewWriter(out)}
		if err := w.copySegment(ctx, keys, end, keepAll); err != nil {
			return err
		}
		return w.finish()
	}))

	source := must(os.Open(path))
	defer source.Close()
	target := brokertest.Connect(t, brokertest.Start(t))
	if err := must(Open(source)).Restore(ctx, target, false); err != nil {
		t.Fatal(err)
	}
	entry, err := must(target.JS.KeyValue(ctx, bucket)).Get(ctx, "state")
	if err != nil || string(entry.Value()) != "after" {
		t.Fatalf("the restored record is %v, %v", entry, err)
	}
}
