package core

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/compact"
	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	ms  = time.Millisecond
	sec = time.Second
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// mustPolicy reads a policy. Unless it has its own, it gets the unlimited providers p and q.
func mustPolicy(t testing.TB, text string) *policy.Policy {
	t.Helper()
	if !strings.Contains(text, "providers:") {
		text += "\nproviders: {p: {url: 'http://p.test/v1'}, q: {url: 'http://q.test/v1'}}"
	}
	p, err := policy.Parse([]byte(text), policy.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// withKeys adds keys, given as pairs of name and tier.
func withKeys(p *policy.Policy, pairs ...string) *policy.Policy {
	for pair := range slices.Chunk(pairs, 2) {
		p.Keys[pair[0]] = &policy.Key{Name: pair[0], Tier: pair[1]}
	}
	return p
}

// fakeBudgets keeps balances by the day, in UTC.
type fakeBudgets struct {
	day      int
	balances map[budget.ID]budget.Balance
	// atHold is how the balances stood just after each hold.
	atHold map[attempt.ID]budget.Balances
}

func (p *fakeBudgets) Balances(now time.Time, o work.Owner) budget.Balances {
	if now.YearDay() != p.day {
		p.day = now.YearDay()
		for name, a := range p.balances {
			p.balances[name] = budget.Balance{Held: a.Held}
		}
	}
	names := budget.IDs(&policy.Policy{}, o)
	return budget.Balances{User: p.balances[names[0]], Key: p.balances[names[2]], System: p.balances[names[6]]}
}

func (p *fakeBudgets) Hold(now time.Time, id attempt.ID, o work.Owner, _ string, amount policy.Money) {
	p.add(o, 0, amount)
	if p.atHold != nil {
		p.atHold[id] = p.Balances(now, o)
	}
}

func (p *fakeBudgets) add(o work.Owner, spent, held policy.Money) {
	for _, name := range budget.IDs(&policy.Policy{}, o) {
		a := p.balances[name]
		p.balances[name] = budget.Balance{Spent: a.Spent + spent, Held: a.Held + held}
	}
}

// A sent is a call that reached the simulated provider.
type sent struct {
	Grant

	at      time.Duration
	job     work.Job
	outcome attempt.Outcome
}

type ended struct {
	Abandoned

	at time.Duration
}

type event struct {
	do    func()
	order int
	slot  int32
}

// sim runs a core in simulated time, as its shell would.
type sim struct {
	*Core

	t          testing.TB
	budgetView *fakeBudgets
	provider   func(sent) attempt.Outcome
	settled    func(sent) // called after each Report
	quiet      func()     // called whenever the core has nothing more to do for now

	at            time.Duration
	due           time.Duration
	events        compact.Heap[time.Duration, *event]
	planned       int
	specs         map[string]work.Job
	sent          []sent
	ended         []ended
	breakers      []BreakerChange
	homesReported []Home
	accountAlerts []AccountFault
}

func newSim(t testing.TB, p *policy.Policy) *sim {
	s := &sim{
		t: t, budgetView: &fakeBudgets{day: noon.YearDay(), balances: map[budget.ID]budget.Balance{}}, due: never,
		specs: map[string]work.Job{}, provider: answerIn(100 * ms), settled: func(sent) {}, quiet: func() {},
		events: compact.NewHeap[time.Duration](&compact.Order[*event]{
			Index:  func(e *event) *int32 { return &e.slot },
			Before: func(a, b *event) bool { return a.order < b.order },
		}),
	}
	s.Core = New(p, s.budgetView, 1)
	s.SetSlots(100_000)
	s.BeginTerm(noon, 1, true, nil)
	return s
}

func answerIn(took time.Duration) func(sent) attempt.Outcome {
	return func(call sent) attempt.Outcome {
		size := call.job.Size
		return attempt.Outcome{Verdict: attempt.Answered, Took: took, Usage: work.Usage{Input: size.Input, Output: size.Output}}
	}
}

func fail(verdict attempt.Verdict, status int, message string) attempt.Outcome {
	return attempt.Outcome{Verdict: verdict, Took: 10 * ms, Failure: &attempt.Failure{Status: status, Message: message}}
}

// script makes the provider give these outcomes, and answer after that.
func (s *sim) script(outcomes ...attempt.Outcome) {
	s.provider = func(call sent) attempt.Outcome {
		if len(outcomes) == 0 {
			return answerIn(100 * ms)(call)
		}
		next := outcomes[0]
		outcomes = outcomes[1:]
		return next
	}
}

func chat(key, user, model string) work.Job {
	return work.Job{
		Owner: work.Owner{Key: key, User: user}, Tier: "free", Endpoint: api.Chat, Model: model,
		MaxWait: time.Hour, Size: work.Size{Input: 100, InputMax: 100, Output: 100, Choices: 1},
	}
}

func async(job work.Job) work.Job {
	job.Async, job.MaxWait = true, 24*time.Hour
	return job
}

func (s *sim) time() time.Time { return noon.Add(s.at) }

func (s *sim) after(wait time.Duration, do func()) {
	s.planned++
	s.events.Set(&event{do: do, order: s.planned}, s.at+wait)
}

// every does something n times, gap apart, starting now.
func (s *sim) every(gap time.Duration, n int, do func(i int)) {
	var next func(i int)
	next = func(i int) {
		do(i)
		if i+1 < n {
			s.after(gap, func() { next(i + 1) })
		}
	}
	s.after(0, func() { next(0) })
}

// add queues n copies of a job, and returns the id of the last.
func (s *sim) add(n int, job work.Job) string {
	if job.Key != "" && s.policy.Keys[job.Key] == nil { // as ingress admits no job without its key
		withKeys(s.policy, job.Key, "standard")
	}
	for range n {
		job.ID = fmt.Sprint("job", len(s.specs))
		s.specs[job.ID] = job
		s.Add(s.time(), job, uint64(len(s.specs)), 0)
	}
	return job.ID
}

// run lets time pass.
func (s *sim) run(span time.Duration) {
	end := s.at + span
	for s.dispatch(); ; s.dispatch() {
		next := s.due
		if s.events.Len() > 0 {
			_, at := s.events.First()
			next = min(next, at)
		}
		if next > end {
			s.at = end
			return
		}
		for s.at = next; s.events.Len() > 0; {
			e, at := s.events.First()
			if at > s.at {
				break
			}
			s.events.Remove(e)
			e.do()
		}
	}
}

func (s *sim) dispatch() {
	for range 10_000 {
		step := s.Dispatch(s.time())
		s.breakers = append(s.breakers, step.Breakers...)
		s.homesReported = append(s.homesReported, step.Homes...)
		s.accountAlerts = append(s.accountAlerts, step.AccountFaults...)
		for _, end := range step.Abandoned {
			s.ended = append(s.ended, ended{end, s.at})
		}
		for _, grant := range step.Grants {
			s.call(grant)
		}
		s.due = never
		if !step.Wake.IsZero() {
			s.due = step.Wake.Sub(noon)
		}
		if s.due > s.at {
			s.quiet()
			return
		}
	}
	s.t.Fatalf("the core spins at %v", s.at)
}

func (s *sim) call(grant Grant) {
	call := sent{Grant: grant, at: s.at, job: s.specs[grant.Job]}
	call.outcome = s.provider(call)
	call.outcome.Attempt, call.outcome.Job = grant.Attempt, grant.Job
	if m := s.policy.Model(grant.Model); m != nil {
		call.outcome.Cost = m.Price.Cost(call.outcome.Usage.Input, 0, call.outcome.Usage.Output)
	}
	s.sent = append(s.sent, call)
	s.after(call.outcome.Took, func() {
		s.budgetView.add(grant.Owner, call.outcome.Cost, -grant.Hold)
		s.MoneyChanged(s.time(), grant.Owner)
		s.Report(s.time(), call.outcome)
		s.settled(call)
	})
}

func (s *sim) where(keep func(sent) bool) (kept []sent) {
	for _, call := range s.sent {
		if keep(call) {
			kept = append(kept, call)
		}
	}
	return kept
}

func (s *sim) count(keep func(sent) bool) (n int) {
	for _, call := range s.sent {
		if keep(call) {
			n++
		}
	}
	return n
}

func answered(call sent) bool         { return call.outcome.Verdict == attempt.Answered }
func to(model string) func(sent) bool { return func(call sent) bool { return call.Model == model } }
func from(user string) func(sent) bool {
	return func(call sent) bool { return call.Owner.User == user }
}

// models returns the models that were called, in order.
func (s *sim) models() string {
	var names []string
	for _, call := range s.sent {
		names = append(names, call.Model)
	}
	return strings.Join(names, " ")
}

// wantEnd checks that exactly one job has ended, in a problem that has these words.
func (s *sim) wantEnd(code apierror.Code, words ...string) ended {
	s.t.Helper()
	if len(s.ended) != 1 || s.ended[0].Problem == nil || s.ended[0].Problem.Code != code {
		s.t.Fatalf("ends: got %+v, want one %s", s.ended, code)
	}
	for _, word := range words {
		if message := s.ended[0].Problem.Message; !strings.Contains(message, word) {
			s.t.Errorf("%q lacks %q", message, word)
		}
	}
	return s.ended[0]
}

func want[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantBetween[T int | float64 | time.Duration](t testing.TB, what string, got, low, high T) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s: got %v, want %v to %v", what, got, low, high)
	} else {
		t.Logf("%s: %v", what, got)
	}
}

func waitPercentile(calls []sent, percent int) time.Duration {
	var waits []time.Duration
	for _, call := range calls {
		waits = append(waits, call.Waited)
	}
	slices.Sort(waits)
	return waits[(len(waits)*percent+99)/100-1]
}

// excess returns by how much the fullest window holds more than rate, which is a second's worth, allows.
func excess(calls []sent, rate float64, weight func(sent) float64) (most float64) {
	level, at := 0.0, time.Duration(0)
	for _, call := range calls {
		level = max(0, level-rate*(call.at-at).Seconds()) + weight(call)
		at, most = call.at, max(most, level)
	}
	return most
}

func one(sent) float64 { return 1 }
