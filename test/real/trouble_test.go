//go:build real

package real

import (
	"bufio"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

func TestAKilledStreamIsContinuedExactly(t *testing.T) {
	// The answer takes far longer to write than the kill takes to arrive.
	const length, killAt = 2000, 30
	for name, api := range map[string]struct{ path, text, lastLine string }{
		"chat":     {chatPath, "choices.0.delta.content", "data: [DONE]"},
		"messages": {messagesPath, "delta.text", `data: {"type":"message_stop"}`},
	} {
		t.Run(name, func(t *testing.T) {
			first, second := startLlama(t), startLlama(t, "--metrics")
			sluice := startGateway(t, map[string]llama{"first": first, "second": second},
				"{tiny: {provider: first, prefill: true, fallback: [other]}, other: {provider: second, upstream: tiny, prefill: true}}")
			// Sluice lowers the second call's cap by an estimate, so the whole may come out longer than was asked.
			want := mustAnswer(t, first.Caller, chatPath, body(greeting, `"max_tokens":3900`)).Field(chatText)
			if strings.Count(want, want[killAt:killAt+40]) != 1 {
				t.Fatalf("the model loops, which would hide repeated text: %s", want)
			}

			response, err := sluice.sender.Open(t.Context(), http.MethodPost, api.path, body(greeting, `"max_tokens":2000`, streamed))
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			var got, lastLine string
			lines := bufio.NewScanner(response.Body)
			for lines.Scan() {
				if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
					got, lastLine = got+gjson.Get(data, api.text).Str, lines.Text()
				}
				if len(got) >= killAt {
					first.Kill()
				}
			}

			if lines.Err() != nil || lastLine != api.lastLine {
				t.Errorf("the stream ended with %s, and the error %v", lastLine, lines.Err())
			}
			if len(got) < length || !strings.HasPrefix(want, got) {
				t.Errorf("got %d bytes, want at least %d from the start of the unbroken answer\ngot:  %s\nwant: %s", len(got), length, got, want)
			}
			if metrics := string(second.Get(t.Context(), "/metrics").Body); strings.Contains(metrics, "\nllamacpp:tokens_predicted_total 0\n") {
				t.Error("the second server wrote nothing")
			}
		})
	}
}

func TestABystanderIsServedDuringAFlood(t *testing.T) {
	const floodSize, bystanderCalls = 300, 5
	server, sluice := startPair(t)
	want := mustAnswer(t, server.Caller, chatPath, body(greeting, brief)).Field(chatText)

	server.Freeze() // so that the whole flood is queued, however slowly this machine sends it
	flood := make([]string, floodSize)
	for i := range flood {
		flood[i] = sluice.sender.Submit(t, body(greeting, `"max_tokens":1000`))
	}
	server.Thaw()
	for range bystanderCalls {
		if got := mustAnswer(t, sluice.bystander, chatPath, body(greeting, brief)); got.Field(chatText) != want {
			t.Errorf("the bystander got %v, want %q", got, want)
		}
	}
	server.Freeze()

	finished := 0
	for _, id := range flood {
		if status := sluice.sender.Get(t.Context(), "/v1/jobs/"+id).Field("status"); status != "queued" && status != "running" {
			finished++
		}
	}
	// Each of the bystander's calls waits for the two that hold the slots, and for the flood's next turns.
	if finished == 0 || finished > 6*bystanderCalls {
		t.Errorf("%d jobs of the flood finished during the bystander's %d calls", finished, bystanderCalls)
	}
}

func TestCallsWaitThroughARestart(t *testing.T) {
	const outage, calls = 5 * time.Second, 8
	server, sluice := startPair(t)
	want := mustAnswer(t, sluice.sender, chatPath, body(greeting, brief)).Field(chatText)

	server.Kill()
	var callers sync.WaitGroup
	defer callers.Wait()
	for range calls {
		callers.Go(func() {
			if got := post(t, sluice.sender, chatPath, body(greeting, brief)); got.Field(chatText) != want {
				t.Errorf("got %v, want %q", got, want)
			}
		})
	}
	time.Sleep(outage)
	server.Launch()
}
