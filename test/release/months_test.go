//go:build release

package release

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/test/proc"
)

// awaitCheckpoint waits until a checkpoint counts all the spend that is stored.
func awaitCheckpoint(t *testing.T, s *proc.Sluice) {
	t.Helper()
	stream, err := proc.JetStream(t, s.NATSURL).Stream(t.Context(), "SLUICE_SPEND")
	if err != nil {
		t.Fatal(err)
	}
	proc.Await(t, "a checkpoint of spend", func() bool {
		last, err := stream.GetLastMsgForSubject(t.Context(), bus.Prefix+"spend.*")
		return err == nil && strings.HasSuffix(last.Subject, "head")
	})
}

// The release writes a checkpoint both before and after this version does, as when its dispatcher takes over during an upgrade.
func TestSpendOfAnUpgradedStoreCountsTowardTheMonthAndTheTeam(t *testing.T) {
	t.Parallel()
	provider := startProvider(t, 0)
	plain, err := os.ReadFile(provider.policy)
	if err != nil {
		t.Fatal(err)
	}
	withTeams := proc.PolicyFile(t, strings.Replace(string(plain), "{name: shop,", "{name: shop, team: web,", 1)+"teams: {web: {monthly_budget: 6}}", "")
	sluice := proc.ServeBinary(t, released(t).binary, proc.Env{"SLUICE_POLICY": provider.policy})
	call := func(want int) {
		t.Helper()
		if reply := callerOf(sluice, shopKey, "ann").Post(t.Context(), proc.Chat("m", "hi")); reply.Status != want {
			t.Fatalf("got %v, want %d", reply, want)
		}
	}
	wantSpent := func(dollars string) {
		t.Helper()
		ann := callerOf(sluice, shopKey, "ann")
		awaitStatus(t, ann, "/v1/quota", http.StatusOK)
		inBudget := ann.Get(t.Context(), "/v1/quota").Field(`budgets.#(scope=="team").spent_usd`)
		inUsage := operate(t, sluice, http.MethodGet, "usage?by=month&team=web", "").Field("total.cost_usd")
		if inBudget != dollars || inUsage != dollars {
			t.Errorf("the team has spent $%s by its budget and $%s by its usage, want $%s", inBudget, inUsage, dollars)
		}
	}
	call(http.StatusOK)
	awaitCheckpoint(t, sluice)
	call(http.StatusOK)

	sluice.Env["SLUICE_POLICY"] = withTeams
	upgrade(t, sluice)
	wantSpent("2")
	call(http.StatusOK)
	operate(t, sluice, http.MethodPost, "spend/adjust", `{"key": "shop", "amount_usd": 0.5, "reason": "before the checkpoint"}`)
	awaitCheckpoint(t, sluice)
	operate(t, sluice, http.MethodPost, "spend/adjust", `{"key": "shop", "amount_usd": 0.5, "reason": "after it"}`)

	sluice.Term()
	sluice.Binary, sluice.Env["SLUICE_POLICY"] = released(t).binary, provider.policy
	sluice.Restart()
	call(http.StatusOK)
	awaitCheckpoint(t, sluice)

	sluice.Env["SLUICE_POLICY"] = withTeams
	upgrade(t, sluice)
	wantSpent("5")
	call(http.StatusOK)
	call(http.StatusPaymentRequired)
}
