package overview

import (
	"time"
)

// History is up to ten minutes of figures, in columns with one entry for each second. Nil is unknown.
type History struct {
	Time         []int64    `json:"time"` // Unix seconds, by the clock of the process that answers
	Offered      []float64  `json:"offered"`
	Refused      []float64  `json:"refused"`
	Sent         []*float64 `json:"sent"`
	Limit        []*float64 `json:"limit"`
	Queued       []*int     `json:"queued"`
	Waiting      []*int     `json:"waiting"` // Queued, without paused jobs and background work
	ExpectedWait []*float64 `json:"expected_wait_seconds"`
}

// History returns the record so far.
func (r *Recorder) History(now time.Time) History {
	r.mu.Lock()
	defer r.mu.Unlock()
	from, to := r.settled(now, historySeconds-2)
	size := to - from
	h := History{
		Time: make([]int64, size), Offered: make([]float64, size), Refused: make([]float64, size),
		Sent: make([]*float64, size), Limit: make([]*float64, size),
		Queued: make([]*int, size), Waiting: make([]*int, size), ExpectedWait: make([]*float64, size),
	}
	for i := range size {
		s := r.secondLocked(from + i)
		h.Time[i], h.Offered[i], h.Refused[i] = r.started.Unix()+s.n, round(s.offered), round(s.refused)
		if !s.dispatcherAt.IsZero() {
			h.Sent[i], h.Limit[i], h.Queued[i], h.ExpectedWait[i] = new(round(s.sent)), s.limit, new(s.queued), s.wait
			h.Waiting[i] = new(s.waiting)
		}
	}
	return h
}
