package alert

import (
	"testing"

	"github.com/sluice/sluice/internal/status"
)

func TestEachMemberOfAPoolHasAlertsOfItsOwn(t *testing.T) {
	first, second := &alert{Model: "llama", Member: "gpu1", State: status.Open}, &alert{Model: "llama", Member: "gpu2", State: status.Open}
	if first.topic() == second.topic() {
		t.Error("one member's alert would hold back another's")
	}
	const want = "The breaker of member `gpu1` of model `llama` is open: calls go to the other members, if any is up."
	if got := first.sentence(inert); got != want {
		t.Errorf("got %s", got)
	}
}
