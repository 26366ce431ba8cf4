package overview

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// maxListed bounds the keys, and the users, in each list of a Status.
const maxListed = 20

// Local is what this process knows by itself, without hearing from the others.
type Local struct {
	Policy     *policy.Policy
	Pauses     []work.Selector
	Blocks     []work.Selector
	Connected  bool  // to NATS
	StoreError error // why an embedded server takes no job
	Losses     []status.Loss
	Batches    []*batch.Batch // those that are open
}

// pauseOf returns the pause that covers something, or nil, and whether a block does. Its own pause goes before a wider one.
func (l Local) pauseOf(s work.Selector) (_ *work.Selector, blocked bool) {
	pause, paused := s.FirstCovering(l.Pauses, l.Policy)
	if !paused {
		return nil, false
	}
	if slices.Contains(l.Pauses, s) {
		pause = s
	}
	_, blocked = s.FirstCovering(l.Blocks, l.Policy)
	return &pause, blocked
}

// paused reports whether any pause covers a target.
func (l Local) paused(target status.Model) bool {
	_, paused := work.Selector{Model: target.Name, Provider: target.Provider}.FirstCovering(l.Pauses, l.Policy)
	return paused
}

// Status returns the state of the whole system.
func (r *Recorder) Status(now time.Time, local Local) Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, dispatcher := r.figuresLocked(now, local)
	traffic, money := trafficFindings(s, r.demandLocked(now, s, dispatcher), dispatcher.Stalls), moneyFindings(s.Spend, dispatcher)
	s.Traffic, s.Money = traffic[0], money[0]
	s.Health, s.Notices = healthFindings(s, local, r.meanLocked(now).queueFull, now.Sub(r.started) <= silentAfter)
	late := lateWork(s.Backlogs)
	s.Batches, s.Backlogs = batchesView(local.Batches, s.Backlogs)
	rest := slices.Concat(s.Notices, traffic[1:], money[1:], late, stalledBatches(s.Batches))
	s.Notices = append(append([]Finding{}, atLevel(rest, Critical)...), atLevel(rest, Warning)...)
	s.Keys, s.Users = heaviest(s.Keys), heaviest(s.Users)
	return s
}

// figuresLocked returns a Status with no findings and every caller, and the dispatcher's status that it rests on.
func (r *Recorder) figuresLocked(now time.Time, local Local) (Status, status.Dispatcher) {
	mean := r.meanLocked(now)
	s := Status{
		Rates:  Rates{Offered: round(mean.offered), Refused: round(mean.refused), Sent: round(mean.sent)},
		Models: []Model{}, Pauses: append([]work.Selector{}, local.Pauses...), Blocks: append([]work.Selector{}, local.Blocks...),
	}
	var dispatcher status.Dispatcher // left empty if the latest is stale, so that old figures are not shown as current
	if !r.dispatcherAt.IsZero() && now.Sub(r.dispatcherAt) <= silentAfter {
		dispatcher = r.dispatcher
		s.Rates.Limit = r.rateLimit.perSecond(dispatcher.Models, local)
		s.Queue = queueView(dispatcher)
		s.Spend = spendView(now, dispatcher, local.Policy)
		s.Spend.PerHour = r.spendPerHourLocked(now)
		s.Parked, s.Backlogs = dispatcher.Parked, backgroundView(dispatcher.Backlogs)
		pools := map[string][]status.Model{}
		for _, m := range dispatcher.Models {
			if m.Member != nil {
				pools[m.Name] = append(pools[m.Name], m)
			} else {
				s.Models = append(s.Models, modelView(m, local))
			}
		}
		for _, members := range pools {
			s.Models = append(s.Models, poolView(members, local))
		}
		slices.SortFunc(s.Models, func(a, b Model) int { return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.Name, b.Name)) })
	}
	s.Keys, s.Users = r.callerLoadsLocked(now, dispatcher).ranked(local)
	s.Processes = r.processesLocked(now, dispatcher.Process, local.Policy.Digest)
	return s, dispatcher
}

