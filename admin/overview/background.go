package overview

import (
	"math"

	"github.com/sluice/sluice/internal/human"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

// BackgroundWork is one batch, or else the background jobs of one user that name no batch.
type BackgroundWork struct {
	work.Owner
	Forecast

	Batch string `json:"batch,omitempty"`
	Left  int    `json:"left"` // jobs that are queued, running or still to be sent
}

// Forecast says when background work is likely to be finished.
type Forecast struct {
	// FinishIn is nil if it cannot be told. DeadlineIn is nil without a deadline, and negative after it.
	FinishIn   *float64 `json:"finish_in_seconds"`
	DeadlineIn *float64 `json:"deadline_in_seconds"`
	AtRisk     bool     `json:"at_risk"`
	// HeldTo is nil unless the work waits for its sender's bucket.
	HeldTo *status.AdmissionRate `json:"held_to,omitempty"`
}

func backgroundView(backlogs []status.Backlog) (list []BackgroundWork) {
	for _, b := range backlogs {
		view := BackgroundWork{Owner: b.Owner, Batch: b.Batch, Left: b.Jobs + b.Unsent, Forecast: Forecast{AtRisk: b.AtRisk, HeldTo: b.HeldTo}}
		if b.FinishIn >= 0 {
			view.FinishIn = new(math.Ceil(b.FinishIn.Seconds()))
		}
		if b.DeadlineIn != nil {
			view.DeadlineIn = new(math.Round(b.DeadlineIn.Seconds()))
		}
		list = append(list, view)
	}
	return list
}

// lateWork has one warning for all the background work that will miss its deadline.
func lateWork(all []BackgroundWork) []Finding {
	var late []BackgroundWork
	for _, w := range all {
		if w.AtRisk {
			late = append(late, w)
		}
	}
	if len(late) == 0 {
		return nil
	}
	name := "The background work of " + human.Describe(work.Selector{Key: late[0].Key, User: late[0].User})
	if late[0].Batch != "" {
		name = "Batch " + human.Quote(late[0].Batch)
	}
	f := Finding{Level: Warning, Title: name + " will miss its deadline", Detail: "It has " + human.Count(late[0].Left, "job") + " left."}
	if len(late) > 1 {
		f.Detail += human.Sprintf(" %d more will be late too.", len(late)-1)
	}
	return []Finding{f}
}
