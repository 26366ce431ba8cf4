package bench

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/bench"
	"github.com/sluice/sluice/test/proc"
)

// BenchmarkWaiting measures the CPU time of a process in which 5,000 callers wait for jobs of a paused model.
func BenchmarkWaiting(b *testing.B) {
	callers := scaled(5000)
	begin := func(b *testing.B) *gateway {
		g := startGateway(b, policyFor(proc.Simulate(b).URL, "", "queue: {max_wait: 10m}"))
		g.pause(b)
		return g
	}
	b.Run("Callers", func(b *testing.B) {
		g := begin(b)
		start(b, bench.Plan{URL: g.APIURL, Rate: 1000, Calls: callers, Users: callers, PromptBytes: 50 << 10, Stream: true})
		await(b, "callers", func() int { return int(g.metric(b, "sluice_admissions_total")) }, callers)
		g.reportIdleCPU(b)
	})
	b.Run("LongPolls", func(b *testing.B) { // as `sluice submit` makes them
		g := begin(b)
		ctx, stop := context.WithCancel(b.Context())
		var polls sync.WaitGroup
		defer polls.Wait()
		defer stop()
		client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers}}
		for range callers {
			url := g.APIURL + "/v1/jobs/" + g.Caller().Submit(b, proc.Chat(bench.DefaultModel, strings.Repeat("word ", 10_000))) + "?wait=30s"
			polls.Go(func() { pollUntilDone(ctx, b, client, url) })
		}
		g.reportIdleCPU(b)
	})
}

// reportIdleCPU measures for as long as a long poll lasts, so that each is renewed once.
func (g *gateway) reportIdleCPU(b *testing.B) {
	time.Sleep(2 * time.Second) // for the last bodies to be written
	defer g.profile(b, "")()
	window, before := scaled(30*time.Second), g.metric(b, cpuSeconds)
	time.Sleep(window)
	b.ReportMetric(100*(g.metric(b, cpuSeconds)-before)/window.Seconds(), "%core")
}

func pollUntilDone(ctx context.Context, b *testing.B, client *http.Client, url string) {
	for {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil) // the URL is well formed
		response, err := client.Do(request)
		if ctx.Err() != nil {
			return
		}
		if err != nil || response.StatusCode != http.StatusOK {
			b.Errorf("a long poll got %v, %v", response, err)
			return
		}
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
}
