package dispatcher

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/dispatcher/internal/core"
	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
	"github.com/sluice/sluice/pkg/simulator"
)

// billPolicy has a zone, and a dollar amount for each of its eight budgets.
const billPolicy = `
providers: {sim: {url: "http://sim.test/v1", api: [chat, responses, messages]}}
models:
  m:
    provider: sim
    max_output: 200
    price:
      {input: 3, cached_input: 0.3, cache_write: 3.75, cache_write_1h: 6, output: 15,
       long_context: {from: 1500, input: 6, output: 22.5}, service_tiers: {priority: 2, flex: 0.5, fast: 2.5}}
tiers: {member: {daily_budget: %[2]v, monthly_budget: %[3]v}}
teams: {web: {daily_budget: %[6]v, monthly_budget: %[7]v}}
keys:
  - {name: a, key: sk-a-0123456789abcdef, tier: member, names_users: true, team: web, daily_budget: %[4]v, monthly_budget: %[5]v}
  - {name: b, key: sk-b-0123456789abcdef, tier: member, names_users: true, team: web, daily_budget: %[4]v, monthly_budget: %[5]v}
  - {name: c, key: sk-c-0123456789abcdef, tier: member, names_users: true, daily_budget: %[4]v, monthly_budget: %[5]v}
budget: {timezone: %[1]s, daily: %[8]v, monthly: %[9]v}
`

var billTariff = &simulator.Tariff{
	Rates:           simulator.Rates{Input: 3, CachedInput: 0.3, CacheWrite: 3.75, CacheWrite1h: 6, Output: 15},
	LongContext:     simulator.Rates{Input: 6, CachedInput: 0.6, CacheWrite: 7.5, CacheWrite1h: 12, Output: 22.5},
	LongContextFrom: 1500, ServiceTiers: map[string]float64{"priority": 2, "flex": 0.5, "fast": 2.5}, DowngradeEvery: 5,
}

var billScopes = [...]string{"user", "key", "team", "system"}

// The real dialects, core and stored spend run here against a provider that keeps its own bill, for two hours of
// simulated time around a month's end at which the clocks change. Each seed makes another of the eight budgets the tightest.
func TestBooksMatchTheProvidersBill(t *testing.T) {
	monthEnds := []struct {
		zone string
		at   time.Time
	}{
		{"America/Havana", time.Date(2026, 11, 1, 4, 0, 0, 0, time.UTC)},   // the month's first hour comes twice
		{"America/Asuncion", time.Date(2023, 10, 1, 4, 0, 0, 0, time.UTC)}, // its first midnight is skipped
	}
	// The NATS client pools its timers, and one of simulated time would crash a later test. Two collections empty a sync.Pool.
	t.Cleanup(func() {
		runtime.GC()
		runtime.GC()
	})
	for seed := range 8 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				end := monthEnds[(seed+seed/2)%2]
				time.Sleep(time.Until(end.at.Add(-40 * time.Minute)))
				r := newBillRun(t, uint64(seed), end.zone)
				for round := range 60 {
					for range 6 {
						r.submit()
					}
					r.dispatch()
					time.Sleep(2 * time.Minute) // so that calls run across each event
					if round%17 == 8 {
						r.reload()
					}
					if round%19 == 11 {
						r.takeOver()
					}
					r.finish(r.random.IntN(len(r.running) + 1))
				}
				for len(r.running) > 0 {
					r.finish(len(r.running))
					r.dispatch()
				}
				r.audit()
			})
		})
	}
}

type billJob struct {
	work.Job

	request dialect.Request
	seq     uint64
	queued  time.Time
}

type billedCall struct {
	grant   attempt.Grant
	outcome attempt.Outcome
	owner   work.Owner
}

type billRun struct {
	t        *testing.T
	random   *rand.Rand
	zone     string
	limits   [2 * len(billScopes)]float64 // in dollars, in the policy's order
	tightest int
	policy   *policy.Policy
	provider *simulator.Simulator

	writer   *spend.Writer
	follower *spend.Follower
	unfollow func()
	core     *core.Core
	epoch    uint64

	submitted uint64
	jobs      map[string]billJob
	running   []billedCall
	billed    map[string]int64 // by the provider, for each budget and period
	refusals  int              // by the tightest budget
	months    map[string]bool
}

func newBillRun(t *testing.T, seed uint64, zone string) *billRun {
	r := &billRun{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), zone: zone, tightest: int(seed),
		limits:   [...]float64{2, 2, 4, 4, 8, 8, 12, 12},
		provider: simulator.New(simulator.Config{Tariff: billTariff, Tokens: 300, CacheTokens: 1 << 20}),
		jobs:     map[string]billJob{}, billed: map[string]int64{}, months: map[string]bool{},
	}
	r.limits[r.tightest] /= 16
	r.parsePolicy()

	quiet := slog.New(slog.DiscardHandler)
	server, err := broker.StartServer(broker.ServerConfig{Listen: "off", DataDir: t.TempDir(), SyncEvery: time.Hour}, quiet)
	r.must(err)
	conn, err := broker.Connect(broker.ConnConfig{Embedded: server}, quiet)
	r.must(err)
	r.writer, err = spend.Open(t.Context(), conn, quiet)
	r.must(err)
	r.unfollow = func() {}
	t.Cleanup(func() {
		r.unfollow()
		r.must(r.writer.Close(context.Background()))
		conn.Close()
		server.Stop()
		time.Sleep(time.Minute) // for goroutines that end on a timer
	})
	r.takeOver()
	return r
}

