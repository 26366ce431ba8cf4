// Package liveness decides which other processes are alive, from when each was last heard.
// The dispatcher judges workers and ingresses alike by it. It has no I/O and no clock of its own.
package liveness

import "time"

const (
	// silenceTimeout is how long a process may be silent before it counts as dead.
	silenceTimeout = 4 * time.Second
	// ReportWindow is long enough to hear every living process at least once.
	ReportWindow = 1200 * time.Millisecond
	// CheckInterval is how often [Monitor.Check] must be called.
	CheckInterval = 250 * time.Millisecond
	// maxCheckGap is the longest time between two checks that does not count as a stall of this process.
	maxCheckGap = 4 * CheckInterval
)

// Peer is what is known of the life of one other process.
type Peer struct {
	last  time.Time // when it was last heard, or else first mentioned
	heard bool
	left  bool
}

// Mentioned returns a peer that is known only second hand, as from a stored job. Its silence counts from now.
func Mentioned(now time.Time) Peer { return Peer{last: now} }

// Hear records a report from the process itself.
func (p *Peer) Hear(now time.Time) { *p = Peer{last: now, heard: true} }

// Leave records that the process has said it is exiting, so that nobody need wait for its silence.
func (p *Peer) Leave() { p.left = true }

// HeardSince reports whether the process itself has reported at or after a time.
func (p *Peer) HeardSince(since time.Time) bool { return p.heard && !p.last.Before(since) }

// Silence returns how long the process has been silent.
func (p *Peer) Silence(now time.Time) time.Duration { return now.Sub(p.last) }

// Dead reports whether the process has left, or has been silent since before the [Monitor.Cutoff].
func (p *Peer) Dead(cutoff time.Time) bool { return p.left || p.last.Before(cutoff) }

// A Monitor knows since when this process has been able to hear the others.
// Their silence proves nothing while this process is itself stalled or cut off from NATS.
type Monitor struct {
	listeningSince time.Time
	lastCheck      time.Time
	reconnects     uint64
}

// NewMonitor returns a monitor for a process that starts to listen now, after so many reconnections to NATS.
func NewMonitor(now time.Time, reconnects uint64) *Monitor {
	return &Monitor{listeningSince: now, lastCheck: now, reconnects: reconnects}
}

// Check takes the state of the connection, and notices whether messages may have been missed since the last check.
func (m *Monitor) Check(now time.Time, connected bool, reconnects uint64) {
	if !connected || reconnects != m.reconnects || now.Sub(m.lastCheck) > maxCheckGap {
		m.listeningSince = now
	}
	m.lastCheck, m.reconnects = now, reconnects
}

// HeardAll reports whether this process has listened for long enough to know of every living process.
func (m *Monitor) HeardAll(now time.Time) bool { return now.Sub(m.listeningSince) >= ReportWindow }

// Cutoff returns the time since which a process must have been heard to count as alive.
// It is zero, which all pass, until this process has listened for the whole timeout.
func (m *Monitor) Cutoff(now time.Time) time.Time {
	cutoff := now.Add(-silenceTimeout)
	if m.listeningSince.After(cutoff) {
		return time.Time{}
	}
	return cutoff
}
