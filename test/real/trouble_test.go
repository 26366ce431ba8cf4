//go:build real

package real

import (
	"sync"
	"testing"
	"time"
)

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
