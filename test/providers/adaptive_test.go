//go:build unix

package providers

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/pkg/simulator"
	"github.com/sluice/sluice/test/proc"
)

func TestMain(m *testing.M) { proc.Main(m) }

const (
	settleFor  = 10 * time.Second
	measureFor = 30 * time.Second
	callers    = 100
)

// BenchmarkHalfLimit keeps the queue full for a provider that takes half the configured rate.
// Its figures are counted from the tenth second on, but for failed-jobs, which covers the whole run.
func BenchmarkHalfLimit(b *testing.B) {
	for _, configured := range []int{600, 6000} {
		b.Run(fmt.Sprintf("rpm=%d/headers=true-limit", configured), func(b *testing.B) { measureHalfLimit(b, configured, false) })
		b.Run(fmt.Sprintf("rpm=%d/headers=whole-account", configured), func(b *testing.B) { measureHalfLimit(b, configured, true) })
	}
}

func measureHalfLimit(b *testing.B, configured int, sharedAccount bool) {
	limit := configured / 2
	provider := proc.Simulate(b, "--rpm", strconv.Itoa(limit), "--latency", "100ms")
	providerURL := provider.URL
	if sharedAccount {
		providerURL = claimLimit(b, providerURL, configured)
	}
	sluice := proc.Serve(b, proc.Env{"SLUICE_PROVIDER_URL": providerURL, "SLUICE_RPM": strconv.Itoa(configured)})

	stop := keepBusy(b, sluice.APIURL)
	time.Sleep(settleFor)
	before, began := providerCounts(b, provider), time.Now()
	time.Sleep(measureFor)
	after, took := providerCounts(b, provider), time.Since(began)
	failed := stop()

	refused, received := float64(after.Throttled-before.Throttled), float64(after.Received-before.Received)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(failed), "failed-jobs")
	b.ReportMetric(100*refused/received, "%-refused")
	b.ReportMetric(100*(received-refused)/(float64(limit)*took.Minutes()), "%-of-limit-used")
}

// claimLimit stands before a provider and has its headers name another limit, as they do
// when someone else uses part of the account. It returns the new base URL.
func claimLimit(b *testing.B, providerURL string, rpm int) string {
	target, err := url.Parse(strings.TrimSuffix(providerURL, "/v1"))
	must(b, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy.ModifyResponse = func(response *http.Response) error {
		response.Header.Set("X-Ratelimit-Limit-Requests", strconv.Itoa(rpm))
		return nil
	}
	server := httptest.NewServer(proxy)
	b.Cleanup(server.Close)
	return server.URL + "/v1"
}

// keepBusy has each caller send its next call as soon as it has an answer. stop returns how many failed.
func keepBusy(b *testing.B, apiURL string) (stop func() int64) {
	ctx, cancel := context.WithCancel(b.Context())
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers}}
	call := func() bool {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, apiURL+chat.path, strings.NewReader(chat.body("m", plain)))
		if err != nil {
			return false
		}
		response, err := client.Do(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		_, err = io.Copy(io.Discard, response.Body)
		return err == nil && response.StatusCode == http.StatusOK
	}
	var failed atomic.Int64
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			for ctx.Err() == nil {
				if !call() && ctx.Err() == nil {
					failed.Add(1)
				}
			}
		})
	}
	return func() int64 {
		cancel()
		running.Wait()
		return failed.Load()
	}
}

func providerCounts(b *testing.B, provider *proc.Provider) (counts simulator.Counts) {
	response, err := http.Get(strings.TrimSuffix(provider.URL, "/v1") + "/simulator/stats")
	must(b, err)
	defer response.Body.Close()
	must(b, json.NewDecoder(response.Body).Decode(&counts))
	return counts
}
