package requestlog

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/broker/brokertest"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// rig is a Log on a server of its own. Nothing runs by itself: a test flushes and indexes when it likes.
type rig struct {
	*Log

	t       testing.TB
	current atomic.Pointer[policy.Policy]
	keeper  keeper
}

func newRig(t testing.TB, bounds policy.RequestLog) *rig {
	r := &rig{t: t}
	r.setBounds(bounds)
	r.Log = New(brokertest.Connect(t, brokertest.Start(t)), r.current.Load, metrics.New(), slog.New(slog.DiscardHandler))
	r.keeper.Log = r.Log
	return r
}

func (r *rig) setBounds(bounds policy.RequestLog) {
	r.current.Store(&policy.Policy{RequestLog: bounds})
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) store() { r.flushAll(r.t.Context()) }
func (r *rig) keep()  { r.check(r.keeper.round(r.t.Context())) }

func (r *rig) size(s stream) (msgs, bytes uint64) {
	handle, err := r.open(r.t.Context(), s)
	r.check(err)
	if handle == nil {
		return 0, 0
	}
	return handle.CachedInfo().State.Msgs, handle.CachedInfo().State.Bytes
}

func (r *rig) find(id string) *Request {
	found, _, err := r.Find(r.t.Context(), id)
	r.check(err)
	return found
}

// all pages through a query, and returns the ids in order.
func (r *rig) all(q Query) (ids []string) {
	for {
		page, next, err := r.List(r.t.Context(), q)
		r.check(err)
		for _, request := range page {
			ids = append(ids, request.ID)
		}
		if next == (Position{}) {
			return ids
		}
		q.Before = next
	}
}

// answered is the entry of a usual job, with ids as random as real ones.
func answered(n int, at time.Time) Entry {
	random := rand.New(rand.NewPCG(uint64(n), 1))
	id := func(prefix string) string {
		return fmt.Sprintf("%s%016x%012x", prefix, random.Uint64(), random.Uint64()>>16)
	}
	took := time.Duration(random.Int64N(int64(time.Second)))
	return Entry{
		ID: id("job_"), At: at, Created: at.Add(-took), Owner: work.Owner{Key: "key" + strconv.Itoa(n%3), User: "user" + strconv.Itoa(random.IntN(5000))},
		Tier: "pro", Model: "m", Endpoint: api.Chat, Status: work.Succeeded, HTTPStatus: 200, Cost: 1234, Waited: took / 100,
		Attempt: Attempt{
			ID: attempt.ID{Epoch: 1, N: uint64(n)}, Number: 1, Model: "m", Provider: "p", Started: at.Add(-took), Took: took, Verdict: attempt.Answered,
			Status: 200, RequestID: id("req_"), Usage: work.Usage{Input: random.Int64N(9000), Output: random.Int64N(900)}, Cost: 1234,
		},
	}
}

// fill sets every field of a struct to something other than zero.
func fill(v reflect.Value, n *int64) {
	*n++
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.UnixMicro(*n)))
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), n)
		}
	case v.CanInt():
		v.SetInt(*n)
	case v.CanUint():
		v.SetUint(uint64(*n))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	default:
		v.SetString(fmt.Sprint("ไทย", *n))
	}
}

func TestEveryFieldIsStored(t *testing.T) {
	var want Entry
	fill(reflect.ValueOf(&want).Elem(), new(int64))
	got, err := decodeBatch(s2.Encode(nil, appendEntry(appendEntry(nil, &want), &Entry{})), nil)
	if err != nil || len(got) != 2 || got[0] != want || got[1] != (Entry{}) {
		t.Errorf("read %+v, %v\nwant %+v and an empty entry", got, err, want)
	}
}

