package deploy

import (
	"maps"
	"os/exec"
	"strings"
	"testing"

	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
	"github.com/sluice/sluice/test/proc"
)

// noKeys is a policy whose API is open until a key is created.
const noKeys = `
providers: {sim: {url: "${PROVIDER}", rpm: 600000}}
models: {simulated: {provider: sim, price: 100, max_output: 100}, held: {provider: sim, price: 100, max_output: 100}}
budget: {daily: 100000}
tiers: {bulk: {burst: 100000, rate: 100000}}
`

// keylessPolicy starts a provider, and returns it with the settings of a Sluice that calls it.
func keylessPolicy(t *testing.T) (*simulator.Simulator, proc.Env) {
	t.Helper()
	provider, url := nodetest.Provider(t, simulator.Config{})
	return provider, proc.Env{"SLUICE_POLICY": proc.PolicyFile(t, noKeys, url)}
}

func with(env, more proc.Env) proc.Env {
	both := maps.Clone(env)
	maps.Copy(both, more)
	return both
}

// at returns the environment of an operator who is beside a process.
func at(s *proc.Sluice) proc.Env {
	return proc.Env{"SLUICE_ADMIN_LISTEN": strings.TrimPrefix(s.AdminURL, "http://")}
}

// try runs a command in an empty folder. Unless env names an admin port, it has one on which nothing listens.
func try(t *testing.T, env proc.Env, args ...string) (string, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), proc.Binary(t), args...)
	cmd.Dir, cmd.Env = t.TempDir(), with(proc.Env{"SLUICE_ADMIN_LISTEN": "off"}, env).Environ()
	output, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func sluice(t *testing.T, env proc.Env, args ...string) string {
	t.Helper()
	output, err := try(t, env, args...)
	if err != nil {
		t.Fatalf("sluice %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return output
}

func wantRefusal(t *testing.T, text string, env proc.Env, args ...string) {
	t.Helper()
	if output, err := try(t, env, args...); err == nil || !strings.Contains(output, text) {
		t.Errorf("sluice %s: got %q, %v; want a failure with %q", strings.Join(args, " "), output, err, text)
	}
}

// wantNoStart waits for a process to exit with a message, and fails at once if it serves instead.
func wantNoStart(t *testing.T, s *proc.Sluice, text string) {
	t.Helper()
	proc.Await(t, "the process to exit", func() bool { return !s.Running() || strings.Contains(s.RunLog(), "sluice is ready") })
	if s.Running() || !strings.Contains(s.RunLog(), text) {
		t.Fatalf("want an exit with %q, got:\n%s", text, s.RunLog())
	}
}

// createKey returns the secret of a new key that has no rate limit.
func createKey(t *testing.T, s *proc.Sluice, name string) string {
	t.Helper()
	reply := s.Operator().Do(t.Context(), "POST", "/admin/v1/keys", `{"name": "`+name+`", "tier": "bulk"}`)
	if reply.Field("key") == "" {
		t.Fatalf("create a key: %v", reply)
	}
	return reply.Field("key")
}

func caller(s *proc.Sluice, secret string) proc.Caller {
	return s.Caller().With("Authorization", "Bearer "+secret)
}
