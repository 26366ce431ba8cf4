package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/work"
)

// Each owner has a subject that lists its finished async jobs, and a key that names its users has one more
// for them all. An entry is written just before each try at the finished record, which names the entries
// that count. So a crash between the two leaves a stray entry, never a job that no list shows.
const (
	finishedStream  = "SLUICE_FINISHED"
	finishedSubject = bus.Prefix + "finished."
	keyListPrefix   = "key-" // no hash has a dash
	// entryTimeout is how long readers wait at an entry for its finished record.
	entryTimeout = 5 * time.Second
)

// A List names one list of finished async jobs. The cursors of all lists are sequences of one stream.
type List string

// OwnerList returns the list of one user's jobs.
func OwnerList(owner work.Owner, generation work.Generation) List {
	owner = owner.In(generation)
	return List(SubjectHash(owner.Key, owner.User))
}

// KeyList returns the list of all the users' jobs, for a key that names its users.
func KeyList(key string, generation work.Generation) List {
	return keyListPrefix + OwnerList(work.Owner{Key: key}, generation)
}

func (l List) subject() string { return finishedSubject + string(l) }

// listsOf returns the lists that a job is to be on once it has finished, or "" for those that it is not.
func (s *Jobs) listsOf(job *Record) (ofOwner, ofKey List) {
	if !job.Async || job.BatchLine {
		return "", ""
	}
	// The user's name tells that the key named it, to a process that does not know the key.
	if key := s.keyNamed(job.Key); job.Key != "" && job.User != job.Key || key != nil && key.NamesUsers {
		ofKey = KeyList(job.Key, job.KeyGeneration)
	}
	return OwnerList(job.Owner, job.KeyGeneration), ofKey
}

// list adds a job to its lists, and notes the entries in its result.
func (s *Jobs) list(ctx context.Context, queued *Record, result *Result, retention time.Duration) (err error) {
	add := func(list List) (entry uint64, err error) {
		if list == "" {
			return 0, nil
		}
		ack, err := s.conn.JS.Publish(ctx, list.subject(), []byte(queued.ID), broker.TTL(retention))
		if err != nil {
			return 0, fmt.Errorf("list job: %w", err)
		}
		return ack.Sequence, nil
	}
	ofOwner, ofKey := s.listsOf(queued)
	// The key's entry goes first. The first release leaves it when it deletes a result,
	// and an entry with no record passes for a stray only if a later one has been removed.
	result.KeyListed, err = add(ofKey)
	if err == nil {
		result.Listed, err = add(ofOwner)
	}
	return err
}

// unlist takes a finished job off its lists.
func (s *Jobs) unlist(ctx context.Context, finished *Record) (err error) {
	for _, entry := range []uint64{finished.Result.KeyListed, finished.Result.Listed} {
		if entry != 0 && err == nil {
			err = broker.Remove(ctx, s.finished, entry)
		}
	}
	return err
}

// landedLate reports whether a finished record came so long after its entries that readers may have passed them.
func (s *Jobs) landedLate(ctx context.Context, finished *Record) bool {
	if finished.Result.Listed == 0 {
		return false
	}
	entry, err := s.finished.GetMsg(ctx, cmp.Or(finished.Result.KeyListed, finished.Result.Listed))
	return err == nil && finished.stored.Sub(entry.Time) > entryTimeout-clockSlack
}

// NextFinished returns a list's first job to finish after a cursor,
// and the cursor that follows it. The job is nil when there is none yet.
func (s *Jobs) NextFinished(ctx context.Context, list List, after uint64) (*Record, uint64, error) {
	for {
		var entry *jetstream.RawStreamMsg
		err := broker.Retry(ctx, func(ctx context.Context) (err error) {
			entry, err = s.finished.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(list.subject()))
			if errors.Is(err, jetstream.ErrMsgNotFound) {
				return nil
			}
			return err
		})
		if entry == nil {
			return nil, after, err
		}
		// This is judged before the record is read, which may be slow to come back.
		recent := s.conn.Clock.Now().Sub(entry.Time) < entryTimeout
		record, err := s.Get(ctx, string(entry.Data))
		switch {
		case errors.Is(err, ErrNotFound): // the result has expired
		case err != nil:
			return nil, after, err
		case record.Result != nil && (record.Result.Listed == entry.Sequence || record.Result.KeyListed == entry.Sequence):
			return record, entry.Sequence, nil
		case recent && (record.Result == nil || !record.Deleted() && record.Result.Listed < entry.Sequence):
			// The job is finishing or is being listed anew, so the cursor must not pass it.
			return nil, after, nil
		}
		after = entry.Sequence
	}
}
