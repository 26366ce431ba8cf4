package spend

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/internal/work"
)

// Run keeps the Follower up to date until ctx ends, and then returns nil. It outlasts any outage,
// and fails only if the connection is closed or spend was stored in a newer format.
func (f *Follower) Run(ctx context.Context) error {
	err := f.store.follow(ctx, f.resumePoint, func(m message) error {
		f.notify(f.fold(m))
		return nil
	})
	if ctx.Err() != nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failure = fmt.Errorf("follow spend: %w", err)
	f.wakeWaitersLocked()
	return f.failure
}

// resumePoint returns the sequence after which to read on. It starts again from a checkpoint
// if the stream does not continue from what is folded.
func (f *Follower) resumePoint(ctx context.Context) (uint64, error) {
	f.mu.Lock()
	continues, seq, stored := f.loaded, f.totals.Seq, f.totals.Stored
	f.mu.Unlock()
	if continues && seq > 0 {
		// After a power cut the server may have lost messages, and given their numbers to others.
		last, err := f.store.first(ctx, seq)
		if err != nil {
			return 0, err
		}
		continues = last.Sequence > seq || last.Time.Equal(stored)
	}
	for ; ; continues = false {
		if !continues {
			// Read past the checkpoint too: alone, it could show less spent than the Follower already does.
			t, _, err := f.store.read(ctx, f.budget())
			if err != nil {
				return 0, err
			}
			seq = t.Seq
			f.notify(f.replace(t))
		}
		if seq, ok, err := f.store.resume(ctx, seq); ok || err != nil {
			return seq, err
		}
	}
}

// replace puts newly read totals in force, and returns the owners whose holds they may have closed.
func (f *Follower) replace(t *totals) (changed []work.Owner) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range f.openHoldsLocked() {
		changed = append(changed, e.Owner)
		if compareAttempts(e.Attempt, t.LastHold) <= 0 {
			f.dropPendingLocked(e.Attempt)
		}
	}
	t.budget, t.Sheets = f.totals.budget, nil
	f.totals, f.loaded = t, true
	f.assignAllLocked()
	f.wakeWaitersLocked()
	return changed
}

// fold counts one message. A pending hold that it brings is counted by the totals from then on.
func (f *Follower) fold(m message) []work.Owner {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, line := range m.Lines {
		if line.Kind == Hold {
			f.dropPendingLocked(line.Attempt)
		}
		if (line.Kind == Hold || line.unheld()) && !line.knowsTeam() {
			f.assignLocked(line.Owner.Key)
		}
	}
	f.wakeWaitersLocked()
	return f.totals.fold(m)
}

func (f *Follower) notify(changed []work.Owner) {
	for _, o := range changed {
		f.changed(o)
	}
}

func (f *Follower) wakeWaitersLocked() {
	if f.advanced != nil {
		close(f.advanced)
		f.advanced = nil
	}
}

// CatchUp returns once all that was stored before the call is counted. It needs Run.
func (f *Follower) CatchUp(ctx context.Context) error {
	last, err := f.store.last(ctx, allSubjects)
	if err != nil {
		return fmt.Errorf("find the end of the spend stream: %w", err)
	}
	for {
		advanced, err := f.behind(last.Sequence)
		if advanced == nil {
			return err
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return fmt.Errorf("catch up with spend: %w", ctx.Err())
		}
	}
}

// behind returns a channel to wait on, or nil if the follower has reached seq or never will.
func (f *Follower) behind(seq uint64) (<-chan struct{}, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failure != nil || f.totals.Seq >= seq {
		return nil, f.failure
	}
	if f.advanced == nil {
		f.advanced = make(chan struct{})
	}
	return f.advanced, nil
}