func TestDamagedMessagesAreSurvived(t *testing.T) {
	e := answered(1, time.Now())
	sound := appendEntry(nil, &e)
	rapid.Check(t, func(t *rapid.T) {
		data := slices.Clone(sound[:rapid.IntRange(1, len(sound)).Draw(t, "length")])
		data[rapid.IntRange(0, len(data)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		if entries, err := decodeBatch(s2.Encode(nil, data), nil); err != nil && entries != nil {
			t.Fatal("a damaged batch gave entries")
		}
		if seg, ok := decodeSegment(data); ok && len(seg.candidates([][]term{{termOf(idTerm, "x")}})) > maxSegmentBatches {
			t.Fatal("a segment has too many batches")
		}
	})
}

func TestSearchAgreesWithReadingEverything(t *testing.T) {
	r, began := newRig(t, policy.RequestLog{}), time.Now().Add(-time.Hour).Truncate(time.Second)
	var entries []Entry
	for n := range 26_000 {
		e := answered(n, began.Add(time.Duration(n)*time.Millisecond))
		if n%97 == 0 {
			e.Status, e.HTTPStatus, e.Code = work.Failed, 502, apierror.ProviderUnavailable
		}
		if n%1009 == 0 {
			e.User, e.Attempt.Model = "rare", "fallback"
		}
		entries = append(entries, e)
		r.Add(&e)
		if n < 1100 { // a quiet time, with a batch for each
			r.store()
		}
	}
	r.store()
	compare := func(when string) {
		for _, q := range []Query{
			{Owner: work.Owner{User: "rare"}, Limit: 10}, {Model: "fallback", Owner: work.Owner{Key: "key1"}, Limit: 50}, {Owner: work.Owner{User: "nobody"}, Limit: 1},
			{Status: "502", Owner: work.Owner{Key: "key2"}, Limit: 40}, {Status: "provider_unavailable", Since: began.Add(20 * time.Second), Limit: 100},
			{Since: began.Add(1020 * time.Millisecond), Until: began.Add(1030 * time.Millisecond), Limit: 100},
		} {
			var want []string
			for _, e := range slices.Backward(entries) {
				if q.Matches(&e) {
					want = append(want, e.ID)
				}
			}
			if got := r.all(q); !slices.Equal(got, want) || len(want) == 0 && q.User != "nobody" {
				t.Errorf("%s, %+v found %d requests, want %d", when, q, len(got), len(want))
			}
		}
		for _, n := range []int{0, 1023, 1024, 15_000, len(entries) - 1} {
			if byOwn, byProviders := r.find(entries[n].ID), r.find(entries[n].Attempt.RequestID); byOwn == nil || byProviders == nil || byProviders.ID != entries[n].ID {
				t.Errorf("%s, request %d was not found by both its ids", when, n)
			}
		}
	}
	r.keep()
	if msgs, _ := r.size(segments); msgs < 3 {
		t.Fatalf("the index has %d segments, want one that is full of batches and two of terms", msgs)
	}
	compare("with an index")
	index, _ := r.open(t.Context(), segments)
	r.check(index.DeleteMsg(t.Context(), 2))
	compare("with a hole in the index")
}

func TestLostLogIsMadeAgainAndIndexedAnew(t *testing.T) {
	r := newRig(t, policy.RequestLog{})
	add := func(from, to int) {
		for n := from; n < to; n++ {
			r.Add(new(answered(n, time.Now())))
		}
		r.store()
		r.keep()
	}
	add(0, 14_000)
	r.check(r.conn.JS.DeleteStream(t.Context(), batches.name))
	add(14_000, 30_000) // takes the sequences that the index has for others
	if r.find(answered(14_001, time.Now()).ID) == nil || r.find(answered(1, time.Now()).ID) != nil {
		t.Error("the old index hides a new request, or finds a lost one")
	}
}

func TestLogKeepsToItsBounds(t *testing.T) {
	const maxBytes = 64 << 10
	r := newRig(t, policy.RequestLog{MaxBytes: maxBytes})
	for n := range 3000 {
		r.Add(new(answered(n, time.Now())))
	}
	r.store()
	r.keep()
	if _, bytes := r.size(batches); bytes > maxBytes || r.find(answered(2999, time.Now()).ID) == nil || r.find(answered(0, time.Now()).ID) != nil {
		t.Errorf("the log has %d bytes, want at most %d, with the newest request and not the oldest", bytes, maxBytes)
	}

	r.setBounds(policy.RequestLog{Keep: time.Second})
	r.keep()
	for deadline := time.Now().Add(20 * time.Second); len(r.all(Query{Limit: 1000})) > 0; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("entries outlast a shortened keep")
		}
	}

	r.setBounds(policy.RequestLog{})
	r.keep()
	r.Add(new(answered(1, time.Now())))
	r.store()
	r.setBounds(policy.RequestLog{Off: true})
	r.keep()
	r.Add(new(answered(2, time.Now())))
	r.store()
	if msgs, _ := r.size(batches); msgs != 0 {
		t.Errorf("a log that is off has %d batches", msgs)
	}
}

