package overview

import (
	"slices"

	"github.com/sluice/sluice/internal/batch"
)

const maxBatchesListed = 100

// Batch is the progress of an unfinished batch of the Batch API.
type Batch struct {
	Forecast

	ID        string       `json:"id"`
	Key       string       `json:"key,omitempty"`
	Status    batch.Status `json:"status"`
	Total     int          `json:"total"`
	Completed int          `json:"completed"`
	Failed    int          `json:"failed"`
	Cost      float64      `json:"cost_usd"`
	// Stalled says why its lines cannot enter the queue, if they cannot.
	Stalled string `json:"stalled,omitempty"`
}

// batchesView gives each batch the forecast of its background work, and returns the work that is no listed batch's.
func batchesView(open []*batch.Batch, background []BackgroundWork) (batches []Batch, rest []BackgroundWork) {
	rest = background
	for _, b := range open[:min(len(open), maxBatchesListed)] {
		p := b.Progress
		view := Batch{
			ID: b.ID, Key: b.Key, Status: b.Status, Total: b.Total, Completed: p.Successes.Lines, Failed: p.Failures.Lines,
			Cost: p.Cost.USD(), Stalled: b.Stalled,
		}
		if i := slices.IndexFunc(rest, func(w BackgroundWork) bool { return w.Key == b.Key && w.Batch == b.ID }); i >= 0 {
			view.Forecast = rest[i].Forecast
			rest = slices.Delete(rest, i, i+1)
		}
		batches = append(batches, view)
	}
	return batches, rest
}

// stalledBatches has one warning for all the batches whose lines cannot enter the queue.
func stalledBatches(batches []Batch) []Finding {
	i := slices.IndexFunc(batches, func(b Batch) bool { return b.Stalled != "" })
	if i < 0 {
		return nil
	}
	return []Finding{{Level: Warning, Title: "The lines of " + batches[i].ID + " cannot enter the queue", Detail: batches[i].Stalled}}
}
