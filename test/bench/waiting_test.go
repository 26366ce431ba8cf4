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
		await(b, "records and bodies", func() int { return int(g.streams(b).messages) }, 2*callers)
		g.reportIdleCPU(b, 15*time.Second) // as long as it takes each to be sent a keepalive
	})
	b.Run("LongPolls", func(b *testing.B) { measurePolls(b, begin(b), callers, 5*time.Minute, 15*time.Second) })
	// This adds the cost of the requests themselves, if each poll is for so short a time.
	b.Run("RenewedPolls", func(b *testing.B) { measurePolls(b, begin(b), callers, 30*time.Second, 30*time.Second) })
}

func measurePolls(b *testing.B, g *gateway, callers int, wait, window time.Duration) {
	ctx, stop := context.WithCancel(b.Context())
	var polls sync.WaitGroup
	defer polls.Wait()
	defer stop()
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers}}
	request := proc.Chat(bench.DefaultModel, strings.Repeat("word ", 10_000))
	for range callers {
		url := g.APIURL + "/v1/jobs/" + g.Caller().Submit(b, request) + "?wait=" + wait.String()
		polls.Go(func() { pollUntilDone(ctx, b, client, url) })
	}
	g.reportIdleCPU(b, window)
}

func (g *gateway) reportIdleCPU(b *testing.B, window time.Duration) {
	time.Sleep(3 * time.Second) // for the last bodies to be synced
	defer g.profile(b, "")()
	window, before := scaled(window), g.metric(b, cpuSeconds)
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