func (r *billRun) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *billRun) parsePolicy() {
	values := []any{r.zone}
	for _, limit := range r.limits {
		values = append(values, limit)
	}
	var err error
	r.policy, err = policy.Parse(fmt.Appendf(nil, billPolicy, values...), policy.Options{})
	r.must(err)
}

// reload raises the tightest budget a little.
func (r *billRun) reload() {
	r.limits[r.tightest] += 1.0 / 64
	r.parsePolicy()
	r.follower.SetPolicy(r.policy)
	r.core.SetPolicy(time.Now(), r.policy)
}

// takeOver starts a dispatcher that knows only what is stored, and what the workers are running.
func (r *billRun) takeOver() {
	r.unfollow()
	follower := r.writer.Follow(r.policy, func(work.Owner) {})
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- follower.Run(ctx) }()
	r.follower, r.unfollow = follower, func() { cancel(); r.must(<-done) }
	r.must(follower.CatchUp(ctx))

	r.epoch++
	r.core = core.New(r.policy, follower, r.epoch)
	r.core.SetSlots(1000)
	for seq := range r.submitted {
		if job, ok := r.jobs[fmt.Sprint(seq+1)]; ok {
			r.core.Add(time.Now(), job.Job, job.seq, time.Since(job.queued))
		}
	}
	r.core.BeginTerm(time.Now(), r.epoch, r.epoch == 1, nil)
	for _, call := range r.running {
		r.core.Adopt(time.Now(), attempt.Running{Attempt: call.grant.Attempt, Job: call.grant.Job})
	}
}

func pickOne[T any](r *billRun, options ...T) T { return options[r.random.IntN(len(options))] }

func (r *billRun) submit() {
	owner := work.Owner{Key: pickOne(r, "a", "b", "c"), User: pickOne(r, "x", "y")}
	text := owner.User + strings.Repeat(" word", pickOne(r, 5, 300, 1100, 1500))
	endpoint, fields := pickOne(r, api.Chat, api.Responses, api.Messages), []string{`"model":"m"`, pickOne(r, `"stream":true`, `"stream":false`)}
	messages := fmt.Sprintf(`[{"role":"user","content":%q}]`, text)
	tier := pickOne(r, "", `"service_tier":"priority"`, `"service_tier":"fast"`, `"service_tier":"flex"`, `"service_tier":"auto"`)
	switch endpoint {
	case api.Chat:
		fields = append(fields, `"messages":`+messages, tier, pickOne(r, "", `"max_tokens":30`), pickOne(r, "", `"n":3`))
	case api.Responses:
		fields = append(fields, `"input":`+messages, tier, pickOne(r, "", `"max_output_tokens":5000`))
	default:
		fields = append(fields, `"messages":`+messages, `"max_tokens":150`, pickOne(r, "", `"speed":"fast"`),
			pickOne(r, "", `"cache_control":{"type":"ephemeral"}`, `"cache_control":{"type":"ephemeral","ttl":"1h"}`),
			pickOne(r, "", `"context_management":{"edits":[{"type":"compact_20260112","trigger":{"type":"input_tokens","value":1000}}]}`))
	}
	request, problem := dialect.Read(endpoint, []byte("{"+strings.Join(slices.DeleteFunc(fields, func(f string) bool { return f == "" }), ",")+"}"))
	if problem != nil {
		r.t.Fatal(problem.Message)
	}
	r.submitted++
	job := billJob{request: request, seq: r.submitted, queued: time.Now(), Job: work.Job{
		Owner: owner, ID: fmt.Sprint(r.submitted), Tier: "member", Endpoint: endpoint, Model: "m",
		Size: request.Size, Async: r.random.IntN(4) == 0, MaxWait: time.Hour,
	}}
	r.jobs[job.ID] = job
	r.core.Add(time.Now(), job.Job, job.seq, 0)
}

func (r *billRun) dispatch() {
	for {
		now := time.Now()
		step := r.core.Dispatch(now)
		tightest := []string{"daily", "monthly"}[r.tightest%2]
		for _, abandoned := range step.Abandoned {
			delete(r.jobs, abandoned.Job)
			if p := abandoned.Problem; p.Code == apierror.BudgetExceeded && strings.Contains(p.Message, tightest) && strings.Contains(p.Message, billScopes[r.tightest/2]) {
				r.refusals++
			}
		}
		for _, grant := range step.Grants {
			r.writer.Write(holdEntry(r.policy, grant, now))
			r.call(grant, now)
		}
		if step.Wake.IsZero() || step.Wake.After(now) {
			return
		}
	}
}

