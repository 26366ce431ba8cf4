package webhook

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/broker/brokertest"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/pkg/policy"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fixture is a sender for two keys: dead, whose receiver never answers, and good.
type fixture struct {
	Config

	t     *testing.T
	ahead atomic.Int64 // of the sender's clock
}

func start(t *testing.T, maxPending int) *fixture {
	t.Parallel()
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // or the server would not notice a hang-up
		if r.URL.Path == "/dead" {
			<-r.Context().Done()
		}
	}))
	t.Cleanup(receiver.Close)
	p := must(policy.Parse(fmt.Appendf(nil, `
providers: {sim: {url: %[1]q}}
models: {m: {provider: sim}}
keys:
  - {name: dead, key: dead-key, webhook: {url: "%[1]s/dead", secret: s}}
  - {name: good, key: good-key, webhook: {url: "%[1]s/good", secret: s}}
`, receiver.URL), policy.Options{}))
	conn := brokertest.Connect(t, brokertest.Start(t))
	f := &fixture{t: t, Config: Config{Metrics: metrics.New(), Log: slog.New(slog.DiscardHandler)}}
	f.Now = func() time.Time { return time.Now().Add(time.Duration(f.ahead.Load())) }
	f.Control, f.Jobs = must(control.Open(t.Context(), conn, p, f.Log)), must(store.Open(t.Context(), conn, f.Metrics, f.Log))
	f.Jobs.UseKeys(func(name string) *policy.Key { return p.Keys[name] })
	s := newSender(f.Config)
	s.maxPending, s.client.Timeout = maxPending, 0
	var running sync.WaitGroup
	running.Go(func() { s.run(t.Context()) })
	t.Cleanup(running.Wait)
	return f
}

func (f *fixture) add(key string, events int) {
	for range events {
		must(0, f.Jobs.AddEvent(f.t.Context(), store.Event{Key: key, Type: "batch.completed", Object: store.NewID()}))
	}
}

// await waits until the metrics have a line.
func (f *fixture) await(line string) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), time.Minute)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		page := httptest.NewRecorder()
		f.Metrics.Handler().ServeHTTP(page, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
		if strings.Contains(page.Body.String(), "sluice_webhook_"+line+"\n") {
			return
		}
	}
	f.t.Fatalf("the metrics never had %s", line)
}

func TestADeadReceiverCostsAnotherKeyNeitherTimeNorRoom(t *testing.T) {
	f := start(t, 100)
	f.add("dead", 130)
	f.await(`dropped_events_total{key="dead"} 30`)
	f.await(`pending_events{key="dead"} 100`)
	f.add("good", 20)
	f.await(`attempts_total{key="good",outcome="delivered"} 20`)
	f.await(`pending_events{key="good"} 0`)
	f.await(`dropped_events_total{key="good"} 0`)
}

func TestEventsAreDroppedAfterADay(t *testing.T) {
	f := start(t, maxPending)
	f.add("dead", maxKeyAttempts+5)
	f.await(fmt.Sprint(`pending_events{key="dead"} `, maxKeyAttempts+5))
	f.ahead.Store(int64(store.EventLifetime))
	f.await(`dropped_events_total{key="dead"} 5`) // the others are under way
}
