package inventory

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/human"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/tick"
)

const (
	keepEvery    = 500 * time.Millisecond
	roundTimeout = 2 * time.Second
	// lastNoteTimeout is short because a standby is waiting for the lease.
	lastNoteTimeout = 250 * time.Millisecond
	auditTimeout    = 10 * time.Minute
)

// Figures returns what the active dispatcher has counted.
type Figures func() (status.QueueCounts, status.Spend)

// Keep checks the streams and brings the record up to date, until ctx ends. After each round it passes the
// losses to report. Only the active dispatcher runs it.
func (inv *Inventory) Keep(ctx context.Context, figures Figures, report func([]status.Loss)) {
	for more := true; more; more = tick.Wait(ctx, keepEvery) {
		if err := inv.round(ctx, figures); err != nil {
			inv.log.Debug("cannot check the store for losses; trying again", "error", err)
		}
		report(inv.Losses())
	}
	// What was stored just before an orderly stop is noted too.
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastNoteTimeout)
	defer cancel()
	_, _ = inv.note(last, inv.conn.NATS.ConnectedServerId(), figures) // failing that, the last round's stands
}

// round also audits the jobs, if the server has restarted or has shown damage.
func (inv *Inventory) round(ctx context.Context, figures Figures) error {
	server := inv.conn.NATS.ConnectedServerId() // a server gets a new one each time it starts
	checked, err := inv.note(ctx, server, figures)
	if err != nil || checked.Audited == server {
		return err
	}
	return inv.audit(ctx, server, checked.Jobs)
}

// note checks the streams, and returns the record as it has stored it. The jobs' mark stands until they have been audited.
func (inv *Inventory) note(ctx context.Context, server string, figures Figures) (checked record, err error) {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	err = inv.change(ctx, func(r *record) error {
		counts, spent := figures()
		if err := inv.checkStreams(ctx, r); err != nil {
			return err
		}
		r.Day, r.Spent = spent.Day, spent.System.Spent
		sameServer := r.Audited == server && server == inv.conn.NATS.ConnectedServerId()
		if sameServer && counts.Seq > r.Jobs.Seq && counts.Seq <= r.Streams[store.JobStream].LastSeq {
			r.Jobs = store.Mark{Seq: counts.Seq, Jobs: counts.Jobs, At: inv.conn.Clock.Now().UTC()}
		}
		checked = *r
		return nil
	})
	return checked, err
}

func (inv *Inventory) audit(ctx context.Context, server string, mark store.Mark) error {
	ctx, cancel := context.WithTimeout(ctx, auditTimeout)
	defer cancel()
	missing, err := inv.jobs.FindMissing(ctx, mark)
	if err != nil {
		return err
	}
	return broker.Retry(ctx, func(ctx context.Context) error {
		return inv.change(ctx, func(r *record) error {
			if r.Audited == server { // by an earlier try
				return nil
			}
			// The server finds some damage only when it reads the file, as it has just done.
			if err := inv.checkStreams(ctx, r); err != nil {
				return err
			}
			inv.addMissing(r, mark, missing)
			r.Jobs.Jobs = max(0, r.Jobs.Jobs-missing.Jobs) // so that they are not missed again
			r.Audited, r.Damaged = server, false
			return nil
		})
	})
}

func (inv *Inventory) addMissing(r *record, mark store.Mark, missing store.Missing) {
	if missing.Jobs > 0 {
		inv.addLoss(r, "jobs", human.Sprintf("At least %d of the %s at %s are gone, and give 404. Their callers must send them again.",
			missing.Jobs, human.Count(mark.Jobs, "unfinished job"), mark.At.Format(time.RFC3339)))
	}
	results := missing.Results
	if r.Damaged {
		results += missing.DoubtfulResults
	}
	if results > r.MissingResults {
		inv.addLoss(r, "results", "The results of "+human.Count(results-r.MissingResults, "async job")+" are gone, and give 404.")
	}
	if missing.Bodies > r.MissingBodies {
		inv.addLoss(r, "bodies", "The requests or answers of "+human.Count(missing.Bodies-r.MissingBodies, "job")+" are gone. Their callers must send them again.")
	}
	r.MissingBodies, r.MissingResults = missing.Bodies, results
}
