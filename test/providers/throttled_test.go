package providers

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/pkg/simulator"
)

func TestThrottledJob(t *testing.T) { inLayouts(t, testThrottledJob, oneProcess, rolesApart) }

func testThrottledJob(t *testing.T, l layout) {
	const delay = 200 * time.Millisecond
	g := l.start(t, everyAPI+quickRetries+`models: {"*": {provider: sim}}`, simulator.Config{Faults: []simulator.Fault{
		{Kind: simulator.RateLimited, Model: "busy", Delay: delay, Times: 5},
		{Kind: simulator.RateLimited, Model: "full", Delay: time.Minute},
	}})

	t.Run("waits as told, more often than it has attempts", func(t *testing.T) {
		g.wantAnswer(t, chat, plain, g.ask(t, chat, "busy", plain))
		calls := g.received("busy")
		equal(t, "calls", len(calls), 6)
		for i, call := range calls[1:] {
			if gap := call.Time.Sub(calls[i].Time); gap < delay {
				t.Errorf("call %d came %s after one that was told to wait %s", i+2, gap, delay)
			}
		}
	})

	t.Run("says why when its wait runs out", func(t *testing.T) {
		r := g.ask(t, chat, "full", plain, "Sluice-Max-Wait", "3s")
		if r.status != http.StatusServiceUnavailable || r.get("error.code").Str != "queue_timeout" || !strings.Contains(r.problem(), "429") {
			t.Errorf("want queue_timeout with the provider's 429 as its cause, got %s", r)
		}
		equal(t, "X-Should-Retry", r.header.Get("X-Should-Retry"), "false")
		equal(t, "calls", len(g.received("full")), 1)
	})
}
