package spend

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/broker/brokertest"
	"github.com/sluice/sluice/internal/budget"
	"github.com/sluice/sluice/internal/work"
)

// spendAndCompact spends 1 and checkpoints, so many times.
func spendAndCompact(t *testing.T, w *Writer, now time.Time, rounds int) {
	t.Helper()
	for range rounds {
		write(w, unheldOf(alice, now, 1))
		must(t, w.store.compact(t.Context(), utc))
	}
}

func messagesIn(t *testing.T, w *Writer, name string) uint64 {
	t.Helper()
	stream, err := w.store.conn.JS.Stream(t.Context(), name)
	must(t, err)
	return stream.CachedInfo().State.Msgs
}

func TestTheStoreLevelsOffAndKeepsOpenHolds(t *testing.T) {
	w, now := newWriter(t), time.Now()
	write(w, holdOf(1, now, 100), holdOf(2, now, 1000), Entry{Kind: Forfeit, Attempt: attemptID(2)})
	// What a crash in the middle of a checkpoint leaves behind.
	_, err := w.store.conn.JS.Publish(t.Context(), "$O."+checkpointBucket+".C.orphan", []byte("half"))
	must(t, err)
	spendAndCompact(t, w, now, 10)
	must(t, w.store.compact(t.Context(), utc)) // idle, so it writes nothing
	expect(t, "messages: two heads and a batch", messagesIn(t, w, streamName), 3)
	expect(t, "messages of two objects", messagesIn(t, w, "OBJ_"+checkpointBucket), 4)

	f := follow(t, w)
	expect(t, "reloaded", systemBalance(t, f, now), budget.Balance{Spent: 1010, Held: 100})
	expect(t, "open holds", len(f.OpenHolds()), 1)
	write(w, settleOf(1, 20), settleOf(2, 30))
	expect(t, "settled", systemBalance(t, f, now), budget.Balance{Spent: 60})
	expect(t, "usage", total(usage(t, w)), UsageRow{Calls: 12, Cost: 60})
}

func TestAFollowerLeftBehindByAPurgeReloads(t *testing.T) {
	w, now := newWriter(t), time.Now()
	f := w.Follow(inUTC, func(work.Owner) {})
	stop := run(t, f)
	write(w, unheldOf(alice, now, 100))
	must(t, f.CatchUp(t.Context()))
	stop()

	f.Hold(now, attemptID(1), alice, "m", 50)
	write(w, holdOf(1, now, 50), settleOf(1, 20))
	spendAndCompact(t, w, now, 3)
	f.Hold(now, attemptID(2), alice, "m", 7)
	run(t, f)
	expect(t, "balance", systemBalance(t, f, now), budget.Balance{Spent: 123, Held: 7})
}

func TestADeposedDispatchersCheckpointChangesNothing(t *testing.T) {
	w, now := newWriter(t), time.Now()
	spendAndCompact(t, w, now, 2)
	stale, from, err := w.store.read(t.Context(), utc)
	must(t, err)
	spendAndCompact(t, w, now, 3)
	if err := w.store.save(t.Context(), stale, from); !broker.IsConflict(err) {
		t.Fatalf("a late checkpoint: got %v, want a conflict", err)
	}
	expect(t, "balance", systemBalance(t, follow(t, w), now), budget.Balance{Spent: 5})
}

func TestALostCheckpointIsMadeUpForByTheOneBefore(t *testing.T) {
	w, now := newWriter(t), time.Now()
	for round := range int64(2) {
		spendAndCompact(t, w, now, 1)
		h, err := w.store.head(t.Context())
		must(t, err)
		must(t, w.store.checkpoints.Delete(t.Context(), h.Current.Object))
		expect(t, "calls", total(usage(t, w)).Calls, 3*round+1)
		spendAndCompact(t, w, now, 2)
	}
}

func TestMissingAndUnreadableMessagesStopNoReader(t *testing.T) {
	w, now := newWriter(t), time.Now()
	write(w, unheldOf(alice, now, 1))
	write(w, unheldOf(alice, now, 2))
	_, err := w.store.conn.JS.Publish(t.Context(), entrySubject, []byte("junk"))
	must(t, err)
	write(w, unheldOf(alice, now, 4))
	must(t, w.store.stream.DeleteMsg(t.Context(), 2))
	expect(t, "balance", systemBalance(t, follow(t, w), now), budget.Balance{Spent: 5})
}

func TestAFollowerFollowsAStreamThatLostItsEnd(t *testing.T) {
	server, now := brokertest.Start(t), time.Now()
	w := open(t, brokertest.Connect(t, server))
	changed := make(chan work.Owner, 10)
	f := w.Follow(inUTC, func(o work.Owner) { changed <- o })
	stop := run(t, f)
	write(w, holdOf(1, now, 100))
	must(t, f.CatchUp(t.Context()))
	stop()

	must(t, w.store.conn.JS.DeleteStream(t.Context(), streamName))
	write(open(t, brokertest.Connect(t, server)), unheldOf(alice, now, 3)) // takes the hold's sequence
	run(t, f)
	<-changed
	expect(t, "balance", systemBalance(t, f, now), budget.Balance{Spent: 3})
}

func TestPastDaysMoveToTheArchive(t *testing.T) {
	w, now := newWriter(t), time.Now()
	sum := newTotals(utc)
	for _, ago := range []int{401, 399, 10, 1, 0} {
		at := now.AddDate(0, 0, -ago)
		put(sum, at, unheldOf(alice, at, 1))
	}
	sum.Seq = 0 // none of that was in the stream
	must(t, w.store.save(t.Context(), sum, head{}))
	expect(t, "days of usage in the checkpoint", len(sum.Sheets), 2)

	day := func(ago int) string { return utc.Day(now.AddDate(0, 0, -ago)) }
	days := func(rows []UsageRow) (days []string) {
		for _, row := range rows {
			days = append(days, row.Day)
		}
		return days
	}
	expect(t, "all days", days(usage(t, w)), []string{day(399), day(10), day(1), day(0)})
	rows, err := readUsage(t.Context(), w, inUTC, Filter{From: day(10), To: day(1)})
	must(t, err)
	expect(t, "a range", days(rows), []string{day(10), day(1)})

	newer := jetstream.ObjectMeta{Name: day(10), Metadata: map[string]string{"format": "2"}}
	_, err = w.store.archive.Put(t.Context(), newer, strings.NewReader("new"))
	must(t, err)
	_, err = readUsage(t.Context(), w, inUTC, Filter{From: day(10), To: day(10)})
	expect(t, "a newer archive is refused", isPermanent(err), true)
}
