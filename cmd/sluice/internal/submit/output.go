package submit

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

const (
	outputFormat = 1
	asideSuffix  = ".old"
	idPrefix     = "batch_req_"
	recordStart  = `{"id":"` + idPrefix
)

// An indexEntry locates the latest record of a request in the output.
type indexEntry struct {
	offset  int64
	size    int
	try     int
	costUSD float64
	failed  bool
}

// An output is the file of results. During a run it is a journal that only grows.
type output struct {
	path string
	lock *flock.Flock

	mu      sync.Mutex
	file    *os.File
	end     int64
	entries map[digest]indexEntry
}

func openOutput(path string) (*output, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("--out %s must be a regular file, since a later run resumes from it", path)
	}
	o := &output{path: path, lock: flock.New(path + ".lock"), entries: map[digest]indexEntry{}}
	locked, err := o.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("cannot write beside %s: %w: choose another --out", path, err)
	}
	if !locked {
		return nil, fmt.Errorf("another sluice submit is writing %s: wait for it, or choose another --out", path)
	}
	o.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err == nil {
		err = o.load()
	}
	if err != nil {
		o.close()
		return nil, err
	}
	return o, nil
}

func (o *output) close() {
	o.file.Close()
	// The lock itself ends with the process, so a file left behind does no harm.
	_ = os.Remove(o.lock.Path())
	o.lock.Close()
}

// load indexes the results of earlier runs, and drops a last line that a crash left half written.
func (o *output) load() error {
	reader := bufio.NewReaderSize(o.file, 64<<10)
	for number := 1; ; number++ {
		text, readErr := reader.ReadBytes('\n')
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return readErr
		}
		last := readErr != nil
		if last && !json.Valid(text) && strings.HasPrefix(recordStart, string(text[:min(len(text), len(recordStart))])) {
			return o.file.Truncate(o.end)
		}
		if len(bytes.TrimSpace(text)) > 0 {
			if err := o.loadRecord(text); err != nil {
				return fmt.Errorf("%s, line %d: %w", o.path, number, err)
			}
		}
		o.end += int64(len(text))
		if last {
			return o.write([]byte("\n"))
		}
	}
}

func (o *output) loadRecord(text []byte) error {
	var r record
	err := json.Unmarshal(text, &r)
	if r.Sluice.Format > outputFormat {
		return fmt.Errorf("a newer Sluice wrote this (format %d): upgrade, or choose another --out", r.Sluice.Format)
	}
	id, idErr := hex.DecodeString(strings.TrimPrefix(r.ID, idPrefix))
	if err != nil || idErr != nil || len(id) != len(digest{}) || r.Sluice.Format == 0 {
		return errors.New("not a result of sluice submit, so the file is left as it is: remove the line, or choose another --out")
	}
	o.entries[digest(id)] = indexEntryOf(&r, o.end, len(text))
	return nil
}

func indexEntryOf(r *record, offset int64, size int) indexEntry {
	return indexEntry{offset: offset, size: size, try: r.Sluice.Try, costUSD: r.Sluice.CostUSD, failed: r.Error != nil}
}

func (o *output) find(id digest) (indexEntry, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	e, found := o.entries[id]
	return e, found
}

// add does not sync: a record lost to a power cut is fetched again from its job.
func (o *output) add(it item, r *record) error {
	r.placeAt(it)
	text, err := r.encode()
	if err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	e := indexEntryOf(r, o.end, len(text))
	if err := o.write(text); err != nil {
		return err
	}
	o.entries[it.id] = e
	return nil
}

func (o *output) write(text []byte) error {
	if _, err := o.file.WriteAt(text, o.end); err != nil {
		return errors.Join(err, o.file.Truncate(o.end))
	}
	o.end += int64(len(text))
	return nil
}

func (o *output) read(e indexEntry) (*record, error) {
	text := make([]byte, e.size)
	if _, err := o.file.ReadAt(text, e.offset); err != nil {
		return nil, err
	}
	r := new(record)
	return r, json.Unmarshal(text, r)
}

// finish rewrites the journal as one result for each request, in the input's order.
// Results of requests that have left the input were paid for, so they are set aside.
func (o *output) finish(items []item) (setAside int, err error) {
	sorted := o.path + ".tmp"
	defer os.Remove(sorted)
	err = o.copyRecords(sorted, os.O_TRUNC, len(items), func(i int) (*record, error) {
		r, err := o.read(o.entries[items[i].id])
		if err == nil {
			r.placeAt(items[i])
		}
		delete(o.entries, items[i].id)
		return r, err
	})
	if err != nil {
		return 0, err
	}
	leftovers := slices.SortedFunc(maps.Values(o.entries), func(a, b indexEntry) int { return cmp.Compare(a.offset, b.offset) })
	if len(leftovers) > 0 {
		if err := o.copyRecords(o.path+asideSuffix, os.O_APPEND, len(leftovers), func(i int) (*record, error) { return o.read(leftovers[i]) }); err != nil {
			return 0, err
		}
	}
	o.file.Close() // Windows does not replace an open file
	return len(leftovers), os.Rename(sorted, o.path)
}

// copyRecords writes count records to a file that is no more readable than the output, and syncs it.
func (o *output) copyRecords(path string, flag, count int, recordAt func(int) (*record, error)) error {
	info, err := o.file.Stat()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, info.Mode().Perm())
	if err != nil {
		return err
	}
	defer file.Close()
	writer := bufio.NewWriterSize(file, 64<<10)
	for i := range count {
		r, err := recordAt(i)
		if err != nil {
			return err
		}
		text, err := r.encode()
		if err != nil {
			return err
		}
		if _, err := writer.Write(text); err != nil {
			return err
		}
	}
	return cmp.Or(writer.Flush(), file.Sync())
}
