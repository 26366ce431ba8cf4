package batch

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"
)

// An Index has every file and batch in memory, as of a moment ago. What it returns must not be changed.
// Its batches lack their metadata, headers and lists of lines, which can be large.
type Index struct {
	mu      sync.Mutex
	files   map[string]*File
	batches map[string]*Batch
	open    map[string]*Batch // those that are not closed
	bytes   map[string]int64  // by key
	// seen is the last sequence read. A record moves to the stream's end each time that it changes, so the
	// index can lack one until it has been at the end itself. whole is the last sequence at which it was.
	seen, whole uint64
}

func newIndex() *Index {
	return &Index{files: map[string]*File{}, batches: map[string]*Batch{}, open: map[string]*Batch{}, bytes: map[string]int64{}}
}

func (x *Index) add(r record, seq uint64, atEnd bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.seen = seq
	if atEnd {
		x.whole = seq
	}
	if f := r.File; f != nil {
		x.bytes[f.Key] += f.room() - x.files[f.ID].room()
		x.files[f.ID] = f
		if f.State == Removed {
			delete(x.files, f.ID)
		}
	}
	if b := r.Batch; b != nil {
		b.Metadata, b.Forward, b.Progress.Open, b.Progress.Copied = nil, nil, nil, nil
		x.bytes[b.Key] += b.room() - x.batches[b.ID].room()
		x.batches[b.ID], x.open[b.ID] = b, b
		if b.Closed {
			delete(x.open, b.ID)
		}
	}
}

// room is the bytes that a file counts for.
func (f *File) room() int64 {
	if f == nil || f.State == Removed {
		return 0
	}
	return f.Content.Bytes + recordBytes
}

// room is the bytes of a batch's results, until they count as files.
func (b *Batch) room() int64 {
	if b == nil || b.Status.Ended() {
		return 0
	}
	return b.Progress.Successes.Content.Bytes + b.Progress.Failures.Content.Bytes
}

func (x *Index) position() (seen, whole uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.seen, x.whole
}

// BytesByKey returns the room that each key's files take up, with the results of its running batches.
func (x *Index) BytesByKey() map[string]int64 {
	x.mu.Lock()
	defer x.mu.Unlock()
	maps.DeleteFunc(x.bytes, func(_ string, bytes int64) bool { return bytes == 0 })
	return maps.Clone(x.bytes)
}

// Records returns how many files and batches a key has.
func (x *Index) Records(key string) int {
	x.mu.Lock()
	defer x.mu.Unlock()
	return len(valuesWhere(x.files, func(f *File) bool { return f.Key == key })) + len(valuesWhere(x.batches, func(b *Batch) bool { return b.Key == key }))
}

// Files returns the files that an owner can see, oldest first.
func (x *Index) Files(owner Owner, now time.Time) []*File {
	files := x.filesWhere(func(f *File) bool { return f.Owner == owner && f.Visible(now) })
	slices.SortFunc(files, func(a, b *File) int { return cmp.Compare(a.ID, b.ID) })
	return files
}

func (x *Index) filesWhere(wanted func(*File) bool) []*File {
	x.mu.Lock()
	defer x.mu.Unlock()
	return valuesWhere(x.files, wanted)
}

// Batches returns the batches that are wanted, newest first.
func (x *Index) Batches(wanted func(*Batch) bool) []*Batch {
	x.mu.Lock()
	batches := valuesWhere(x.batches, wanted)
	x.mu.Unlock()
	slices.SortFunc(batches, func(a, b *Batch) int { return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(b.ID, a.ID)) })
	return batches
}

// Open returns the batches for which something is left to do, the one with the earliest deadline first.
func (x *Index) Open() []*Batch {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.SortedFunc(maps.Values(x.open), func(a, b *Batch) int {
		return cmp.Or(a.Deadline.Compare(b.Deadline), a.Created.Compare(b.Created))
	})
}

// inputs returns the ids of the files that batches still need.
func (x *Index) inputs() map[string]bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	ids := map[string]bool{}
	for _, b := range x.open {
		if !b.Status.Ended() {
			ids[b.Input.ID] = true
		}
	}
	return ids
}

// forgetEndedBefore drops the batches whose records the server has expired, of which it gives no notice.
func (x *Index) forgetEndedBefore(before time.Time) {
	x.mu.Lock()
	defer x.mu.Unlock()
	maps.DeleteFunc(x.batches, func(_ string, b *Batch) bool { return b.Closed && b.Ended().Before(before) })
}

func valuesWhere[T any](byID map[string]T, wanted func(T) bool) (values []T) {
	for _, value := range byID {
		if wanted(value) {
			values = append(values, value)
		}
	}
	return values
}
