package simulator_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/pkg/simulator"
)

// callDirectly needs no socket, so that it works in simulated time.
func callDirectly(sim *simulator.Simulator, path, body string) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	sim.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)))
	return recorder
}

func TestEachWindowGivesItsAllowanceBackInItsOwnWay(t *testing.T) {
	// Two calls fit in 10 s. They come 6 s and 8 s into a fixed window, and a third comes with the second.
	for window, want := range map[simulator.Window]time.Duration{
		simulator.TokenBucket: 3 * time.Second, simulator.FixedWindow: 2 * time.Second, simulator.SlidingWindow: 8 * time.Second,
	} {
		for unit, config := range map[string]simulator.Config{"calls": {RPM: 12}, "tokens": {TPM: 240, InputTokens: 8}} {
			synctest.Test(t, func(t *testing.T) {
				config.Window, config.WindowLength = window, 10*time.Second
				sim := simulator.New(config)
				callAfter := func(pause time.Duration, status int) http.Header {
					time.Sleep(pause)
					answer := callDirectly(sim, chatPath, plainBody)
					if answer.Code != status {
						t.Fatalf("%s of %s: call %d got %d, want %d", window, unit, sim.Stats().Received, answer.Code, status)
					}
					return answer.Header()
				}
				callAfter(6*time.Second, 200)
				callAfter(2*time.Second, 200)
				told, _ := time.ParseDuration(callAfter(0, 429).Get("Retry-After-Ms") + "ms")
				if (told - want).Abs() > time.Millisecond {
					t.Errorf("%s of %s: told to wait %s, want %s", window, unit, told, want)
				}
				callAfter(told-5*time.Millisecond, 429)
				callAfter(6*time.Millisecond, 200)
			})
		}
	}
}

func TestRetryAfterMayBeFixedOrAbsent(t *testing.T) {
	for retryAfter, want := range map[time.Duration]string{7 * time.Second: "7", simulator.NoRetryAfter: ""} {
		sim := simulator.New(simulator.Config{RPM: 1, Window: simulator.SlidingWindow, RetryAfter: retryAfter})
		callDirectly(sim, chatPath, plainBody)
		answer := callDirectly(sim, chatPath, plainBody)
		header := answer.Header()
		if answer.Code != 429 || header.Get("Retry-After") != want || header.Get("X-Ratelimit-Reset-Requests") != "" {
			t.Errorf("with %s: got %d and %v, want a 429 whose only hint is Retry-After %q", retryAfter, answer.Code, header, want)
		}
	}
}
