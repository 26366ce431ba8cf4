package spend

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"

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
	b, err := Open(t.Context(), conn, quiet)
	must(t, err)
	t.Cleanup(func() { _ = b.Close(t.Context()) }) // a test may leave entries unwritten on purpose
	return b
}

func newWriter(t testing.TB) *Writer { return open(t, brokertest.Connect(t, brokertest.Start(t))) }

// run follows the stream until the test ends or stop is called.
func run(t testing.TB, l *Follower) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		if err := l.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	stop = func() { cancel(); wg.Wait() }
	t.Cleanup(stop)
	return stop
}

func follow(t testing.TB, b *Writer) *Follower {
	l := b.Follow(utc, func(work.Owner) {})
	run(t, l)
	must(t, l.CatchUp(t.Context()))
	return l
}

func write(b *Writer, entries ...Entry) {
	var stored <-chan struct{}
	for _, e := range entries {
		stored = b.Write(e)
	}
	<-stored
}

func systemBalance(t *testing.T, l *Follower, now time.Time) budget.Balance {
	t.Helper()
	must(t, l.CatchUp(t.Context()))
	return l.Balances(now, alice).System
}

func usage(t *testing.T, b *Writer) []UsageRow {
	t.Helper()
	rows, err := b.Usage(t.Context(), utc, "2000-01-01", "2999-01-01")
	must(t, err)
	return rows
}

func TestAHoldCountsOnceFromPendingToSettled(t *testing.T) {
	b, now := newWriter(t), time.Now()
	changed := make(chan work.Owner, 1)
	l := b.Follow(utc, func(o work.Owner) { changed <- o })
	run(t, l)
	write(b, holdOf(1, now, 1))
	must(t, l.CatchUp(t.Context()))

	l.Hold(now, attemptID(2), alice, "m", 10)
	held := budget.Balance{Held: 11}
	expect(t, "pending", l.Balances(now, alice), budget.Balances{System: held, Key: held, User: held})
	expect(t, "open holds", len(l.OpenHolds()), 2)
	write(b, holdOf(2, now, 10))
	expect(t, "stored", systemBalance(t, l, now), held)
	expect(t, "open holds", len(l.OpenHolds()), 2)

	b.Write(settleOf(2, 4))
	expect(t, "changed", <-changed, alice)
	b.Write(Entry{Kind: Forfeit, Attempt: attemptID(1)})
	expect(t, "changed", <-changed, alice)
	expect(t, "spend", l.Spend(now).Users, []status.Spender{{Owner: alice, Balance: budget.Balance{Spent: 5}}})
	expect(t, "open holds", len(l.OpenHolds()), 0)
}

func TestManyProcessesOpenAndWriteAtOnce(t *testing.T) {
	server, now := brokertest.Start(t), time.Now()
	var wg sync.WaitGroup
	for range 8 {
		conn := brokertest.Connect(t, server)
		wg.Go(func() {
			b, err := Open(t.Context(), conn, quiet)
			if err == nil {
				for range 500 {
					b.Write(unheldOf(alice, now, 0))
				}
				err = b.Close(t.Context())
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
	if u.left--; u.left >= 0 {
		return nil, context.DeadlineExceeded
	}
	return ack, err
}

func TestARetriedBatchCountsOnce(t *testing.T) {
	conn, now := brokertest.Connect(t, brokertest.Start(t)), time.Now()
	conn.JS = &unsure{conn.JS, 3}
	b := open(t, conn)
	write(b, unheldOf(alice, now, 5))
	last, err := b.store.last(t.Context(), entrySubject)
	must(t, err)
	if last.Sequence < 4 {
		t.Fatalf("the batch was stored %d times, want 4", last.Sequence)
	}
	expect(t, "account", systemBalance(t, follow(t, b), now), budget.Balance{Spent: 5})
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
	b := open(t, brokertest.Connect(t, server.Server))
	l := follow(t, b)
	write(b, holdOf(1, now, 10))

	server.Stop()
	stored := b.Write(settleOf(1, 4))
	const calls = 400 // with names that JSON makes six times as long, several times max_payload
	for n := range calls {
		stored = b.Write(unheldOf(work.Owner{User: fmt.Sprint(n, strings.Repeat("<", 1000))}, now, 1))
	}
	select {
	case <-stored:
		t.Fatal("stored with no server")
	default:
	}
	server.start(t)
	<-stored
	expect(t, "account", systemBalance(t, l, now), budget.Balance{Spent: 4 + calls})
}

func TestCloseSaysWhatWasLost(t *testing.T) {
	server := brokertest.Start(t)
	b := open(t, brokertest.Connect(t, server))
	server.Stop()
	b.Write(settleOf(1, 4))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := b.Close(ctx); err == nil || !strings.HasPrefix(err.Error(), "1 spend entries") {
		t.Fatalf("Close: %v", err)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	for _, subject := range []string{entrySubject, headSubject} {
		b := newWriter(t)
		_, err := b.store.conn.JS.Publish(t.Context(), subject, []byte(`{"v":2,"lines":"new","current":"new"}`))
		must(t, err)
		l := b.Follow(utc, nil)
		_, err = b.Usage(t.Context(), utc, "2026-01-01", "2026-01-01")
		for _, err := range []error{err, l.Run(t.Context()), l.CatchUp(t.Context())} {
			if !errors.Is(err, errNewerFormat) {
				t.Errorf("%s: got %v", subject, err)
			}
		}
	}
}

func TestUsageRefusesABadRange(t *testing.T) {
	b := newWriter(t)
	for _, days := range [][2]string{{"", "2026-01-01"}, {"2026-01-01", "2026-02-30"}, {"2026-01-02", "2026-01-01"}} {
		if _, err := b.Usage(t.Context(), utc, days[0], days[1]); !errors.Is(err, ErrBadRange) {
			t.Errorf("%q: got %v", days, err)
		}
	}
}

// BenchmarkCall is the whole cost of a call's entries: written, stored and folded by one ledger.
func BenchmarkCall(b *testing.B) {
	for _, held := range []bool{false, true} {
		b.Run(fmt.Sprint("held=", held), func(b *testing.B) {
			book, now := newWriter(b), time.Now()
			l := follow(b, book)
			b.ResetTimer()
			for n := range b.N {
				e := unheldOf(work.Owner{User: fmt.Sprint(n % 10_000)}, now, 0)
				if held {
					book.Write(holdOf(n, now, 10))
					e = settleOf(n, 4)
				}
				if stored := book.Write(e); n%5000 == 0 || n == b.N-1 {
					book.flush()
					<-stored
				}
			}
			must(b, l.CatchUp(b.Context()))
		})
	}
}

func BenchmarkLedgerWithAMillionUsers(b *testing.B) {
	l := new(Writer).Follow(utc, nil)
	for n := range 1_000_000 {
		l.totals.openDay(noon).add(work.Owner{User: fmt.Sprint(n)}, noon, budget.Balance{Spent: policy.Money(1 + n)})
	}
	l.Spend(noon)
	b.Run("Accounts", func(b *testing.B) {
		for b.Loop() {
			l.Balances(noon, alice)
		}
	})
	b.Run("Spend", func(b *testing.B) {
		for b.Loop() {
			l.Spend(noon)
		}
	})
}