// meanLocked returns the calls a second of the last rateSeconds.
func (r *Recorder) meanLocked(now time.Time) (mean calls) {
	from, to := r.settled(now, rateSeconds)
	for n := from; n < to; n++ {
		mean.add(r.secondLocked(n).calls, 1/float64(to-from))
	}
	return mean
}

func queueView(d status.Dispatcher) *Queue {
	q := &Queue{
		Queued: d.Queued, Running: d.Running, Slots: d.Slots, OldestWait: round(d.OldestWait.Seconds()), ExpectedWait: expectedWait(d),
		InLine: movingJobs(d).Jobs, Paused: d.Paused, Background: d.BackgroundQueued,
	}
	q.Stalled = max(0, q.Queued-q.InLine-q.Paused-q.Background)
	return q
}

func modelView(m status.Model, local Local) Model {
	view := Model{Name: m.Name, Queued: m.Queued, Condition: conditionOf(m, local)}
	if own := (work.Selector{Model: m.Name}); slices.Contains(local.Pauses, own) {
		view.PausedBy = &own
	}
	return view
}

func conditionOf(m status.Model, local Local) Condition {
	view := Condition{
		Provider: m.Provider, Breaker: m.Breaker, RPM: round(m.RPM),
		OpenFor: round(m.OpenFor.Seconds()), ThrottledFor: round(m.ThrottledFor.Seconds()),
		Running: m.Running, LastError: m.LastError, SilentFor: round(m.SilentFor.Seconds()), Unanswered: m.Unanswered,
	}
	view.PausedBy, view.Blocked = local.pauseOf(work.Selector{Model: m.Name, Provider: m.Provider})
	view.Paused = view.PausedBy != nil
	if m.Outage != nil {
		view.OpenOnlyFor = m.Outage.OnlyFor
	}
	if calls := m.Successes + m.Failures; calls > 0 {
		view.SuccessRate = new(float64(m.Successes) / float64(calls))
	}
	if m.MeanLatency > 0 {
		view.MeanLatency, view.P95Latency = new(m.MeanLatency.Seconds()), new(m.P95Latency.Seconds())
	}
	return view
}

func (c Condition) outOfUse() bool { return c.Breaker != status.Closed || c.Paused || c.SilentFor > 0 }

// rank puts models in trouble first and unused ones last, for a list may run to hundreds.
func (m Model) rank() int {
	switch {
	case m.outOfUse() || slices.ContainsFunc(m.Members, Member.outOfUse):
		return 0
	case m.SuccessRate != nil || m.Queued+m.Running > 0:
		return 1
	default:
		return 2
	}
}

// processesLocked compares each policy with the active dispatcher's, whose limits are the ones in force.
func (r *Recorder) processesLocked(now time.Time, dispatcher, ownPolicy string) []Process {
	inForce := cmp.Or(r.processes[dispatcher].Policy, ownPolicy)
	list := []Process{}
	for _, p := range r.processes {
		state := Up
		switch unheard := now.Sub(p.at); {
		case unheard > forgetAfter:
			continue
		case unheard > silentAfter:
			state = Silent
		case p.Draining:
			state = Draining
		}
		list = append(list, Process{
			ID: p.ID, Host: p.Host, PID: p.PID, Version: p.Version, Roles: p.Roles, State: state,
			Uptime: math.Round(p.Uptime.Seconds()), Dispatching: p.ID == dispatcher,
			Policy: p.Policy, PolicyDiffers: p.Policy != inForce, PolicyError: p.PolicyError,
		})
	}
	slices.SortFunc(list, func(a, b Process) int {
		return cmp.Or(slices.Compare(a.Roles, b.Roles), cmp.Compare(a.Host, b.Host), cmp.Compare(a.PID, b.PID), cmp.Compare(a.ID, b.ID))
	})
	return list
}
