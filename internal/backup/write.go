package backup

import (
	"archive/zip"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/s2"

	"github.com/sluice/sluice/internal/broker"
)

// The streams whose place in the order matters. Any others are found by their prefix.
const (
	jobStream        = "SLUICE_JOBS"
	batchStream      = "SLUICE_BATCHES"
	spendStream      = "SLUICE_SPEND"
	checkpointStream = "OBJ_SLUICE_SPEND_CHECKPOINTS"
)

// inventoryStream is left out. It says how far the others had come, and beside copies of them would show a loss.
const inventoryStream = "SLUICE_INVENTORY"

// Write copies the store, which may be in use. The copy has every job that was accepted before the call, queued
// with its request or finished with its answer, and at least the spend of all those that it shows finished.
//
// The server's own snapshots would not do. Each stops at the end that its stream had when it began,
// so a job that finishes meanwhile is in it neither queued nor finished.
func Write(ctx context.Context, conn *broker.Conn, out io.Writer) error {
	before, err := readMarker(ctx, conn)
	if err != nil {
		return err
	}
	if before.stage == writing {
		return errors.New("the store holds part of a restore, and is no use as a backup")
	}
	w := &writer{conn: conn, manifest: manifest{Taken: conn.Clock.Now()}, archive: zip.NewWriter(out)}
	if err := w.findStreams(ctx); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(out, firstLine, fileFormat); err != nil {
		return err
	}
	// A request is stored before its job and deleted after it. An answer, like its cost, is stored before its result.
	for _, step := range []func(context.Context) error{w.copyBodies, w.copyJobs, w.copyBodies, w.copySpendAndBuckets} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	after, err := readMarker(ctx, conn)
	if err != nil {
		return err
	}
	if after != before {
		return errors.New("a restore began during the backup")
	}
	return w.finish()
}

type writer struct {
	conn     *broker.Conn
	manifest manifest
	archive  *zip.Writer
}

// findStreams lists the streams before the buckets, and each by name. That puts batches before their files' contents, spend before
// its checkpoints, those before the archive of usage, and all before the lease whose epochs they name.
func (w *writer) findStreams(ctx context.Context) error {
	names, err := listStreams(ctx, w.conn)
	if err != nil {
		return err
	}
	if !slices.Contains(names, jobStream) {
		return errors.New("there is no store in this NATS account: use the settings that `sluice serve` has")
	}
	for _, prefix := range []string{"SLUICE_", "OBJ_", "KV_"} {
		for _, name := range names {
			if !strings.HasPrefix(name, prefix) || name == inventoryStream {
				continue
			}
			info, err := streamInfo(ctx, w.conn, name)
			if err != nil {
				return err
			}
			w.manifest.Streams = append(w.manifest.Streams, &stream{Config: info.Config, BeganAt: info.State.LastSeq})
		}
	}
	return nil
}

func isSpendOrBucket(name string) bool {
	return name == spendStream || !strings.HasPrefix(name, "SLUICE_")
}

// copyBodies copies the streams that jobs refer to.
func (w *writer) copyBodies(ctx context.Context) error {
	return w.copyEach(ctx, func(name string) bool { return name != jobStream && !isSpendOrBucket(name) })
}

// copyJobs copies the jobs that were there at the start. One that finished before its turn came has left
// a gap, and its result is further on. Jobs accepted since are left out, because their requests may be too.
func (w *writer) copyJobs(ctx context.Context) error {
	streams := w.manifest.Streams
	jobs := streams[slices.IndexFunc(streams, func(s *stream) bool { return s.Config.Name == jobStream })]
	if err := w.copySegment(ctx, jobs, jobs.BeganAt, keepAll); err != nil {
		return err
	}
	return w.copyToEnd(ctx, jobs, (*message).isRollup)
}

// copySpendAndBuckets goes round again after a new checkpoint, which may have purged what the copied ones build on.
func (w *writer) copySpendAndBuckets(ctx context.Context) error {
	for {
		before, err := streamInfo(ctx, w.conn, checkpointStream)
		if err != nil {
			return err
		}
		if err := w.copyEach(ctx, isSpendOrBucket); err != nil {
			return err
		}
		after, err := streamInfo(ctx, w.conn, checkpointStream)
		if err != nil || after.State.LastSeq == before.State.LastSeq {
			return err
		}
	}
}

func (w *writer) copyEach(ctx context.Context, wanted func(name string) bool) error {
	for _, s := range w.manifest.Streams {
		if !wanted(s.Config.Name) {
			continue
		}
		if err := w.copyToEnd(ctx, s, keepAll); err != nil {
			return err
		}
	}
	return nil
}

func keepAll(*message) bool { return true }

func (w *writer) copyToEnd(ctx context.Context, s *stream, keep func(*message) bool) error {
	info, err := streamInfo(ctx, w.conn, s.Config.Name)
	if err != nil {
		return err
	}
	return w.copySegment(ctx, s, info.State.LastSeq, keep)
}

// copySegment goes on from where the stream's last segment ended.
func (w *writer) copySegment(ctx context.Context, s *stream, end uint64, keep func(*message) bool) error {
	if end <= s.LastSeq {
		return nil
	}
	name := fmt.Sprint(s.Config.Name, "/", len(s.Segments))
	entry, err := w.archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
	if err != nil {
		return err
	}
	compressed := s2.NewWriter(entry, s2.WriterConcurrency(1))
	encoder := gob.NewEncoder(compressed)
	err = readRange(ctx, w.conn, s.Config.Name, s.LastSeq, end, func(m *message) error {
		end = max(end, m.Seq)
		if !keep(m) {
			return nil
		}
		return encoder.Encode(m)
	})
	if err != nil {
		return fmt.Errorf("copy %s: %w", s.Config.Name, err)
	}
	s.LastSeq, s.Segments = end, append(s.Segments, name)
	return compressed.Close()
}

func (w *writer) finish() error {
	entry, err := w.archive.Create(manifestName)
	if err != nil {
		return err
	}
	if err := json.NewEncoder(entry).Encode(w.manifest); err != nil {
		return err
	}
	return w.archive.Close()
}
