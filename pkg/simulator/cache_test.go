package simulator_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/pkg/simulator"
)

// usageOf sends a prompt of so many tokens of one letter, and returns the answer's usage.
func usageOf(sim *simulator.Simulator, path, fields, letter string, tokens int) gjson.Result {
	body := fmt.Sprintf(`{"model":"m",%s:[{"role":"user","content":%q}]}`, fields, strings.Repeat(letter, 4*tokens))
	w := httptest.NewRecorder()
	sim.ServeHTTP(w, httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)))
	return gjson.Get(w.Body.String(), "usage")
}

func TestTheCacheHasALifetimeAndASize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := simulator.New(simulator.Config{CacheTokens: 1280, CacheLifetime: time.Minute, InputInterval: time.Millisecond})
		for _, step := range []struct {
			what           string
			after          time.Duration
			letter         string
			tokens, cached int
		}{
			{"a first turn", 0, "a", 640, 0},
			{"a longer turn", 50 * time.Second, "a", 960, 640},
			{"use renews it", 50 * time.Second, "a", 960, 960},
			{"another prompt", 0, "b", 640, 0},
			{"which pushed out the end of the first", 0, "a", 960, 640},
			{"after its lifetime", time.Minute, "a", 960, 0},
		} {
			time.Sleep(step.after)
			start := time.Now()
			usage := usageOf(sim, "/v1/chat/completions", `"messages"`, step.letter, step.tokens)
			cached := usage.Get("prompt_tokens_details.cached_tokens").Int()
			if took := time.Since(start); cached != int64(step.cached) || took.Milliseconds() != usage.Get("prompt_tokens").Int()-cached {
				t.Errorf("%s: %s after %v, want %d cached", step.what, usage, took, step.cached)
			}
		}
		if got := sim.Stats().CachedTokens; got != 640+960+640 {
			t.Errorf("the stats have %d cached tokens", got)
		}
	})
}

func TestEachAPIReportsItsCachedInput(t *testing.T) {
	const marked = `"cache_control":{"type":"ephemeral"},"messages"`
	for _, c := range []struct{ path, fields, counts, want string }{
		{"/v1/responses", `"input"`, "[input_tokens,input_tokens_details.cached_tokens]", "[968,640]"},
		{"/v1/messages", marked, "[input_tokens,cache_read_input_tokens,cache_creation_input_tokens]", "[8,640,320]"},
		{"/v1/messages", `"messages"`, "[input_tokens,cache_read_input_tokens,cache_creation_input_tokens]", "[968,0,0]"},
	} {
		sim := simulator.New(simulator.Config{CacheTokens: 10_000})
		usageOf(sim, c.path, c.fields, "a", 640)
		if got := usageOf(sim, c.path, c.fields, "a", 960).Get(c.counts).Raw; got != c.want {
			t.Errorf("%s with %s: %s is %s, want %s", c.path, c.fields, c.counts, got, c.want)
		}
	}
}
