package requestlog

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/work"
)

// Query selects requests that have ended. An empty field selects all.
type Query struct {
	work.Owner

	ID     string // Sluice's own
	Model  string // that was asked for, or that answered
	Status string // a status, an HTTP status or an error code
	// Since and Until bound when the request ended.
	Since, Until time.Time
	Before       Position // where the page before ended
	Limit        int
}

// terms returns what an entry must have.
func (q *Query) terms() (lists [][]term) {
	for kind, value := range map[uint64]string{idTerm: q.ID, keyTerm: q.Key, userTerm: q.User, modelTerm: q.Model, statusTerm: q.Status} {
		if value != "" {
			lists = append(lists, []term{termOf(kind, value)})
		}
	}
	return lists
}

// Matches reports whether an entry is the ending of a request that the query selects.
func (q *Query) Matches(e *Entry) bool {
	is := func(wanted string, values ...string) bool { return wanted == "" || slices.Contains(values, wanted) }
	return e.isEnding() && is(q.ID, e.ID) && is(q.User, e.User) && is(q.Key, e.Key) && is(q.Model, e.Model, e.Attempt.Model) &&
		(q.Status == "" || is(q.Status, string(e.Status), string(e.Code), statusText(e.HTTPStatus))) &&
		!e.At.Before(q.Since) && (q.Until.IsZero() || !e.At.After(q.Until))
}

// CatchUp has every process store the entries that it holds, so that a search finds a request that has only just ended.
// It waits for this process's, and gives the others a moment.
func (l *Log) CatchUp(ctx context.Context) {
	const othersTime, ownTimeout = 50 * time.Millisecond, 500 * time.Millisecond
	began := time.Now()
	_ = bus.LogFlushes.Publish(l.conn.Bus, struct{}{}) // at worst the newest are found a little later
	own, cancel := context.WithTimeout(ctx, ownTimeout)
	defer cancel()
	l.flushAll(own)
	broker.Sleep(ctx, othersTime-time.Since(began))
}

// List returns a page of requests, newest first, and where the next page starts. That is zero after the last.
func (l *Log) List(ctx context.Context, q Query) (page []*Request, next Position, err error) {
	var last Position
	err = l.scan(ctx, scan{terms: q.terms(), since: q.Since, until: q.Until, before: q.Before, visit: func(e *Entry, at Position) bool {
		switch {
		case !q.Matches(e):
		case slices.ContainsFunc(page, func(r *Request) bool { return r.ID == e.ID && r.At.Equal(e.At) }): // its batch was stored twice
		case len(page) == q.Limit:
			next = last
			return false
		default:
			page, last = append(page, NewRequest(e.detach())), at
		}
		return true
	}})
	if err != nil {
		return nil, next, err
	}
	slices.SortStableFunc(page, func(a, b *Request) int { return b.At.Compare(a.At) })
	return page, next, l.AddSteps(ctx, slices.DeleteFunc(slices.Clone(page), func(r *Request) bool { return r.isWhole() })...)
}

// Find looks for the newest request with an id, which is Sluice's or that of a provider for any of its attempts.
// If the log has no ending for it, Find returns nil and its best guess at Sluice's id.
func (l *Log) Find(ctx context.Context, id string) (r *Request, ownID string, err error) {
	ownID = entryID(id)
	var found *Entry
	err = l.scan(ctx, scan{terms: [][]term{{termOf(idTerm, ownID)}}, visit: func(e *Entry, _ Position) bool {
		if e.ID == ownID && e.isEnding() || e.Attempt.RequestID == id {
			found = new(e.detach())
		}
		return found == nil
	}})
	switch {
	case err != nil || found == nil:
		return nil, ownID, err
	case found.isEnding():
		r = NewRequest(*found)
		return r, r.ID, l.AddSteps(ctx, r)
	}
	page, _, err := l.List(ctx, Query{ID: found.ID, Since: found.At.Add(-maxStepDelay), Limit: 1})
	if len(page) == 0 {
		return nil, found.ID, err
	}
	return page[0], found.ID, err
}

// AddSteps finds the steps of some requests, in one pass for them all.
func (l *Log) AddSteps(ctx context.Context, requests ...*Request) error {
	if len(requests) == 0 {
		return nil
	}
	s, byID := scan{terms: [][]term{nil}, since: requests[0].Created}, map[string][]*Request{}
	for _, r := range requests {
		byID[r.ID], s.terms[0] = append(byID[r.ID], r), append(s.terms[0], termOf(idTerm, r.ID))
		if r.Created.Before(s.since) {
			s.since = r.Created
		}
	}
	s.since = s.since.Add(-maxClockError)
	s.visit = func(e *Entry, _ Position) bool {
		if e.isEnding() {
			return true
		}
		for _, r := range byID[e.ID] {
			if r.includes(e) {
				r.Add(e.detach())
			}
		}
		return true
	}
	err := l.scan(ctx, s)
	for _, r := range requests {
		if r.Status != Refused && len(r.Steps) == 0 && r.LastWait.Took == 0 { // no dispatcher saw it end, or it ended at once
			r.Add(Entry{Waited: r.At.Sub(r.Created)})
		}
	}
	return err
}
