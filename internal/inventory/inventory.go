// Package inventory finds what the store has lost.
//
// NATS cuts a damaged file off at the first bad byte and carries on, and a stream cannot tell that it was once longer.
// So the active dispatcher keeps noting, in a stream apart, how far the others have come and how many jobs are unfinished.
// A loss is a stream that falls short of that record. It stays in the record until an operator dismisses it.
package inventory

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/tick"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	streamName = "SLUICE_INVENTORY"
	subject    = bus.Prefix + "inventory"
	format     = 1

	// maxLosses bounds those that are kept. The oldest give way.
	maxLosses = 20
	pollEvery = time.Second
)

// record is the stream's one message. It is replaced by compare-and-set.
type record struct {
	Streams map[string]streamMark `json:"streams"`
	Jobs    store.Mark            `json:"jobs"`
	Day     string                `json:"day,omitempty"`
	Spent   policy.Money          `json:"spent,omitempty"` // on Day
	// SpendGap is the end of the last gap that a reader of spend has reported.
	SpendGap uint64 `json:"spend_gap,omitempty"`
	// Audited names the run of the server on which the jobs were last audited. It is empty once another audit is due.
	Audited string `json:"audited,omitempty"`
	// Damaged says that a stream of the job store has shown signs of damage since then.
	Damaged bool `json:"damaged,omitempty"`
	// These are how many that audit missed, which the next will miss again.
	MissingBodies  int           `json:"missing_bodies,omitempty"`
	MissingResults int           `json:"missing_results,omitempty"`
	Losses         []status.Loss `json:"losses,omitempty"`
}

// Inventory is one process's access to the record. It is safe for concurrent use.
type Inventory struct {
	conn    *broker.Conn
	jobs    *store.Jobs
	batches *batch.Store
	spend   *spend.Writer
	log     *slog.Logger
	stream  jetstream.Stream
	losses  atomic.Pointer[[]status.Loss]

	notedMu sync.Mutex
	noted   seen // what noteUnreadable has recorded
}

// Open checks the streams against the record. Call it before this process stores anything, as new messages would hide a lost end.
func Open(ctx context.Context, conn *broker.Conn, jobs *store.Jobs, batches *batch.Store, spending *spend.Writer, log *slog.Logger) (*Inventory, error) {
	stream, err := conn.OpenStream(ctx, jetstream.StreamConfig{Name: streamName, Subjects: []string{subject}, MaxMsgsPerSubject: 1}, format)
	if err != nil {
		return nil, err
	}
	inv := &Inventory{conn: conn, jobs: jobs, batches: batches, spend: spending, log: log, stream: stream}
	inv.losses.Store(new([]status.Loss))
	// A conflict is no reason to try again: another process has just checked the same.
	err = broker.Retry(ctx, func(ctx context.Context) error {
		if err := inv.change(ctx, func(r *record) error { return inv.checkStreams(ctx, r) }); !broker.IsConflict(err) {
			return err
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("check the store for losses: %w", err)
	}
	return inv, nil
}

// Losses returns those that have not been dismissed, oldest first.
func (inv *Inventory) Losses() []status.Loss { return *inv.losses.Load() }

// LostKeys reports whether Losses has one of the created keys and pauses.
func (inv *Inventory) LostKeys() bool {
	return slices.ContainsFunc(inv.Losses(), func(loss status.Loss) bool { return loss.What == whatKeys })
}

// Run keeps Losses up to date, logs each one, and adds what this process cannot read, until ctx ends.
func (inv *Inventory) Run(ctx context.Context) error {
	logged := map[status.Loss]bool{}
	for {
		for _, loss := range inv.Losses() {
			if !logged[loss] {
				logged[loss] = true
				inv.log.Error("the store has lost data; `sluice dismiss` ends this notice", "what", loss.What, "detail", loss.Text, "found", loss.Found)
			}
		}
		if !tick.Wait(ctx, pollEvery) {
			return nil
		}
		poll, cancel := context.WithTimeout(ctx, roundTimeout)
		inv.noteUnreadable(poll)
		_, _, _ = inv.read(poll) // in an outage, the last that were read stand
		cancel()
	}
}

// Dismiss forgets the losses that have been found, and returns them.
func (inv *Inventory) Dismiss(ctx context.Context) (dismissed []status.Loss, err error) {
	inv.noteUnreadable(ctx) // or the next poll would bring back a loss that has just been dismissed
	err = broker.Retry(ctx, func(ctx context.Context) error {
		return inv.change(ctx, func(r *record) error {
			if len(r.Losses) > 0 { // an earlier try may have taken effect
				dismissed, r.Losses = r.Losses, nil
			}
			return nil
		})
	})
	return dismissed, err
}

// read returns the record as it is stored, which is empty at first.
func (inv *Inventory) read(ctx context.Context) (r record, stored *jetstream.RawStreamMsg, err error) {
	stored, err = inv.stream.GetLastMsgForSubject(ctx, subject)
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		stored = new(jetstream.RawStreamMsg)
	case err != nil:
		return r, nil, err
	case json.Unmarshal(stored.Data, &r) != nil:
		r = record{} // the next write starts it anew
	}
	inv.losses.Store(new(r.Losses))
	return r, stored, nil
}

// change tries once to edit the record. It is read before edit looks at any stream, so those can only have come further.
func (inv *Inventory) change(ctx context.Context, edit func(*record) error) error {
	r, stored, err := inv.read(ctx)
	if err != nil {
		return err
	}
	if err := edit(&r); err != nil {
		return err
	}
	data, err := json.Marshal(r)
	if err != nil || string(data) == string(stored.Data) {
		return err
	}
	if _, err := inv.conn.JS.Publish(ctx, subject, data, jetstream.WithExpectLastSequencePerSubject(stored.Sequence)); err != nil {
		return err
	}
	inv.losses.Store(new(r.Losses))
	return nil
}

func (inv *Inventory) addLoss(r *record, what, text string) {
	r.Losses = append(r.Losses, status.Loss{What: what, Text: text, Found: inv.conn.Clock.Now().UTC().Truncate(time.Second)})
	r.Losses = r.Losses[max(0, len(r.Losses)-maxLosses):]
}
