package store

import (
	"context"
	"errors"
	"hash/maphash"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
)

// The streams of the store, for those who check them for damage.
const (
	JobStream      = jobStream
	BlobStream     = blobStream
	FinishedStream = finishedStream
)

// clockSlack covers the difference between two processes' readings of the server's clock.
const clockSlack = 2 * time.Second

// Mark says how many jobs were unfinished when the job stream had come to a sequence.
type Mark struct {
	Seq  uint64    `json:"seq"`
	Jobs int       `json:"jobs"`
	At   time.Time `json:"at"`
}

// Missing counts what should be in the store and is not. Each count but the last errs on the low side.
type Missing struct {
	Jobs    int // unfinished at the mark, and neither queued nor finished since
	Results int // on an owner's list, and without a record
	Bodies  int // named by a record, and not whole
	// DoubtfulResults look like Results, but may have been deleted by their owners.
	DoubtfulResults int
}

// An audit is one reading of all the records.
type audit struct {
	seed maphash.Seed
	// records has the hash of each job's id, and whether the job is one of the mark's.
	records map[uint64]bool
	blobs   map[string]blobOwner // by the blob's name
	since   uint64               // records after the mark
	last    uint64
}

type blobOwner struct {
	job    string
	chunks int64 // the fewest that it can have
}

// FindMissing reads every record's headers. The store may be in use meanwhile.
func (s *Jobs) FindMissing(ctx context.Context, mark Mark) (missing Missing, err error) {
	began := s.conn.Clock.Now()
	a := &audit{seed: maphash.MakeSeed(), records: map[uint64]bool{}, blobs: map[string]blobOwner{}, last: mark.Seq}
	size, err := s.Size(ctx)
	if err != nil {
		return missing, err
	}
	err = s.conn.Scan(ctx, s.jobs, 0, func(msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
		a.add(msg, meta, mark, began)
		return nil
	})
	if err != nil {
		return missing, err
	}
	missing.Jobs = mark.Jobs
	for _, ofMark := range a.records {
		if ofMark {
			missing.Jobs--
		}
	}
	if s.conn.Clock.Now().Sub(mark.At) > minRetention-time.Minute {
		// Each record that has come and gone since the mark may have been the result of one of its jobs.
		missing.Jobs -= int(max(a.last, size.LastSeq) - mark.Seq - a.since)
	}
	missing.Jobs = max(0, missing.Jobs)
	missing.Bodies, err = s.countMissingBodies(ctx, a)
	if err != nil {
		return missing, err
	}
	missing.Results, missing.DoubtfulResults, err = s.countMissingResults(ctx, a, began)
	return missing, err
}

func (a *audit) add(msg jetstream.Msg, meta *jetstream.MsgMetadata, mark Mark, now time.Time) {
	seq, id := meta.Sequence.Stream, strings.TrimPrefix(msg.Subject(), jobSubject)
	record, err := decodeRecord(msg.Headers(), nil, seq)
	ofMark := seq <= mark.Seq && msg.Headers().Get(finishedHeader) == ""
	if seq > mark.Seq {
		a.since, a.last = a.since+1, seq
		ofMark = err != nil || record.Result != nil && record.Created.Before(mark.At.Add(clockSlack))
	}
	hash := maphash.String(a.seed, id)
	a.records[hash] = a.records[hash] || ofMark
	if err == nil && record.hasStoredBlob(now) {
		a.blobs[record.Blob.Name] = blobOwner{job: id, chunks: (record.Blob.Size + maxChunkBytes - 1) / maxChunkBytes}
	}
}

// hasStoredBlob reports whether a blob must be in the store for as long as the record is.
// A waiting caller's may be in memory, and that of a job past its wait may have expired.
func (r *Record) hasStoredBlob(now time.Time) bool {
	return r.Blob != nil && r.Kept() && (r.Result != nil || now.Before(r.Created.Add(r.MaxWait)))
}

// LostBodies returns how often this process has found a body gone that should have been there.
func (s *Jobs) LostBodies() uint64 { return s.lostBodies.Load() }

// noteIfLost takes a record whose body was not found. That is no loss if the job has moved on.
func (s *Jobs) noteIfLost(ctx context.Context, record *Record) {
	current, err := s.read(ctx, record.ID)
	if err == nil && current.Seq == record.Seq && record.hasStoredBlob(s.conn.Clock.Now()) {
		s.log.Error("the store has lost a job's body", "job", record.ID, "key", record.Key, "user", record.User)
		s.lostBodies.Add(1)
	}
}

// countMissingBodies goes by the server's index of subjects, and reads no body.
func (s *Jobs) countMissingBodies(ctx context.Context, a *audit) (missing int, err error) {
	if len(a.blobs) == 0 {
		return 0, nil
	}
	stream, err := s.conn.BulkJS.Stream(ctx, blobStream)
	if err != nil {
		return 0, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(blobSubject+">"))
	if err != nil {
		return 0, err
	}
	chunks := map[string]int64{}
	for subject := range info.State.Subjects {
		name, _, _ := strings.Cut(strings.TrimPrefix(subject, blobSubject), ".")
		chunks[name]++
	}
	for name, owner := range a.blobs {
		if chunks[name] >= owner.chunks {
			continue
		}
		// The index comes in pages that shift, and the job may have moved on. So look again, at the record last.
		again, err := stream.Info(ctx, jetstream.WithSubjectFilter(blobSubject+name+".*"))
		if err != nil {
			return 0, err
		}
		record, err := s.Get(ctx, owner.job)
		switch {
		case errors.Is(err, ErrNotFound):
		case err != nil:
			return 0, err
		case record.Blob != nil && record.Blob.Name == name && int64(len(again.State.Subjects)) < owner.chunks:
			missing++
		}
	}
	return missing, nil
}

// countMissingResults counts the entries of the owners' lists whose jobs have no record. An entry expires before its record does.
// But a crash can leave a stray entry, which stays when its job's result is deleted along with the true entry. So those
// that come before a removed entry are doubtful.
func (s *Jobs) countMissingResults(ctx context.Context, a *audit, began time.Time) (certain, doubtful int, err error) {
	state, err := s.state(ctx, finishedStream)
	if err != nil {
		return 0, 0, err
	}
	var last uint64
	err = s.conn.ScanBodies(ctx, s.finished, 0, func(msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
		if meta.Sequence.Stream != last+1 {
			certain, doubtful = 0, doubtful+certain
		}
		last = meta.Sequence.Stream
		_, found := a.records[maphash.Bytes(a.seed, msg.Data())]
		expires := meta.Timestamp.Add(broker.Lifetime(msg.Headers()))
		ofKey := strings.HasPrefix(msg.Subject(), finishedSubject+keyListPrefix) // the job is on its owner's list too
		if !found && !ofKey && meta.Timestamp.Before(began) && expires.After(s.conn.Clock.Now().Add(clockSlack)) {
			certain++
		}
		return nil
	})
	if last < state.LastSeq {
		certain, doubtful = 0, doubtful+certain
	}
	return certain, doubtful, err
}
