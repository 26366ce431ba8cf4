package bench

import (
	"fmt"
	"maps"
	"os"
	"syscall"
	"testing"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/internal/bench"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/test/proc"
)

// policyFor is a keyless API with one model, which has a price so that spend is written as it is in use.
func policyFor(providerURL, limits, more string) string {
	return fmt.Sprintf(`
providers:
  simulated: {url: %q}
models:
  simulated:
    provider: simulated
    price: {input: 2, output: 8}
    max_output: 1000
    %s
%s
`, providerURL, limits, more)
}

// gateway is a serve process with the default settings: file storage, and a log at info level that goes to a file.
type gateway struct{ *proc.Sluice }

// startGateway runs all roles in one process, and returns once calls have a dispatcher and a worker.
func startGateway(b *testing.B, policy string) *gateway { return startWith(b, policy, nil) }

func startWith(b *testing.B, policy string, settings proc.Env) *gateway {
	b.ReportMetric(0, "ns/op") // which hides it: a benchmark's whole time means nothing
	env := proc.Env{"SLUICE_POLICY": proc.PolicyFile(b, policy, "")}
	maps.Copy(env, settings)
	g := &gateway{proc.Serve(b, env)}
	if env["SLUICE_ROLES"] == "" {
		g.awaitWorkers(b, 1)
	}
	return g
}

// join starts another process on this one's NATS server and policy.
func (g *gateway) join(b *testing.B, roles string) *gateway {
	return &gateway{proc.Serve(b, proc.Env{"SLUICE_POLICY": g.Env["SLUICE_POLICY"], "SLUICE_NATS_URL": g.NATSURL, "SLUICE_ROLES": roles})}
}

func (g *gateway) awaitWorkers(b *testing.B, workers int) {
	const slots = 1024
	await(b, "workers' slots", func() int { return int(g.metric(b, "sluice_pool_slots")) }, workers*slots)
}

func (g *gateway) setPolicy(b *testing.B, policy string) {
	check(b, os.Rename(proc.PolicyFile(b, policy, ""), g.Env["SLUICE_POLICY"]))
	g.Signal(syscall.SIGHUP)
}

func (g *gateway) pause(b *testing.B) (resume func()) {
	client, err := admin.NewClient(g.AdminURL, "")
	check(b, err)
	model := work.Selector{Model: bench.DefaultModel}
	_, err = client.Pause(b.Context(), admin.Pause{Selector: model})
	check(b, err)
	return func() {
		_, err := client.Resume(b.Context(), model)
		check(b, err)
	}
}
