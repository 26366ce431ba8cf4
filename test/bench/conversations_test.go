package bench

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/pkg/simulator"
	"github.com/sluice/sluice/test/proc"
)

const (
	conversations = 200
	turnInterval  = 2 * time.Second // on average
)

// BenchmarkPoolConversations sends the same conversations, at the same time, through Sluice and through two plain proxies.
// Each has four accounts of its own, which together allow a ninth more than is sent.
func BenchmarkPoolConversations(b *testing.B) {
	turns := max(2, scaled(20))
	jointRPM := conversations / turnInterval.Minutes() / 0.9
	config := simulator.Config{CacheTokens: 1_000_000, Latency: 50 * time.Millisecond, InputInterval: 50 * time.Microsecond, Tokens: 4}
	pools := map[string][]account{}
	for _, name := range []string{sluice, "round-robin", "least-busy"} {
		pools[name] = startAccounts(b, jointRPM, config)
	}
	urls := map[string]string{
		sluice:        startGateway(b, poolPolicy(pools[sluice], "")).APIURL,
		"round-robin": startBalancer(b, pools["round-robin"], false),
		"least-busy":  startBalancer(b, pools["least-busy"], true),
	}
	ideal := cachedByOneAccount(turns)

	var runs sync.WaitGroup
	var mu sync.Mutex
	for name, url := range urls {
		runs.Go(func() {
			waits := converse(b, url, turns)
			total := totalOf(pools[name])
			cost := inputPrice*float64(total.InputTokens-total.CachedTokens) + cachedPrice*float64(total.CachedTokens) + outputPrice*float64(total.OutputTokens)
			mu.Lock()
			defer mu.Unlock()
			b.ReportMetric(100*float64(total.CachedTokens)/float64(ideal), name+"-%-of-ideal-cache")
			b.ReportMetric(float64(total.Throttled), name+"-429s")
			b.ReportMetric(cost/1e6, name+"-$")
			b.ReportMetric(waits[len(waits)/2].Seconds()*1000, name+"-first-token-p50-ms")
			b.ReportMetric(waits[len(waits)*95/100].Seconds()*1000, name+"-first-token-p95-ms")
		})
	}
	runs.Wait()
}

// turnBody has a system prompt of 500 tokens that all share, an opening of 1,000, and 250 more with each turn.
func turnBody(conversation, turn int) string {
	text := func(label string, tokens int) string { return label + strings.Repeat(" the", tokens) }
	var messages strings.Builder
	fmt.Fprintf(&messages, `{"role":"system","content":%q},{"role":"user","content":%q}`, text("Rules", 500), text(strconv.Itoa(conversation), 1000))
	for i := range turn {
		fmt.Fprintf(&messages, `,{"role":"assistant","content":"Done."},{"role":"user","content":%q}`, text(strconv.Itoa(i), 250))
	}
	return `{"model":"simulated","stream":true,"messages":[` + messages.String() + "]}"
}

func cachedByOneAccount(turns int) int64 {
	unlimited := simulator.New(simulator.Config{CacheTokens: 1_000_000_000})
	for turn := range turns {
		for i := range conversations {
			unlimited.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, proc.ChatPath, strings.NewReader(turnBody(i, turn))))
		}
	}
	return unlimited.Stats().CachedTokens
}

// converse returns every turn's time to its first token, sorted. Turns keep to a seeded timetable, but none overtakes the one before.
func converse(b *testing.B, url string, turns int) []time.Duration {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: conversations}, Timeout: time.Minute}
	waits, began := make([]time.Duration, conversations*turns), time.Now()
	var callers sync.WaitGroup
	for i := range conversations {
		callers.Go(func() {
			random := rand.New(rand.NewPCG(uint64(i), 0))
			due := began.Add(time.Duration(random.Int64N(int64(turnInterval))))
			for turn := range turns {
				time.Sleep(time.Until(due))
				var err error
				waits[i*turns+turn], err = timeToFirstToken(client, url, turnBody(i, turn))
				if err != nil {
					b.Error(err)
					return
				}
				due = due.Add(turnInterval/2 + time.Duration(random.Int64N(int64(turnInterval))))
			}
		})
	}
	callers.Wait()
	slices.Sort(waits)
	return waits
}

// timeToFirstToken tries again after a 429, as soon as that says it may.
func timeToFirstToken(client *http.Client, url, body string) (time.Duration, error) {
	for began := time.Now(); time.Since(began) < time.Minute; {
		response, err := client.Post(url+proc.ChatPath, "application/json", strings.NewReader(body))
		if err != nil {
			return 0, err
		}
		lines, found := bufio.NewScanner(response.Body), false
		for !found && lines.Scan() {
			found = strings.Contains(lines.Text(), `"content":"Simulated"`)
		}
		took := time.Since(began)
		_, _ = io.Copy(io.Discard, response.Body) // so that the connection is kept
		response.Body.Close()
		if found {
			return took, nil
		}
		if response.StatusCode != http.StatusTooManyRequests {
			return 0, fmt.Errorf("%s gave no token, and status %d", url, response.StatusCode)
		}
		ms, _ := strconv.ParseFloat(response.Header.Get("Retry-After-Ms"), 64)
		time.Sleep(time.Duration(max(1, ms)) * time.Millisecond)
	}
	return 0, fmt.Errorf("%s gave only 429s", url)
}

// startBalancer starts a plain proxy that knows the accounts' sizes. It picks the one with the
// fewest calls for its size: of all that were sent, which is weighted round robin, or of those still running.
func startBalancer(b *testing.B, accounts []account, onlyRunning bool) string {
	var proxies []*httputil.ReverseProxy
	for _, a := range accounts {
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: hostOf(b, a.url)})
		proxy.Transport, proxy.BufferPool = &http.Transport{MaxIdleConnsPerHost: conversations}, new(bufferPool)
		proxies = append(proxies, proxy)
	}
	var mu sync.Mutex
	calls := make([]float64, len(accounts))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		best := 0
		for i := range calls {
			if (calls[i]+0.5)/memberSizes[i] < (calls[best]+0.5)/memberSizes[best] {
				best = i
			}
		}
		calls[best]++
		mu.Unlock()
		_ = http.NewResponseController(w).EnableFullDuplex() // see serveProxy
		proxies[best].ServeHTTP(w, r)
		if onlyRunning {
			mu.Lock()
			calls[best]--
			mu.Unlock()
		}
	}))
	b.Cleanup(server.Close)
	return server.URL
}
