package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/bench"
)

const (
	eventInterval = time.Second / 50
	chunkFormat   = `data: {"id":"simulated","object":"chat.completion.chunk","created":0,"model":"simulated",` +
		`"choices":[{"index":0,"delta":{"content":"<%d@%d>"},"finish_reason":null}]}` + "\n\n"
	lastChunks = `data: {"id":"simulated","object":"chat.completion.chunk","created":0,"model":"simulated",` +
		`"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}` + "\n\ndata: [DONE]\n\n"
)

// BenchmarkStreams opens 1,000 streams of 50 events a second over one second, each lasting four.
// An event's delay runs from the provider's write to the caller's read, on one clock.
func BenchmarkStreams(b *testing.B) {
	streams, events, origin := scaled(1000), max(50, scaled(200)), time.Now()
	provider := httptest.NewServer(stampingProvider(origin, events))
	b.Cleanup(provider.Close)
	g := startGateway(b, policyFor(provider.URL+"/v1", "", ""))
	contenders := lineUp(b, g, provider.URL+"/v1")
	plan := bench.Plan{Rate: float64(streams), Calls: streams, Users: streams, PromptBytes: 1024, Stream: true}

	medians, rates, lost := scores{}, scores{}, map[string]int{}
	p99s := interleave(contenders, 3, func(c contender) float64 {
		var delays bench.Histogram
		inOrder := make([]int, streams)
		watched := to(c.url, plan)
		watched.OnEvent = func(call int, data []byte) {
			if number, written, ok := readStamp(data); ok {
				delays.Record(time.Since(origin) - written)
				if number == inOrder[call] {
					inOrder[call]++
				}
			}
		}
		report := send(b, watched)
		for _, got := range inOrder { // a gap or a swap loses the rest of its stream
			lost[c.name] += events - got
		}
		medians[c.name] = append(medians[c.name], delays.Times().P50)
		// A provider that the machine holds back sends under 50 events a second, and the delays would flatter.
		rates[c.name] = append(rates[c.name], float64(events)*1000/report.Latency.Mean)
		return delays.Times().P99
	})
	p99s.report(b, "p99-delay-ms")
	medians.report(b, "p50-delay-ms")
	rates.report(b, "events/s/stream")
	b.ReportMetric(float64(lost[sluice]), "sluice-lost-events")
	b.ReportMetric(float64(lost[baseline]), "proxy-lost-events")
	g.profileUnder(b, plan)
}

// stampingProvider streams events whose text is their number and the time at which they were written.
func stampingProvider(origin time.Time, events int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		control, began := http.NewResponseController(w), time.Now()
		for number := range events {
			fmt.Fprintf(w, chunkFormat, number, time.Since(origin).Nanoseconds())
			if control.Flush() != nil {
				return
			}
			time.Sleep(time.Duration(number+1)*eventInterval - time.Since(began))
		}
		fmt.Fprint(w, lastChunks)
	}
}

func readStamp(data []byte) (number int, written time.Duration, ok bool) {
	_, stamp, _ := bytes.Cut(data, []byte("<"))
	stamp, _, _ = bytes.Cut(stamp, []byte(">"))
	first, second, ok := bytes.Cut(stamp, []byte("@"))
	number, _ = strconv.Atoi(string(first))
	nanoseconds, _ := strconv.ParseInt(string(second), 10, 64)
	return number, time.Duration(nanoseconds), ok
}
