package faults

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/test/proc"
)

func TestNoEventIsLostToAKill(t *testing.T) {
	t.Parallel()
	var (
		up      atomic.Bool
		mu      sync.Mutex
		eventOf = map[string]string{} // by job, from the first attempt on
		taken   = map[string]bool{}
	)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // its sender has been killed
		}
		job, event := gjson.GetBytes(body, "data.id").Str, r.Header.Get("Webhook-Id")+" "+gjson.GetBytes(body, "type").Str
		mu.Lock()
		defer mu.Unlock()
		if first, seen := eventOf[job]; seen && first != event {
			t.Errorf("%s had the event %s, and then %s", job, first, event)
		}
		eventOf[job] = event
		if up.Load() {
			taken[job] = true
		} else {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer receiver.Close()
	awaitEvents := func(tried, delivered int) {
		proc.Await(t, fmt.Sprintf("%d events tried and %d delivered", tried, delivered), func() bool {
			mu.Lock()
			defer mu.Unlock()
			return len(eventOf) >= tried && len(taken) >= delivered
		})
	}

	const jobs = 200
	r := newRig(t, "concurrency: 8", fmt.Sprintf(`tiers: {vip: {rate: 1000, burst: 1000}}
keys: [{name: shop, key: shop-key, tier: vip, webhook: {url: %q, secret: s}}]`, receiver.URL))
	sluice := r.serve(everyRole)
	caller := sluice.Caller().With("Authorization", "Bearer shop-key")
	submit(t, caller, "early", 10)
	submit(t, caller, "held", jobs-10)
	awaitEvents(1, 0)
	r.release()
	r.awaitCalls("held", 30)
	sluice.Restart() // while jobs finish, and the receiver is down
	up.Store(true)
	awaitEvents(0, 60)
	sluice.Restart() // while events are delivered
	awaitEvents(jobs, jobs)
}