func TestUnwrittenEntriesAreBounded(t *testing.T) {
	r, e := newRig(t, policy.RequestLog{}), answered(1, time.Now())
	for range maxUnwrittenBytes / 100 {
		r.Add(&e)
	}
	scrape := httptest.NewRecorder()
	r.metrics.Handler().ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/", nil))
	counted := regexp.MustCompile(`sluice_request_log_dropped_total [1-9]`).MatchString(scrape.Body.String())
	if !counted || r.unwrittenBytes > maxUnwrittenBytes+1000 {
		t.Errorf("%d bytes wait; dropped entries are counted: %v", r.unwrittenBytes, counted)
	}
}

func TestFloodOfRefusalsTakesFewEntriesAndEachIDLeadsToOne(t *testing.T) {
	r := newRig(t, policy.RequestLog{})
	tooMany, wrongKey := apierror.Newf(apierror.RateLimitExceeded, "Slow down."), apierror.Newf(apierror.InvalidAPIKey, "Unknown key.")
	const each = 20_000
	ids := map[string]bool{}
	var last string
	for n := range each {
		ids[r.AddRefusal(Refusal{Owner: work.Owner{Key: "shop", User: "steady"}, Problem: tooMany})] = true
		ids[r.AddRefusal(Refusal{Problem: wrongKey})] = true
		last = r.AddRefusal(Refusal{Owner: work.Owner{Key: "shop", User: strconv.Itoa(n)}, Model: "m", Problem: tooMany})
		ids[last] = true
		if n%1000 == 999 {
			r.addRefusals(false)
		}
	}
	r.store()
	page, _, err := r.List(t.Context(), Query{Limit: 1000})
	r.check(err)
	total := 0
	for _, request := range page {
		total += request.Count
	}
	if total != 3*each || len(ids) != total || len(page) > 2*detailedBurst {
		t.Errorf("%d entries count %d refusals with %d ids, want few entries and %d of each", len(page), total, len(ids), 3*each)
	}
	if found := r.find(last); found == nil || found.Key != "shop" || found.User != "" || found.Model != "m" || found.Code != apierror.RateLimitExceeded {
		t.Errorf("the last id leads to %+v, want what its group has in common", found)
	}
}

func TestStepsAreJoinedToTheirOwnJob(t *testing.T) {
	r, now := newRig(t, policy.RequestLog{}), time.Now()
	step := func(n int, at time.Time, verdict attempt.Verdict) *Entry {
		e := answered(n, at)
		e.Attempt.Verdict, e.Attempt.Started, e.Attempt.Number = verdict, at, n
		return &Entry{ID: "job_same", At: at, Attempt: e.Attempt, Waited: time.Second, WaitedFor: work.WaitThrottled}
	}
	r.Add(step(900, now.Add(-time.Hour), attempt.Faulted)) // of an earlier job with the same idempotency key
	r.Add(step(1, now.Add(-time.Minute), attempt.Lost))
	r.Add(step(1, now.Add(-time.Minute), attempt.Stopped))
	for n := 2; n <= 150; n++ {
		r.Add(step(n, now.Add(time.Duration(n)*time.Millisecond-time.Minute), attempt.Throttled))
	}
	r.Add(&Entry{ID: "job_same", Created: now.Add(-2 * time.Minute), At: now, Status: work.Expired})
	r.Add(&Entry{ID: "job_same", At: now, Waited: 5 * time.Second, WaitedFor: work.WaitPause})
	r.store()

	got := r.find(step(7, now, "").Attempt.RequestID)
	if got == nil || len(got.Steps) != maxAttempts || got.Omitted != 50 || got.Steps[0].Attempt.Verdict != attempt.Stopped || got.Steps[99].Attempt.Number != 150 {
		t.Fatalf("found %+v, want the first attempt as its worker saw it, and the last 99", got)
	}
	if got.AllWaits.Took != 155*time.Second || got.AllWaits.For != work.WaitThrottled|work.WaitPause || got.LastWait.For != work.WaitPause || got.Spent != 150*1234 {
		t.Errorf("it waited %+v, last %+v, and spent %d", got.AllWaits, got.LastWait, got.Spent)
	}
}
