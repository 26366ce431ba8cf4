package bench

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/bench"
	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
)

// recordingProvider is a simulated provider inside the benchmark, which notes when each call arrived.
type recordingProvider struct {
	*simulator.Simulator

	url   string
	mu    sync.Mutex
	noted []arrival
}

type arrival struct {
	time   time.Time
	call   int // the number that the load generator gave it
	tokens int
	took   time.Duration
}

func startRecordingProvider(b *testing.B, config simulator.Config) *recordingProvider {
	w := new(recordingProvider)
	config.OnEnd = func(call simulator.Call, result simulator.Result) {
		const digits = 10
		number, _ := strconv.Atoi(call.LastMessage()[:digits])
		w.mu.Lock()
		defer w.mu.Unlock()
		w.noted = append(w.noted, arrival{call.Time, number, result.InputTokens + result.OutputTokens, result.Time.Sub(call.Time)})
	}
	w.Simulator, w.url = nodetest.Provider(b, config)
	return w
}

func (w *recordingProvider) received() int { return int(w.Stats().Received) }

func (w *recordingProvider) answered() int { return int(w.Stats().Answered) }

// take returns the calls that have ended since it was last called, refused ones too, in order of arrival.
func (w *recordingProvider) take() []arrival {
	w.mu.Lock()
	defer w.mu.Unlock()
	taken := w.noted
	w.noted = nil
	slices.SortFunc(taken, func(a, b arrival) int { return a.time.Compare(b.time) })
	return taken
}

// A limit is so much a minute of whatever weigh counts.
type limit struct {
	perMinute int
	weigh     func(arrival) int
}

func rpm(n int) limit { return limit{n, func(arrival) int { return 1 }} }

func tpm(n int) limit { return limit{n, func(a arrival) int { return a.tokens }} }

// concurrency counts the milliseconds for which calls hold slots.
func concurrency(slots int) limit {
	return limit{slots * 60_000, func(a arrival) int { return int(a.took.Round(time.Millisecond).Milliseconds()) }}
}

func (l limit) allows(d time.Duration) float64 { return float64(l.perMinute) * d.Minutes() }

// percentUsed counts all but the last arrival, whose time is the end of the span.
func (l limit) percentUsed(arrivals []arrival) float64 {
	last, used := len(arrivals)-1, 0
	for _, a := range arrivals[:last] {
		used += l.weigh(a)
	}
	return 100 * float64(used) / l.allows(arrivals[last].time.Sub(arrivals[0].time))
}

// worstWindow is the most that arrived within any window of a length, as a percentage of the limit.
func (l limit) worstWindow(arrivals []arrival, length time.Duration) float64 {
	var first, inside, worst int
	for _, a := range arrivals {
		for inside += l.weigh(a); a.time.Sub(arrivals[first].time) >= length; first++ {
			inside -= l.weigh(arrivals[first])
		}
		worst = max(worst, inside)
	}
	return 100 * float64(worst) / l.allows(length)
}

// bucketNeeded is the smallest bucket, refilled at the limit, that would have let every arrival in.
// So no window of any length held more than the limit allows plus this.
func (l limit) bucketNeeded(arrivals []arrival) (size float64) {
	var owed float64
	for i, a := range arrivals {
		owed = max(0, owed-l.allows(a.time.Sub(arrivals[max(0, i-1)].time))) + float64(l.weigh(a))
		size = max(size, owed)
	}
	return size
}

// countingProvider answers at once and parses nothing, so that large prompts cost the machine's other cores little.
// It notes when each call for the default model began to arrive.
type countingProvider struct {
	url   string
	mu    sync.Mutex
	noted []arrival
}

func startCountingProvider(b *testing.B) *countingProvider {
	const answer = `{"choices":[{"message":{"role":"assistant","content":"ok"},"finish_reason":"stop"}],"usage":{"prompt_tokens":1,"completion_tokens":1}}`
	p := new(countingProvider)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var opening [64]byte
		_, _ = io.ReadFull(r.Body, opening[:])
		if bytes.Contains(opening[:], []byte(bench.DefaultModel)) {
			p.mu.Lock()
			p.noted = append(p.noted, arrival{time: time.Now()})
			p.mu.Unlock()
		}
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, answer)
	}))
	b.Cleanup(server.Close)
	p.url = server.URL + "/v1"
	return p
}

func (p *countingProvider) arrivals() []arrival {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.noted
}

func (p *countingProvider) count() int { return len(p.arrivals()) }
