package spend

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/segmentio/encoding/json"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/broker/brokertest"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

var quiet = slog.New(slog.DiscardHandler)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line may choose another
	goleak.VerifyTestMain(m)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, conn *broker.Conn) *Writer {
	t.Helper()
	w, err := Open(t.Context(), conn, quiet)
	must(t, err)
	t.Cleanup(func() { _ = w.Close(t.Context()) }) // a test may leave entries unwritten on purpose
	return w
}

func newWriter(t testing.TB) *Writer { return open(t, brokertest.Connect(t, brokertest.Start(t))) }

// run follows the stream until the test ends or stop is called.
func run(t testing.TB, f *Follower) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		if err := f.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	stop = func() { cancel(); wg.Wait() }
	t.Cleanup(stop)
	return stop
}

func follow(t testing.TB, w *Writer) *Follower {
	f := w.Follow(inUTC, func(work.Owner) {})
	run(t, f)
	must(t, f.CatchUp(t.Context()))
	return f
}

func write(w *Writer, entries ...Entry) {
	var stored <-chan struct{}
	for _, e := range entries {
		stored = w.Write(e)
	}
	<-stored
}

func systemBalance(t *testing.T, f *Follower, now time.Time) budget.Balance {
	t.Helper()
	must(t, f.CatchUp(t.Context()))
	return f.Balances(now, alice).System
}

func usage(t *testing.T, w *Writer) []UsageRow {
	t.Helper()
	rows, err := readUsage(t.Context(), w, inUTC, Filter{From: "2000-01-01", To: "2999-01-01"})
	must(t, err)
	return rows
}

// readUsage returns the rows in order of day, owner, model, team and provider.
func readUsage(ctx context.Context, w *Writer, p *policy.Policy, filter Filter) (rows []UsageRow, err error) {
	snapshot, err := w.Snapshot(ctx, p.Budget)
	if err != nil {
		return nil, err
	}
	_, err = snapshot.Usage(ctx, p, filter, func(row UsageRow) *apierror.Problem {
		rows = append(rows, row)
		return nil
	})
	order := func(r UsageRow) []string { return []string{r.Day, r.Key, r.User, r.Model, r.Team, r.Provider} }
	slices.SortFunc(rows, func(a, b UsageRow) int { return slices.Compare(order(a), order(b)) })
	return rows, err
}

func TestAHoldCountsOnceFromPendingToSettled(t *testing.T) {
	w, now := newWriter(t), time.Now()
	changed := make(chan work.Owner, 1)
	f := w.Follow(inUTC, func(o work.Owner) { changed <- o })
	run(t, f)
	write(w, holdOf(1, now, 1))
	must(t, f.CatchUp(t.Context()))

	f.Hold(now, attemptID(2), alice, "m", 10)
	held := budget.Balance{Held: 11}
	everywhere := budget.ByScope{System: held, Key: held, User: held}
	expect(t, "pending", f.Balances(now, alice), budget.NewBalances(everywhere, everywhere))
	expect(t, "open holds", len(f.OpenHolds()), 2)
	write(w, holdOf(2, now, 10))
	expect(t, "stored", systemBalance(t, f, now), held)
	expect(t, "open holds", len(f.OpenHolds()), 2)

	w.Write(settleOf(2, 4))
	expect(t, "changed", <-changed, alice)
	w.Write(Entry{Kind: Forfeit, Attempt: attemptID(1)})
	expect(t, "changed", <-changed, alice)
	expect(t, "spend", f.Spend(now).Users, []status.Spender{{Owner: alice, Balance: budget.Balance{Spent: 5}}})
	expect(t, "open holds", len(f.OpenHolds()), 0)
}

