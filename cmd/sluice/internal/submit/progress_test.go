package submit

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/simulator"
)

const pricedPolicy = `
providers: {sim: {url: "${PROVIDER}"}}
models: {m: {provider: sim, price: {input: 0, output: 100000}}}
`

// onLine is a Progress that hands each line to a function.
type onLine func(string)

func (f onLine) Write(text []byte) (int, error) {
	f(string(text))
	return len(text), nil
}

func TestReplayedAnswersCostNothingNew(t *testing.T) {
	gateway, sim := start(t, pricedPolicy, simulator.Config{Tokens: 10})
	mustRun(t, gateway, Options{Input: fileWith(t, prompts("a", "b"))})
	for _, want := range []string{"(2 replayed at no new cost), costing $1.00 for the 1 new. ", "(3 replayed at no new cost). "} {
		summary, _ := mustRun(t, gateway, Options{Input: fileWith(t, prompts("a", "b", "c"))})
		var shown strings.Builder
		must(t, ShowSummary(&shown, summary))
		equal(t, "summary", shown.String(), "3 succeeded, 0 failed "+want+"Results are in "+summary.Output+"\n")
		equal(t, "cost of all the answers", summary.CostUSD, 3.0)
	}
	equal(t, "calls", sim.Stats().Received, 3)
}

func TestAJobWhoseAcceptanceWasLostIsNew(t *testing.T) {
	gateway, _ := start(t, pricedPolicy, simulator.Config{Tokens: 10})
	target, err := url.Parse(gateway.base)
	must(t, err)
	proxy, posts := httputil.NewSingleHostReverseProxy(target), 0
	proxy.ModifyResponse = func(answer *http.Response) error {
		if answer.Request.Method == http.MethodPost {
			posts++ // one at a time
			if posts == 2 {
				answer.StatusCode = http.StatusBadGateway
			}
		}
		return nil
	}
	front := httptest.NewServer(proxy)
	defer front.Close()
	summary, _ := mustRun(t, connect(t, front.URL, ""), Options{Input: fileWith(t, prompts("a", "b")), Parallel: 1})
	equal(t, "replayed and new cost", []float64{float64(summary.Replayed), summary.NewCostUSD}, []float64{0, 2})
}

func TestARunSaysThatItIsPaused(t *testing.T) {
	t.Parallel()
	_, provider := nodetest.Provider(t, simulator.Config{})
	sluice := nodetest.Start(t, nodetest.Policy(t, pricedPolicy, provider))
	pause := work.Selector{Model: "m"}
	must(t, sluice.Control.Pause(t.Context(), pause))
	var said string
	resume := sync.OnceFunc(func() { _ = sluice.Control.Resume(t.Context(), pause) })
	mustRun(t, connect(t, sluice.APIURL, ""), Options{Input: fileWith(t, prompts("a", "b")), Progress: onLine(func(line string) {
		said += line
		if strings.Contains(line, " 0 of 2 done, waiting for: pause") {
			resume()
		}
	})})
	equal(t, "notices of the pause", strings.Count(said, "waiting for an operator to end a pause\n"), 1)
}

func TestANightsLogIsShortAndTellsOfALateFinishAtOnce(t *testing.T) {
	evening := time.Date(2030, 1, 30, 22, 0, 0, 0, time.UTC)
	deadline := evening.Add(8 * time.Hour)
	var lines []string
	p := newProgress(Options{Background: true, Deadline: deadline, Progress: onLine(func(line string) { lines = append(lines, line) })}, 100, evening)
	job := &client.Job{
		WaitingFor: "pace", Priority: "background",
		Deadline: deadline.Unix(), ExpectedFinish: deadline.Add(time.Hour).Unix(), DeadlineAtRisk: true,
	}
	for now := evening; now.Before(deadline); now = now.Add(watchEvery) {
		p.update(now, job, 100)
	}
	equal(t, "first lines", lines[:4], []string{
		"the deadline is 2030-01-31 06:00:00 UTC\n",
		"waiting for spare capacity, at the pace that the model's limits allow\n",
		"the deadline 2030-01-31 06:00 cannot be met: the expected finish is 2030-01-31 07:00; the run goes on\n",
		"22:00:00 0 of 100 done, expected finish 2030-01-31 07:00, waiting for: pace\n",
	})
	if len(lines) > 8*60+10 {
		t.Errorf("%d lines in 8 hours", len(lines))
	}
}

