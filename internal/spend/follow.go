package spend

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/work"
)

// checkpointEvery is the least time between checkpoints.
const checkpointEvery = 30 * time.Second

// Run keeps the Ledger up to date until ctx ends, and then returns nil. It outlasts any outage,
// and fails only if the connection is closed or spend was stored in a newer format.
func (l *Follower) Run(ctx context.Context) error {
	err := l.store.retry(ctx, func() error {
		seq, err := l.resumePoint(ctx)
		if err != nil {
			return err
		}
		return l.store.tail(ctx, seq, func(m message) bool {
			l.notify(l.fold(m))
			return true
		})
	})
	if ctx.Err() != nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failure = fmt.Errorf("follow spend: %w", err)
	l.wakeWaitersLocked()
	return l.failure
}

// findPlace returns the sequence after which to read on. It starts again from a checkpoint
// if the stream does not continue from what is folded.
func (l *Follower) resumePoint(ctx context.Context) (uint64, error) {
	l.mu.Lock()
	fits, seq, stored := l.loaded, l.totals.Seq, l.totals.Stored
	l.mu.Unlock()
	if fits && seq > 0 {
		// After a power cut the server may have lost messages, and given their numbers to others.
		last, err := l.store.first(ctx, seq)
		if err != nil {
			return 0, err
		}
		fits = last.Sequence > seq || last.Time.Equal(stored)
	}
	for ; ; fits = false {
		if !fits {
			// With its tail: a checkpoint alone could show less spent than the ledger already does.
			t, _, err := l.store.read(ctx, l.budget())
			if err != nil {
				return 0, err
			}
			seq = t.Seq
			l.notify(l.replace(t))
		}
		if seq, ok, err := l.store.resume(ctx, seq); ok || err != nil {
			return seq, err
		}
	}
}

// replace puts newly read totals in force, and returns the owners whose holds they may have closed.
func (l *Follower) replace(t *totals) (changed []work.Owner) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.openHoldsLocked() {
		changed = append(changed, e.Owner)
		if compareAttempts(e.Attempt, t.LastHold) <= 0 {
			l.dropPendingLocked(e.Attempt)
		}
	}
	t.budget, t.Sheets = l.totals.budget, nil
	l.totals, l.loaded = t, true
	l.wakeWaitersLocked()
	return changed
}

func (l *Follower) fold(m message) []work.Owner {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, line := range m.Lines {
		if line.Kind == Hold {
			l.dropPendingLocked(line.Attempt)
		}
	}
	l.wakeWaitersLocked()
	return l.totals.fold(m)
}

func (l *Follower) notify(changed []work.Owner) {
	for _, o := range changed {
		l.changed(o)
	}
}

func (l *Follower) wakeWaitersLocked() {
	if l.advanced != nil {
		close(l.advanced)
		l.advanced = nil
	}
}

// CatchUp returns once all that was stored before the call is counted. It needs Run.
func (l *Follower) CatchUp(ctx context.Context) error {
	end, err := l.store.last(ctx, allSubjects)
	if err != nil {
		return fmt.Errorf("find the end of the spend stream: %w", err)
	}
	for {
		moved, err := l.behind(end.Sequence)
		if moved == nil {
			return err
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return fmt.Errorf("catch up with spend: %w", ctx.Err())
		}
	}
}

// behind returns a channel to wait on, or nil if the ledger has reached seq or never will.
func (l *Follower) behind(seq uint64) (<-chan struct{}, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failure != nil || l.totals.Seq >= seq {
		return nil, l.failure
	}
	if l.advanced == nil {
		l.advanced = make(chan struct{})
	}
	return l.advanced, nil
}

// Keep writes checkpoints, archives past days and purges the stream, until ctx ends.
// The active dispatcher runs it, though a second does no harm.
//
// It folds the stream anew from the last checkpoint, so it never holds up the Ledger's readers.
func (l *Follower) WriteCheckpoints(ctx context.Context) {
	for pause := checkpointEvery; broker.Sleep(ctx, pause); {
		began := time.Now()
		round, cancel := context.WithTimeout(ctx, 10*time.Minute)
		err := l.store.compact(round, l.budget())
		cancel()
		if err != nil && ctx.Err() == nil && !broker.IsConflict(err) {
			l.store.log.Warn("cannot checkpoint spend; the stream grows until it can", "error", err)
		}
		// Large totals get a tenth of the time; a long round that only waited for NATS must not put off the next for hours.
		pause = min(max(checkpointEvery, 10*time.Since(began)), 10*checkpointEvery)
	}
}
