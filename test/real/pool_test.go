//go:build real

package real

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/test/proc"
)

func TestAPoolKeepsConversationsInTheServersCaches(t *testing.T) {
	// Each server keeps two prompts, so that the pool has room for all three conversations, but neither server alone.
	const conversations, turns = 3, 8
	caching := strings.Fields("--cache-prompt --parallel 2 --ctx-size 8192 --slot-prompt-similarity 0.5")
	first, second := startLlama(t, caching...), startLlama(t, caching...)
	sluice := startGateway(t, map[string]llama{"first": first, "second": second}, "{tiny: {pool: [{provider: first, concurrency: 2}, {provider: second, concurrency: 2}]}}")

	// converse returns the share of the input that the servers say they read from their caches.
	converse := func(topics string, callers ...proc.Caller) float64 {
		var cached, fresh int
		histories := make([]string, conversations)
		for call := range conversations * turns {
			i := call % conversations
			histories[i] += fmt.Sprintf(`{"role":"user","content":%q}`, strings.Repeat(topics[i:i+1], 100))
			reply := mustAnswer(t, callers[call%len(callers)], chatPath, body(`"max_tokens":4`, `"messages":[`+histories[i]+"]"))
			histories[i] += `,{"role":"assistant","content":"yes"},`
			cached, fresh = cached+number(t, reply, "timings.cache_n"), fresh+number(t, reply, "timings.prompt_n")
		}
		t.Logf("%d of %d tokens were cached", cached, cached+fresh)
		return float64(cached) / float64(cached+fresh)
	}
	pooled, inTurn := converse("abc", sluice.sender), converse("xyz", first.Caller, second.Caller)
	if pooled < 0.7 || inTurn > pooled-0.1 {
		t.Errorf("the cached share is %.2f through the pool, and %.2f with the servers in turn", pooled, inTurn)
	}
}

func number(t *testing.T, reply proc.Reply, path string) int {
	t.Helper()
	n, err := strconv.Atoi(reply.Field(path))
	if err != nil {
		t.Fatalf("no %s in %v", path, reply)
	}
	return n
}
