//go:build release

package release

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/test/proc"
)

// upgrade restarts a process as this version, and waits for /readyz.
func upgrade(t *testing.T, s *proc.Sluice) {
	t.Helper()
	s.Term()
	s.Binary = current(t).binary
	s.Restart()
	awaitStatus(t, s.Operator(), "/readyz", http.StatusOK)
}

func TestOneProcessIsUpgradedOnItsDataFolder(t *testing.T) {
	t.Parallel()
	provider := startProvider(t, 0)
	sluice := proc.ServeBinary(t, released(t).binary, proc.Env{"SLUICE_POLICY": provider.policy})
	stored := storeOneOfEach(t, sluice, provider)
	upgrade(t, sluice)
	stored.check(t)
	wantEveryCallCharged(t, sluice, provider)
}

// This follows "Upgrade" in docs/operations.md. Between its steps, old and new processes serve callers together.
func TestALoadedSystemIsUpgradedOneProcessAtATime(t *testing.T) {
	t.Parallel()
	old, now := released(t), current(t)
	provider, server := startProvider(t, 300*time.Millisecond), proc.StartNATS(t)
	var processes []*proc.Sluice
	for _, role := range []string{"dispatcher", "dispatcher", "worker", "worker", "ingress", "ingress"} {
		env := proc.Env{"SLUICE_POLICY": provider.policy, "SLUICE_NATS_URL": server.URL, "SLUICE_ROLES": role}
		processes = append(processes, proc.ServeBinary(t, old.binary, env))
	}
	ingresses := processes[4:]
	stored := storeOneOfEach(t, ingresses[0], provider)
	load := startLoad(t, provider, ingresses[0])

	for _, process := range processes {
		now.sluice(t, process.Env, "check")
	}
	for _, process := range processes {
		if process == load.ingress.Load() { // as a load balancer would
			load.ingress.Store(ingresses[1-slices.Index(ingresses, process)])
		}
		load.fillBacklog(t)
		upgrade(t, process)
		load.awaitProgress(t)
		wantAllKnown(t, processes)
	}

	load.finish(t)
	stored.check(t)
	wantEveryCallCharged(t, ingresses[0], provider)
}

// wantAllKnown waits until each process's status lists all the others, of whichever version, and one active dispatcher.
func wantAllKnown(t *testing.T, processes []*proc.Sluice) {
	t.Helper()
	for _, viewer := range processes {
		proc.Await(t, viewer.Name+" to know every process", func() bool {
			status := operate(t, viewer, http.MethodGet, "status", "")
			unknown := func(s *proc.Sluice) bool { return status.Field(fmt.Sprintf(`processes.#(id==%q).state`, s.ID)) != "up" }
			return !slices.ContainsFunc(processes, unknown) && status.Field(`processes.#(dispatching==true)#|#`) == "1"
		})
	}
}

// wantEveryCallCharged compares what Sluice has recorded, and what its budget has counted, with the provider's own count.
func wantEveryCallCharged(t *testing.T, ingress *proc.Sluice, provider *provider) {
	t.Helper()
	stats := provider.Stats()
	if stats.Answered != stats.Received {
		t.Errorf("some calls were cut: %+v", stats.Counts)
	}
	want := fmt.Sprintf("%[1]d calls, %[2]d tokens, $%[1]d in usage, $%[1]d in the budget, $0 held", stats.Answered, stats.OutputTokens)
	var got string
	defer func() { t.Logf("the provider counts %s\nSluice counts %s", want, got) }()
	proc.Await(t, "spend to match the provider's count", func() bool {
		usage, status := operate(t, ingress, http.MethodGet, "usage", ""), operate(t, ingress, http.MethodGet, "status", "")
		got = fmt.Sprintf("%s calls, %s tokens, $%s in usage, $%s in the budget, $%s held",
			usage.Field("total.calls"), usage.Field("total.output_tokens"), usage.Field("total.cost_usd"),
			status.Field("spend.system.spent_usd"), status.Field("spend.system.held_usd"))
		return got == want
	})
}

func wantSuccess(t *testing.T, caller proc.Caller, id string) {
	t.Helper()
	if job := caller.Result(t, id); job.Status != client.Succeeded || job.CostUSD != 1 {
		t.Errorf("%s is %s, for $%v: %s", id, job.Status, job.CostUSD, job.Result.Body)
	}
}

func wantOneCall(t *testing.T, provider *provider, message string) {
	t.Helper()
	if calls := provider.callsWith(message); calls != 1 {
		t.Errorf("the provider got %d calls of %.40q, want 1", calls, message)
	}
}