func TestManyProcessesOpenAndWriteAtOnce(t *testing.T) {
	server, now := brokertest.Start(t), time.Now()
	var wg sync.WaitGroup
	for range 8 {
		conn := brokertest.Connect(t, server)
		wg.Go(func() {
			w, err := Open(t.Context(), conn, quiet)
			if err == nil {
				for range 500 {
					w.Write(unheldOf(alice, now, 0))
				}
				err = w.Close(t.Context())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	expect(t, "usage", usage(t, open(t, brokertest.Connect(t, server))),
		[]UsageRow{{Day: utc.Day(now), Owner: alice, Model: "m", Calls: 4000, Usage: work.Usage{Input: 8000, Output: 12000}}})
}

// unsure stores each of the first few messages, and says that it timed out.
type unsure struct {
	jetstream.JetStream

	left int
}

func (u *unsure) Publish(ctx context.Context, subject string, data []byte, opts ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	ack, err := u.JetStream.Publish(ctx, subject, data, opts...)
	u.left--
	if u.left >= 0 {
		return nil, context.DeadlineExceeded
	}
	return ack, err
}

func TestARetriedBatchCountsOnce(t *testing.T) {
	conn, now := brokertest.Connect(t, brokertest.Start(t)), time.Now()
	conn.JS = &unsure{conn.JS, 3}
	w := open(t, conn)
	write(w, unheldOf(alice, now, 5))
	last, err := w.store.last(t.Context(), entrySubject)
	must(t, err)
	if last.Sequence < 4 {
		t.Fatalf("the batch was stored %d times, want 4", last.Sequence)
	}
	expect(t, "balance", systemBalance(t, follow(t, w), now), budget.Balance{Spent: 5})
}

// restartable is a server that comes back on the same port.
type restartable struct {
	*broker.Server

	cfg broker.ServerConfig
}

func startRestartable(t *testing.T) *restartable {
	r := &restartable{cfg: broker.ServerConfig{Listen: "127.0.0.1:0", DataDir: t.TempDir(), SyncEvery: time.Minute}}
	r.start(t)
	r.cfg.Listen = strings.TrimPrefix(r.URL(), "nats://")
	t.Cleanup(func() { r.Stop() })
	return r
}

func (r *restartable) start(t *testing.T) {
	server, err := broker.StartServer(r.cfg, quiet)
	must(t, err)
	r.Server = server
}

func TestWritingAndFollowingOutlastARestart(t *testing.T) {
	t.Parallel()
	server, now := startRestartable(t), time.Now()
	w := open(t, brokertest.Connect(t, server.Server))
	f := follow(t, w)
	write(w, holdOf(1, now, 10))

	server.Stop()
	stored := w.Write(settleOf(1, 4))
	const calls = 400 // with names that JSON makes six times as long, several times max_payload
	for n := range calls {
		stored = w.Write(unheldOf(work.Owner{User: fmt.Sprint(n, strings.Repeat("<", 1000))}, now, 1))
	}
	select {
	case <-stored:
		t.Fatal("stored with no server")
	default:
	}
	server.start(t)
	<-stored
	expect(t, "balance", systemBalance(t, f, now), budget.Balance{Spent: 4 + calls})
}

func TestCloseSaysWhatWasLost(t *testing.T) {
	server := brokertest.Start(t)
	w := open(t, brokertest.Connect(t, server))
	server.Stop()
	w.Write(settleOf(1, 4))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := w.Close(ctx); err == nil || !strings.HasPrefix(err.Error(), "1 spend entries") {
		t.Fatalf("Close: %v", err)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	for _, subject := range []string{entrySubject, headSubject} {
		w := newWriter(t)
		_, err := w.store.conn.JS.Publish(t.Context(), subject, []byte(`{"v":2,"lines":"new","current":"new"}`))
		must(t, err)
		f := w.Follow(inUTC, nil)
		_, err = w.Snapshot(t.Context(), utc)
		for _, err := range []error{err, f.Run(t.Context()), f.CatchUp(t.Context())} {
			if !errors.Is(err, errNewerFormat) {
				t.Errorf("%s: got %v", subject, err)
			}
		}
	}
}

// BenchmarkCall is the whole cost of a call's entries: written, stored and folded by one follower.
func BenchmarkCall(b *testing.B) {
	for _, held := range []bool{false, true} {
		b.Run(fmt.Sprint("held=", held), func(b *testing.B) {
			writer, now := newWriter(b), time.Now()
			f := follow(b, writer)
			b.ResetTimer()
			for n := range b.N {
				e := inTeam(unheldOf(work.Owner{User: fmt.Sprint(n % 10_000)}, now, 0), "web")
				if held {
					writer.Write(inTeam(holdOf(n, now, 10), "web"))
					e = settleOf(n, 4)
				}
				if stored := writer.Write(e); n%5000 == 0 || n == b.N-1 {
					writer.flush()
					<-stored
				}
			}
			must(b, f.CatchUp(b.Context()))
		})
	}
}

func BenchmarkFollowerWithAMillionUsers(b *testing.B) {
	f := new(Writer).Follow(inUTC, nil)
	for n := range 1_000_000 {
		f.totals.openDay(noon).add(payer{Owner: work.Owner{User: fmt.Sprint(n)}}, noon, budget.Balance{Spent: policy.Money(1 + n)})
	}
	f.Spend(noon)
	b.Run("Balances", func(b *testing.B) {
		for b.Loop() {
			f.Balances(noon, alice)
		}
	})
	b.Run("Spend", func(b *testing.B) {
		for b.Loop() {
			f.Spend(noon)
		}
	})
}

func TestNoEntryIsLargerThanItsBound(t *testing.T) {
	const most = math.MaxInt64
	name := strings.Repeat("<", 200)
	e := Entry{
		Kind: Forfeit, Attempt: attempt.ID{Epoch: most, N: most}, At: time.Now().In(time.FixedZone("", 3600)), Amount: most,
		Owner: work.Owner{Key: name, User: name}, Model: name, Team: name, Provider: name, Choices: most, Held: true, UserBudget: true,
		Multiplier: most,
		Usage:      work.Usage{Input: most, Cached: most, CacheWrite: most, Output: most, Reasoning: most, Estimated: true},
	}
	data, err := json.Marshal(batch{Format: format, Writer: rand.Text(), N: most, Lines: []line{{e, most}}})
	must(t, err)
	if len(data) > maxEncodedSize(e) {
		t.Errorf("it takes %d bytes, over its bound of %d", len(data), maxEncodedSize(e))
	}
}
