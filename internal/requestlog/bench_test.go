package requestlog

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// BenchmarkEntry is the whole cost of an entry: adding, storing and indexing it, the server's part included.
func BenchmarkEntry(b *testing.B) {
	r := newRig(b, policy.RequestLog{})
	entries := make([]Entry, 10_000)
	for n := range entries {
		entries[n] = answered(n, time.Now())
	}
	for b.Loop() {
		for i := range entries {
			r.Add(&entries[i])
		}
		r.store()
		r.keep()
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(entries)), "ns/entry")
}

// BenchmarkMillion searches a million requests that came quickly, in full batches, and a million that came one by one.
// A search keeps nothing, so a process that has just started is as quick.
func BenchmarkMillion(b *testing.B) {
	const million = 1_000_000
	for _, pace := range []struct {
		name     string
		perFlush int
	}{{"Busy", 10_000}, {"Quiet", 1}} {
		b.Run(pace.name, func(b *testing.B) {
			r, began := newRig(b, policy.RequestLog{}), time.Now().Add(-time.Hour)
			for n := range million {
				e := answered(n, began.Add(time.Duration(n)*time.Millisecond))
				if n%100_000 == 0 {
					e.User = "rare"
				}
				if n%300 == 0 { // so only key0 has failures, though every full batch has key1 and a failure
					e.Status = work.Failed
				}
				r.Add(&e)
				if (n+1)%pace.perFlush == 0 {
					r.store()
				}
				if (n+1)%50_000 == 0 {
					r.keep()
				}
			}
			_, logBytes := r.size(batches)
			_, indexBytes := r.size(segments)
			b.Logf("bytes for each request: %d, and %d of index", logBytes/million, indexBytes/million)

			for _, search := range []struct {
				name string
				run  func() int
				want int
			}{
				{"OldestID", func() int { return count(r.find(answered(0, began).Attempt.RequestID)) }, 1},
				{"UnknownID", func() int { return count(r.find("req_unknown")) }, 0},
				{"RareUser", r.pageOf(Query{Owner: work.Owner{User: "rare"}}), 10},
				{"Newest", r.pageOf(Query{}), 50},
				{"OldestMinute", r.pageOf(Query{Until: began.Add(time.Minute)}), 50},
				{"NeverTogether", r.pageOf(Query{Owner: work.Owner{Key: "key1"}, Status: "failed"}), 0},
			} {
				b.Run(search.name, func(b *testing.B) {
					for b.Loop() {
						if got := search.run(); got != search.want {
							b.Fatalf("found %d, want %d", got, search.want)
						}
					}
				})
			}
		})
	}
}

func count(found *Request) int {
	if found == nil {
		return 0
	}
	return 1
}

func (r *rig) pageOf(q Query) func() int {
	q.Limit = 50
	return func() int {
		page, _, err := r.List(r.t.Context(), q)
		r.check(err)
		return len(page)
	}
}