func TestARunThatIsSentTooSlowlyIsToldLateThoughNothingIsQueued(t *testing.T) {
	start := time.Date(2030, 1, 30, 22, 0, 0, 0, time.UTC)
	for running, want := range map[int]bool{0: true, 256: false} {
		var said string
		p := newProgress(Options{Background: true, Deadline: start.Add(time.Minute), Progress: onLine(func(line string) { said += line })}, 600, start)
		for line := range minSample {
			p.done(line, &record{}, false)
			p.update(start.Add(time.Duration(line+1)*time.Second), nil, running)
		}
		equal(t, fmt.Sprint("told late with ", running, " running"), strings.Contains(said, "cannot be met: the expected finish is 22:10:00"), want)
	}
}

func TestDeadlinesAsPeopleWriteThem(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	must(t, err)
	now := time.Date(2030, 3, 30, 22, 0, 0, 0, berlin) // the clocks go forward that night
	for text, want := range map[string]string{
		"06:00": "2030-03-31T06:00:00+02:00", "6:00": "2030-03-31T06:00:00+02:00", "22:00": "2030-03-31T22:00:00+02:00",
		"23:30:15": "2030-03-30T23:30:15+01:00", "8h": "2030-03-31T07:00:00+02:00", "2030-04-01T06:00:00Z": "2030-04-01T06:00:00Z",
		"6": "a time of day", "25:00": "a time of day", "": "a time of day", "0s": "has passed", "2020-01-01T00:00:00Z": "has passed", "400d": "over a year",
	} {
		deadline, err := ParseDeadline(text, now)
		if got := fmt.Sprint(deadline.Format(time.RFC3339), err); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestARunThatIsHeldToARateIsForecastByThatAndNotByItsFirstBurst(t *testing.T) {
	start := time.Date(2030, 1, 30, 22, 0, 0, 0, time.UTC)
	var said string
	p := newProgress(Options{Progress: onLine(func(line string) { said = line })}, 140, start)
	for line := range 20 {
		p.sent()
		p.done(line, &record{}, false)
	}
	p.refused(start, &refusedError{status: http.StatusTooManyRequests, rate: rateOf(`"user";q=20;w=10`)})
	p.update(start.Add(time.Second), nil, 0)
	equal(t, "progress", said, "22:00:01 20 of 140 done, expected finish 22:01:01, waiting for: rate\n")
}

func TestARunUnderARateIsSeldomRefusedAndNamesItsBatch(t *testing.T) {
	gateway, _ := start(t, pricedPolicy+"tiers: {open: {burst: 8, rate: 8}}", simulator.Config{})
	target, err := url.Parse(gateway.base)
	must(t, err)
	var refused, unnamed atomic.Int64
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(answer *http.Response) error {
		if answer.StatusCode == http.StatusTooManyRequests {
			refused.Add(1)
		}
		if answer.Request.Method == http.MethodPost && answer.Request.Header.Get("Sluice-Batch") == "" {
			unnamed.Add(1)
		}
		return nil
	}
	front := httptest.NewServer(proxy)
	defer front.Close()
	summary, _ := mustRun(t, connect(t, front.URL, ""), Options{Input: fileWith(t, strings.Repeat(prompts("a"), 32))})
	equal(t, "succeeded", summary.Succeeded, 32)
	equal(t, "lines with no batch", unnamed.Load(), 0)
	if refused.Load() > maxSending+4 { // those that were in flight at the first refusal, and then one a second
		t.Errorf("%d calls were refused", refused.Load())
	}
}
