package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/sluice/sluice/test/proc"
)

var (
	long = flag.Bool("long", false, "run 10,000 jobs, and every fault on every kind of process")
	seed = flag.Uint64("seed", 0, "the seed of the schedule; by default 1, or with -long a new one")
)

func TestMain(m *testing.M) { proc.Main(m) }

// A plan is the size of a run.
type plan struct {
	jobs, rpm int
	faults    []fault
}

func newPlan(t *testing.T) plan {
	chosen := *seed
	if chosen == 0 {
		chosen = 1
		if *long {
			chosen += rand.Uint64N(1_000_000)
		}
	}
	t.Logf("seed %d", chosen)
	random := rand.New(rand.NewPCG(chosen, 0))
	if *long {
		return plan{jobs: 10_000, rpm: 9000, faults: fullSchedule(random)}
	}
	return plan{jobs: 600, rpm: 6000, faults: shortSchedule(random)}
}

// A whole answer costs one dollar, and so does its hold. Key capped can afford only some of its jobs.
const policy = `
providers: {sim: {url: "${PROVIDER}"}}
models:
  m: {provider: sim, rpm: %d, concurrency: %d, max_output: 10, price: {input: 0, output: 100000}}
budget: {daily: 1000000, timezone: %s}
tiers: {ample: {burst: 100000, rate: 10000}}
keys:
  - {name: open, key: open-secret, tier: ample}
  - {name: capped, key: capped-secret, tier: ample, daily_budget: %d}
`

const concurrency = 40

// cappedEvery says which jobs are key capped's, and it has the money for three quarters of them.
const cappedEvery = 10

func (p plan) cappedBudget() int { return p.jobs / cappedEvery * 3 / 4 }

// system is two processes of each role on three NATS nodes.
type system struct {
	t       *testing.T
	cluster proc.Cluster
	roles   map[string][]*proc.Sluice

	providerLog string
	logRead     int // bytes
	logged      []*call
	byNumber    map[int64]*call
}

func startSystem(t *testing.T, p plan) *system {
	s := &system{t: t, cluster: proc.StartCluster(t), roles: map[string][]*proc.Sluice{}, providerLog: filepath.Join(t.TempDir(), "calls")}
	s.byNumber = map[int64]*call{}
	provider := proc.Simulate(t, "--tokens", "10", "--latency", "100ms", "--log", s.providerLog)
	file := proc.PolicyFile(t, fmt.Sprintf(policy, p.rpm, concurrency, proc.NoonZone(), p.cappedBudget()), provider.URL)
	for _, role := range []string{"dispatcher", "worker", "ingress"} {
		for range 2 { // all at once, as an orchestrator would, so that they race to make the streams
			s.roles[role] = append(s.roles[role], proc.Launch(t, proc.Env{
				"SLUICE_ROLES": role, "SLUICE_POLICY": file, "SLUICE_NATS_URL": s.cluster.URL(), "SLUICE_REPLICAS": "3",
			}))
		}
	}
	for _, processes := range s.roles {
		for _, process := range processes {
			process.AwaitReady()
		}
	}
	return s
}

func TestChaos(t *testing.T) {
	t.Parallel()
	p := newPlan(t)
	s := startSystem(t, p)
	pace, callers := proc.WatchPace(t), newCallers(t, s.roles["ingress"], p.jobs)

	// Each fault gets its share of the jobs and a batch, and strikes while they are both arriving and leaving.
	var outages []outage
	for i, f := range p.faults {
		callers.startBatch()
		before := len(s.calls())
		callers.submitUpTo(p.jobs * (i + 1) / len(p.faults))
		proc.Await(t, "calls to flow", func() bool { return len(s.calls()) >= before+f.afterCalls })
		outages = append(outages, s.inject(f))
		callers.wait()
	}
	callers.awaitResults()
	lines := callers.awaitBatches()

	a := audit{t: t, plan: p, jobs: callers.jobs, lines: lines, calls: s.calls()}
	a.oneResultEach(callers.finished())
	a.repeatsAreBounded(outages)
	a.budgetHeld(s.spend(), outages)
	t.Logf("the pace held with δ = %s", pace.Check(a.arrivals(), p.rpm).Round(time.Millisecond))
}
