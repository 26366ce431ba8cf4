package inventory

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/status"
)

const unreadableBodies = "Requests or answers could not be read back. Their callers must send those jobs again. The log names each job."

const unreadableFiles = "Files of the Batch API could not be read back. Their owners must upload them, or run their batches, again. The log names each file."

// seen is what this process has failed to read. The server counts a message with a bad checksum as stored, and then says that there is none.
type seen struct {
	bodies, chunks uint64 // how many
	spendGap       uint64 // the sequence at which the latest gap ends
}

// noteUnreadable records what this process has failed to read since the last time.
func (inv *Inventory) noteUnreadable(ctx context.Context) {
	inv.notedMu.Lock()
	defer inv.notedMu.Unlock()
	before, now := inv.noted, seen{bodies: inv.jobs.LostBodies(), chunks: inv.batches.LostChunks(), spendGap: inv.spend.LastGap()}
	if now == before {
		return
	}
	err := inv.change(ctx, func(r *record) error {
		known := func(what string) bool {
			return slices.ContainsFunc(r.Losses, func(l status.Loss) bool { return l.What == what })
		}
		if now.bodies > before.bodies && !known("bodies") {
			inv.addLoss(r, "bodies", unreadableBodies)
		}
		if now.chunks > before.chunks && !known("files") {
			inv.addLoss(r, "files", unreadableFiles)
		}
		if err := inv.checkStreams(ctx, r); err != nil {
			return err
		}
		if now.spendGap > r.SpendGap && r.Streams[spend.Stream].Holes == 0 { // a hole has had its own notice
			inv.addLoss(r, "spend", "Records of spend cannot be read. What they held is not counted, so budgets allow that much more.")
		}
		r.SpendGap = max(r.SpendGap, now.spendGap)
		return nil
	})
	if err == nil {
		inv.noted = now
	}
}
