// Package control holds the policy in force, and what operators change at run time:
// the policy file, created keys and teams, and pauses.
package control

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/tick"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	// The record is polled, because a KV watch can take ten seconds to notice that its node is gone.
	pollEvery   = 200 * time.Millisecond
	pollTimeout = 700 * time.Millisecond

	// warnAfterFailures is how many reads in a row must fail before a warning is logged.
	warnAfterFailures = 10
)

// Control is one process's view of the policy and of what operators have changed. It is safe for concurrent use.
type Control struct {
	conn    *broker.Conn
	log     *slog.Logger
	current atomic.Pointer[published]

	// syncing is held around each read of the store, so that an older record never replaces a newer.
	syncing sync.Mutex
	seen    revision

	mu        sync.Mutex
	file      *policy.Policy
	fileError string
	record    record
	// keptClosed says that keys were once created, though the record may not show it.
	keptClosed bool
}

// published is the State in force, with the channel that is closed when another replaces it.
type published struct {
	state   *State
	changed chan struct{}
}

// Open returns once the created keys and the pauses are loaded. It keeps trying until ctx ends.
func Open(ctx context.Context, conn *broker.Conn, first *policy.Policy, log *slog.Logger) (*Control, error) {
	c := &Control{conn: conn, log: log, file: first}
	c.update(func() {}) // publish a first State
	tries := 0
	err := broker.Retry(ctx, func(ctx context.Context) error {
		_, _, err := c.sync(ctx)
		tries++
		if err != nil && tries == warnAfterFailures {
			log.Warn("waiting for JetStream", "error", err)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("load created keys and pauses: %w", err)
	}
	if err := c.checkPolicy(first); err != nil {
		return nil, err
	}
	return c, nil
}

// State returns what is in force.
func (c *Control) State() *State { return c.current.Load().state }

// Changed returns a channel that is closed at the next change. Take it before State, so as to miss none.
func (c *Control) Changed() <-chan struct{} { return c.current.Load().changed }

// SetPolicy puts a policy in force in place of the file's, unchecked.
func (c *Control) SetPolicy(p *policy.Policy) {
	c.update(func() { c.file, c.fileError = p, "" })
}

// KeepClosed has this process ask every caller for a key, whatever the store shows. It stores nothing.
func (c *Control) KeepClosed() {
	c.update(func() { c.keptClosed = true })
}

// update runs change under the lock, publishes the State that results, and wakes those who wait on Changed.
func (c *Control) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	next := &published{newState(c.file, c.record, c.fileError), make(chan struct{})}
	next.state.Keyless = next.state.Keyless && !c.keptClosed
	if old := c.current.Swap(next); old != nil {
		close(old.changed)
	}
}

// Run follows what other processes change, and returns nil when ctx ends.
// While NATS is away, what was last seen stays in force.
func (c *Control) Run(ctx context.Context) error {
	for failures := 0; tick.Wait(ctx, pollEvery); {
		pollCtx, cancel := context.WithTimeout(ctx, pollTimeout)
		_, _, err := c.sync(pollCtx)
		cancel()
		if err == nil {
			failures = 0
			continue
		}
		failures++
		if failures == warnAfterFailures {
			c.log.Warn("cannot read created keys and pauses; the last seen stay in force", "error", err)
		}
	}
	return nil
}

// sources returns the two things that a State is made from. Neither may be modified.
func (c *Control) sources() (*policy.Policy, record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.file, c.record
}

// invalidf returns an error that is the operator's to correct, which the admin API answers with a 400.
func invalidf(format string, args ...any) error {
	return apierror.Newf(apierror.InvalidRequest, format, args...)
}
