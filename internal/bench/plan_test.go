package bench

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestScheduleFollowsTheRate(t *testing.T) {
	for name, c := range map[string]struct {
		plan              Plan
		total, byHalfTime int
	}{
		"steady":       {Plan{Rate: 100, Duration: 10 * time.Second}, 1000, 500},
		"up":           {Plan{Rate: 50, RampTo: 1800, Duration: 3 * time.Minute}, 166_500, 43_875},
		"down":         {Plan{Rate: 300, RampTo: 100, Duration: 10 * time.Second}, 2000, 1250},
		"from nothing": {Plan{RampTo: 100, Duration: 10 * time.Second}, 500, 125},
		"cut by calls": {Plan{Rate: 100, Calls: 30, Duration: 10 * time.Second}, 30, 30},
	} {
		var times []time.Duration
		for call := range c.plan.total() {
			times = append(times, c.plan.due(call))
		}
		early, _ := slices.BinarySearch(times, c.plan.Duration/2-time.Microsecond)
		if len(times) != c.total || early != c.byHalfTime || !slices.IsSorted(times) || times[len(times)-1] >= c.plan.Duration {
			t.Errorf("%s: %d calls, %d by half time, the last at %v; want %d and %d", name, len(times), early, times[len(times)-1], c.total, c.byHalfTime)
		}
	}
}

func TestBadPlansNameTheFix(t *testing.T) {
	const url = "http://127.0.0.1:1"
	for want, plan := range map[string]Plan{
		"either --rate":       {URL: url, Calls: 1},
		"or --connections":    {URL: url, Calls: 1, Rate: 1, Connections: 1},
		"never end":           {URL: url, Rate: 1},
		"needs --duration":    {URL: url, Rate: 1, RampTo: 2, Calls: 1},
		"over 24h":            {URL: url, Rate: 1e-9, Calls: 2},
		"--rate is NaN":       {URL: url, Rate: math.NaN(), Calls: 1},
		"--prompt-bytes is":   {URL: url, Rate: 1, Calls: 1, PromptBytes: -1},
		"--stream or --async": {URL: url, Rate: 1, Calls: 1, Stream: true, Async: true},
		"control characters":  {URL: url, Rate: 1, Calls: 1, UserPrefix: "a\r\nb"},
		"http or https":       {URL: "127.0.0.1:1", Rate: 1, Calls: 1},
		"with --key":          {URL: "http://me:secret@127.0.0.1:1", Rate: 1, Calls: 1},
	} {
		if _, err := Start(t.Context(), plan); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestEndpointTakesURLsAsPeopleWriteThem(t *testing.T) {
	for given, want := range map[string]string{
		"HTTP://host":                      "http://host/v1/chat/completions",
		"http://host/v1/":                  "http://host/v1/chat/completions",
		"http://host/v1/chat/completions":  "http://host/v1/chat/completions",
		"https://host/openai/x?version=42": "https://host/openai/x/chat/completions?version=42",
	} {
		if got, err := (Plan{URL: given}).endpoint(); err != nil || got.String() != want {
			t.Errorf("%s: got %v, %v; want %s", given, got, err, want)
		}
	}
}

func TestHistogramAgreesWithSorting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		times := rapid.SliceOfN(rapid.Int64Range(0, int64(1000*time.Hour)), 1, 300).Draw(t, "nanoseconds")
		var h Histogram
		for _, d := range times {
			h.Record(time.Duration(d))
		}
		slices.Sort(times)
		got := h.Times()
		for percent, got := range map[int]float64{50: got.P50, 95: got.P95, 99: got.P99, 100: got.Max} {
			want := float64(times[(len(times)*percent+99)/100-1]) / 1e6
			if math.Abs(got-want) > want*0.002 {
				t.Fatalf("p%d is %v, want %v", percent, got, want)
			}
		}
	})
}
