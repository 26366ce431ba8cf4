package bench

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/bench"
	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
	"github.com/sluice/sluice/test/proc"
)

// memberSizes are the parts of a pool's joint limit that its members have.
var memberSizes = []float64{0.1, 0.2, 0.3, 0.4}

// An account is a simulated member of a pool.
type account struct {
	*simulator.Simulator

	url string
	rpm int
}

func startAccounts(b *testing.B, jointRPM float64, config simulator.Config) (accounts []account) {
	for _, size := range memberSizes {
		config.RPM = int(size * jointRPM)
		provider, url := nodetest.Provider(b, config)
		accounts = append(accounts, account{provider, url, config.RPM})
	}
	return accounts
}

func totalOf(accounts []account) (sum simulator.Counts) {
	for _, a := range accounts {
		stats := a.Stats()
		sum.Answered += stats.Answered
		sum.Throttled += stats.Throttled
		sum.InputTokens += stats.InputTokens
		sum.CachedTokens += stats.CachedTokens
		sum.OutputTokens += stats.OutputTokens
	}
	return sum
}

// The pool's prices, in dollars for a million tokens.
const inputPrice, cachedPrice, outputPrice = 3, 0.3, 15

func poolPolicy(accounts []account, more string) string {
	var providers, names []string
	for i, a := range accounts {
		providers, names = append(providers, fmt.Sprintf("p%d: {url: %q, rpm: %d}", i, a.url, a.rpm)), append(names, fmt.Sprint("p", i))
	}
	return fmt.Sprintf("providers: {%s}\nmodels: {simulated: {provider: [%s], max_output: 1000, price: {input: %v, cached_input: %v, output: %v}}}\n%s",
		strings.Join(providers, ", "), strings.Join(names, ", "), inputPrice, cachedPrice, outputPrice, more)
}

// BenchmarkPoolBacklog has two keys, of weights 1 and 3, each keep 300 conversations waiting for a pool.
func BenchmarkPoolBacklog(b *testing.B) {
	const jointRPM, waiting = 12_000, 300
	accounts := startAccounts(b, jointRPM, simulator.Config{Latency: 50 * time.Millisecond})
	g := startGateway(b, poolPolicy(accounts, `
tiers: {light: {weight: 1}, heavy: {weight: 3}}
keys: [{name: light, key: secret-of-light-key, tier: light}, {name: heavy, key: secret-of-heavy-key, tier: heavy}]`))
	ctx, stop := context.WithCancel(b.Context())
	var callers sync.WaitGroup
	var light, heavy atomic.Int64
	for name, answers := range map[string]*atomic.Int64{"light": &light, "heavy": &heavy} {
		caller := g.Caller().With("Authorization", "Bearer secret-of-"+name+"-key")
		for i := range waiting {
			callers.Go(func() {
				for {
					reply := caller.Post(ctx, proc.Chat("simulated", fmt.Sprint("conversation ", i)))
					if ctx.Err() != nil {
						return
					}
					if reply.Status != http.StatusOK {
						b.Error(reply)
						return
					}
					answers.Add(1)
				}
			})
		}
	}
	time.Sleep(scaled(5 * time.Second))
	light.Store(0)
	heavy.Store(0)
	began := time.Now()
	time.Sleep(scaled(30 * time.Second))
	ofHeavy, all, took := float64(heavy.Load()), float64(heavy.Load()+light.Load()), time.Since(began)
	stop()
	callers.Wait()

	b.ReportMetric(100*all/took.Minutes()/jointRPM, "%-of-limits")
	b.ReportMetric(100*ofHeavy/max(1, all)/0.75, "heavy-%-of-share")
	b.ReportMetric(100*(all-ofHeavy)/max(1, all)/0.25, "light-%-of-share")
	b.ReportMetric(float64(totalOf(accounts).Throttled), "429s")
}

// BenchmarkPoolSize is the CPU time for each job with 64 members and with 2.
func BenchmarkPoolSize(b *testing.B) {
	b.Run("with room", func(b *testing.B) { poolSize(b, 64_000_000, busy(scaled(1400*time.Millisecond))) })
	b.Run("under a backlog", func(b *testing.B) {
		plan := busy(scaled(2 * time.Second))
		plan.Connections = 500
		poolSize(b, 38_400, plan)
	})
}

func poolSize(b *testing.B, jointRPM int, plan bench.Plan) {
	provider := proc.Simulate(b).URL
	var contenders []contender
	gateways := map[string]*gateway{}
	for _, members := range []int{2, 64} {
		name := fmt.Sprint(members, "-members")
		gateways[name] = startGateway(b, poolPolicy(slices.Repeat([]account{{url: provider, rpm: jointRPM / members}}, members), ""))
		contenders = append(contenders, contender{name, gateways[name].APIURL})
	}
	warm(b, contenders, plan)
	costs := interleave(contenders, 5, func(c contender) float64 {
		before := gateways[c.name].metric(b, cpuSeconds)
		calls := send(b, to(c.url, plan)).Calls
		return (gateways[c.name].metric(b, cpuSeconds) - before) * 1e6 / float64(calls)
	})
	costs.report(b, "cpu-µs/call")
	b.ReportMetric(costs.ratio("64-members", "2-members"), "64/2")
	gateways["64-members"].profileUnder(b, plan)
}
