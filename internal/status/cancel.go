package status

import "github.com/sluice/sluice/internal/work"

// Cancel asks the active dispatcher to cancel the queued jobs that a selector matches.
// The asker repeats it until nothing is left to store.
type Cancel struct {
	work.Selector

	// SpareBatches leaves the lines of the Batch API in the queue, since to cancel one is to cancel its batch.
	SpareBatches bool `json:"spare_batches,omitempty"`
	// Epoch is that of the last answer, or 0. A term that has answered only reports its progress.
	// Any other cancels, since what an earlier term had not stored is queued again.
	Epoch uint64 `json:"epoch,omitempty"`
}

// CancelProgress answers a Cancel.
type CancelProgress struct {
	Epoch     uint64 `json:"epoch"`
	Cancelled int    `json:"cancelled"` // by this very question
	Unstored  int    `json:"unstored"`  // cancellations, whoever asked for them, that a crash would undo
}
