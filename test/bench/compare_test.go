package bench

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/bench"
)

// The names of the usual contenders. Ratios are taken against the baseline.
const (
	baseline = "proxy"
	sluice   = "sluice"
)

// A contender is one way to reach the provider.
type contender struct{ name, url string }

// lineUp returns Sluice, the baseline, and nginx where it is installed.
func lineUp(b *testing.B, g *gateway, providerURL string) []contender {
	all := []contender{{sluice, g.APIURL}, {baseline, startProxy(b, providerURL)}}
	if url, installed := startNginx(b, providerURL); installed {
		all = append(all, contender{"nginx", url})
	}
	return all
}

// scores holds each contender's figure for each round.
type scores map[string][]float64

// interleave measures every contender in each round, in an order that rotates, so that changes in the machine's load fall on all alike.
func interleave(contenders []contender, rounds int, measure func(contender) float64) scores {
	s := scores{}
	for round := range rounds {
		for i := range contenders {
			c := contenders[(round+i)%len(contenders)]
			s[c.name] = append(s[c.name], measure(c))
		}
	}
	return s
}

// report gives each contender's median, and logs the rounds so that their spread can be seen.
func (s scores) report(b *testing.B, unit string) {
	b.Helper()
	var rounds []byte
	for _, name := range slices.Sorted(maps.Keys(s)) {
		b.ReportMetric(median(s[name]), name+"-"+unit)
		rounds = fmt.Appendf(rounds, " %s %.5g", name, s[name])
	}
	b.Logf("%s by round:%s", unit, rounds)
}

// ratio is the median of the rounds' own ratios.
func (s scores) ratio(of, to string) float64 {
	ratios := slices.Clone(s[of])
	for round := range ratios {
		ratios[round] /= s[to][round]
	}
	return median(ratios)
}

// above takes one contender's figure off the others', round by round.
func (s scores) above(floor string) scores {
	added := scores{}
	for name, rounds := range s {
		for round, figure := range rounds {
			if name != floor {
				added[name] = append(added[name], figure-s[floor][round])
			}
		}
	}
	return added
}

func median(figures []float64) float64 {
	sorted := slices.Sorted(slices.Values(figures))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// busy is the usual load: 1 KB prompts from 5,000 users over 64 connections.
func busy(d time.Duration) bench.Plan {
	return bench.Plan{Connections: 64, Users: 5000, PromptBytes: 1024, Duration: d}
}

func to(url string, plan bench.Plan) bench.Plan {
	plan.URL = url
	return plan
}

func start(b *testing.B, plan bench.Plan) *bench.Run {
	b.Helper()
	plan.Timeout = cmp.Or(plan.Timeout, 2*time.Minute)
	run, err := bench.Start(b.Context(), plan)
	if err != nil {
		b.Fatal(err)
	}
	return run
}

// send runs a plan of which every call should succeed.
func send(b *testing.B, plan bench.Plan) bench.Report {
	b.Helper()
	return whole(b, start(b, plan).Wait())
}

func whole(b *testing.B, report bench.Report) bench.Report {
	b.Helper()
	if report.Succeeded != report.Calls {
		b.Errorf("%d of %d calls succeeded: %+v", report.Succeeded, report.Calls, report.Outcomes)
	}
	return report
}

// warm fills each contender's pools of connections and buffers.
func warm(b *testing.B, contenders []contender, plan bench.Plan) {
	plan.Duration /= 3
	for _, c := range contenders {
		send(b, to(c.url, plan))
	}
}
