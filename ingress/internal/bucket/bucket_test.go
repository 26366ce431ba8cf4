package bucket

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/broker/brokertest"
	"github.com/sluice/sluice/internal/work"
)

// ann's bucket takes so long to refill that no test sees it.
var ann = ID{work.Owner{Key: "shop", User: "ann"}, Limit{Burst: 10, Rate: 0.001}}

func open(t *testing.T, server *broker.Server) *Buckets {
	t.Helper()
	b, err := Open(t.Context(), brokertest.Connect(t, server))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func granted(t *testing.T, b *Buckets, id ID) bool {
	t.Helper()
	decision, err := b.Take(t.Context(), id, Ask{})
	if err != nil {
		t.Error(err)
	}
	return decision.Granted
}

func TestProcessesShareOneBucket(t *testing.T) {
	server := brokertest.Start(t)
	processes := []*Buckets{open(t, server), open(t, server), open(t, server)}
	var tokens atomic.Int64
	var calls sync.WaitGroup
	for i := range 300 {
		calls.Go(func() {
			if granted(t, processes[i%3], ann) {
				tokens.Add(1)
			}
		})
	}
	calls.Wait()
	if tokens.Load() != 10 {
		t.Errorf("%d tokens from a bucket of 10", tokens.Load())
	}
	for _, b := range processes {
		sent := b.conn.NATS.Stats().OutMsgs
		if b.Peek(ann, Ask{}).Granted || granted(t, b, ann) || b.conn.NATS.Stats().OutMsgs != sent {
			t.Error("a bucket known to be empty was not refused from memory")
		}
	}
}

func TestSweepForgetsOnlyFullBuckets(t *testing.T) {
	b := open(t, brokertest.Start(t))
	quick := ID{work.Owner{User: "bob"}, Limit{Burst: 10, Rate: 1}}
	granted(t, b, ann)
	granted(t, b, quick)
	b.sweep(time.Now().Add(5 * time.Second))
	if len(b.known) != 1 || b.known[ann] == nil {
		t.Errorf("known after 5 s: %v", b.known)
	}
	b.sweep(time.Now().Add(time.Hour))
	if len(b.known) != 0 {
		t.Errorf("known after an hour: %v", b.known)
	}
	// What memory forgot, the store still has.
	granted(t, b, ann)
	if level, err := b.Level(t.Context(), ann); err != nil || level.Remaining != 8 {
		t.Errorf("level %+v (%v), want 8 tokens", level, err)
	}
}

func TestNoTokenWithoutTheStore(t *testing.T) {
	server := brokertest.Start(t)
	b := open(t, server)
	server.Stop()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := b.Take(ctx, ann, Ask{}); err == nil {
		t.Error("no error")
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	b := open(t, brokertest.Start(t))
	if _, err := b.conn.JS.Publish(t.Context(), ann.subject(), []byte("2 anything")); err != nil {
		t.Fatal(err)
	}
	if _, err := b.Take(t.Context(), ann, Ask{}); err == nil || !strings.Contains(err.Error(), "format") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyLargeFastBucketsArePrefetchedFrom(t *testing.T) {
	now := time.Now()
	for limit, want := range map[Limit]int{
		{Burst: 10, Rate: 1}: 0, {Burst: 200, Rate: 19}: 0, {Burst: 10000, Rate: 1}: 0,
		{Burst: 2000, Rate: 1000}: 10, {Burst: 10000, Rate: 1000}: 50,
	} {
		ahead, after := limit.prefetch(now, state{now, now})
		if paid := limit.Burst - limit.level(now, after.fullAt).Remaining; ahead.count != want || paid != want {
			t.Errorf("%+v: %d prefetched for %d tokens, want %d", limit, ahead.count, paid, want)
		}
		if ahead.left(now.Add(prefetchLifetime+time.Second)) != 0 {
			t.Errorf("%+v: prefetched tokens outlast their time", limit)
		}
		ahead, _ = limit.prefetch(now, state{fullAt: now.Add(limit.Window() * 2 / 3)})
		if ahead.count != 0 {
			t.Errorf("%+v: %d prefetched from a bucket that is running low", limit, ahead.count)
		}
	}
}

func TestPrefetchingSavesWrites(t *testing.T) {
	b, id := open(t, brokertest.Start(t)), ID{ann.Owner, Limit{Burst: 10000, Rate: 1000}}
	sent := b.conn.NATS.Stats().OutMsgs
	for range 52 {
		if !granted(t, b, id) {
			t.Fatal("refused")
		}
	}
	if writes := b.conn.NATS.Stats().OutMsgs - sent; writes != 2 {
		t.Errorf("%d writes for one token, its 50 prefetched and one more; want 2", writes)
	}
}

func TestDeferredJobsCostAWaitingCallerNoToken(t *testing.T) {
	server := brokertest.Start(t)
	take := func(id ID, ask Ask) (tokens int) {
		b := open(t, server) // another process each time, which knows only what is stored
		for range 15 {
			if decision, err := b.Take(t.Context(), id, ask); err == nil && decision.Granted {
				tokens++
			}
		}
		return tokens
	}
	bob := ID{work.Owner{Key: "shop", User: "bob"}, ann.Limit}
	got := [...]int{take(ann, Ask{Deferred: true}), take(ann, Ask{}), take(ann, Ask{}), take(bob, Ask{}), take(bob, Ask{Deferred: true})}
	if want := [...]int{10, 10, 0, 10, 0}; got != want {
		t.Errorf("tokens: got %v, want %v", got, want)
	}
}