// call does what a worker does, and checks the provider's bill against the charge, the hold and each budget.
func (r *billRun) call(grant core.Grant, now time.Time) {
	job, before := r.jobs[grant.Job], r.provider.Stats().Bill
	tally := r.exchange(job, grant.Spec)
	bill, cost := r.provider.Stats().Bill-before, job.Size.Cost(r.policy, grant.Spec, tally.Reported, tally.Billing)
	if int64(cost) != bill || bill == 0 || cost > grant.Hold {
		r.t.Errorf("billed %d, charged %d and held %d for %+v with %+v", bill, cost, grant.Hold, job.Size, tally)
	}
	r.running = append(r.running, billedCall{grant.Grant, attempt.Outcome{
		Attempt: grant.Attempt, Job: grant.Job, Verdict: attempt.Answered, Usage: tally.Reported, Cost: cost,
	}, job.Owner})

	local := now.In(r.policy.Budget.Timezone)
	r.months[local.Format("2006-01")] = true
	for scope, payer := range []string{job.Key + job.User, job.Key, r.policy.TeamOf(job.Key), "all"} {
		for period, layout := range []string{"2006-01-02", "2006-01"} {
			name := fmt.Sprint(billScopes[scope], " ", payer, " ", local.Format(layout))
			r.billed[name] += bill
			if limit := r.limits[2*scope+period]; payer != "" && float64(r.billed[name]) > limit*1e9 {
				r.t.Errorf("%s was billed %d, past its budget of $%v", name, r.billed[name], limit)
			}
		}
	}
}

func (r *billRun) exchange(job billJob, target *policy.Target) dialect.Tally {
	side, err := dialect.ForProvider(job.Endpoint)
	r.must(err)
	body := dialect.FitCap(job.Endpoint, job.request.Body,
		dialect.CapRule{Asked: job.Size.Output, MaxOutput: target.MaxOutput, Default: job.Size.DefaultCap(target), Binding: true})
	var stream dialect.Stream
	if job.request.Stream {
		body, stream, err = side.(dialect.Streamer).Open(body, dialect.StreamOptions{AskUsage: true, Choices: job.Size.Choices})
		r.must(err)
	}
	answer := httptest.NewRecorder()
	r.provider.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, job.Endpoint.Spec().Path, bytes.NewReader(body)))
	if stream == nil {
		tally, _ := side.Inspect(answer.Body.Bytes())
		return tally
	}
	for events, kind := sse.NewReader(answer.Body, 1<<20), dialect.Filler; kind != dialect.End; {
		event, err := events.Next()
		r.must(err)
		_, kind, _ = stream.Follow(nil, event)
	}
	return stream.Tally()
}

// finish settles the n oldest calls.
func (r *billRun) finish(n int) {
	ended := r.running[:n]
	r.running = r.running[n:]
	for i, call := range ended {
		stored := r.writer.Write(spend.Entry{
			Kind: spend.Settle, Attempt: call.grant.Attempt, Owner: call.owner, Model: "m", At: time.Now(),
			Amount: call.outcome.Cost, Usage: call.outcome.Usage, Held: true,
		})
		if i == n-1 {
			<-stored
		}
	}
	r.must(r.follower.CatchUp(r.t.Context()))
	for _, call := range ended {
		delete(r.jobs, call.grant.Job)
		r.core.MoneyChanged(time.Now(), call.owner)
		r.core.Report(time.Now(), call.outcome)
	}
}

// audit compares the stored usage with the bill.
func (r *billRun) audit() {
	snapshot, err := r.writer.Snapshot(r.t.Context(), r.policy.Budget)
	r.must(err)
	var cost policy.Money
	var used work.Usage
	_, err = snapshot.Usage(r.t.Context(), r.policy, spend.Filter{From: "2000-01-01", To: "2100-01-01"}, func(row spend.UsageRow) *apierror.Problem {
		cost += row.Cost
		used.Input, used.Cached, used.Output = used.Input+row.Input, used.Cached+row.Cached, used.Output+row.Output
		return nil
	})
	r.must(err)
	bill := r.provider.Stats()
	if want := (work.Usage{Input: bill.InputTokens, Cached: bill.CachedTokens, Output: bill.OutputTokens}); int64(cost) != bill.Bill || used != want {
		r.t.Errorf("the books have %d for %+v, and the bill %d for %+v", cost, used, bill.Bill, want)
	}
	if r.refusals == 0 || len(r.months) != 2 || bill.CachedTokens == 0 {
		r.t.Errorf("the run shows too little: %d refusals, %d months, %d cached tokens", r.refusals, len(r.months), bill.CachedTokens)
	}
	r.t.Logf("%d calls cost %s; the tightest budget refused %d", bill.Answered, cost, r.refusals)
}
