package faults

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
	"github.com/sluice/sluice/test/proc"
)

func bearer(c proc.Caller, secret string) proc.Caller {
	return c.With("Authorization", "Bearer "+secret)
}

func TestARevokedKeysJobsPassToNoLaterKey(t *testing.T) {
	t.Parallel()
	provider, url := nodetest.Provider(t, simulator.Config{Tokens: 3})
	policy, server := proc.PolicyFile(t, "providers: {p: {url: \"${PROVIDER}\"}}\nmodels: {m: {provider: p}}", url), proc.StartNATS(t)
	serve := func(roles string) *proc.Sluice {
		return proc.Serve(t, proc.Env{"SLUICE_POLICY": policy, "SLUICE_NATS_URL": server.URL, "SLUICE_ROLES": roles})
	}
	front, dispatcher := serve("ingress,worker"), serve("dispatcher")
	operate := func(method, route, body string) proc.Reply {
		return front.Operator().Do(t.Context(), method, "/admin/v1/"+route, body)
	}
	create := func() proc.Caller {
		return bearer(front.Caller(), operate(http.MethodPost, "keys", `{"name": "a"}`).Field("key"))
	}
	idempotent := func(c proc.Caller) string { return c.With("Idempotency-Key", "same").Submit(t, proc.Chat("m", "hi")) }
	queue := func(c proc.Caller) string { return c.Submit(t, proc.Chat("m", "never")) }
	awaitQueued := func(want string) {
		proc.Await(t, want+" queued", func() bool { return operate(http.MethodGet, "status", "").Field("queue.queued") == want })
	}

	first := create()
	finished := idempotent(first)
	first.Result(t, finished)
	operate(http.MethodPost, "pause", `{"model": "m"}`)
	dispatcher.Restart() // so that it surely knows of the pause
	old := []string{finished, queue(first), queue(first)}
	awaitQueued("2")
	if reply := operate(http.MethodDelete, "keys/a", ""); reply.Field("queued") != "2" {
		t.Errorf("revoking gave %v, want 2 queued", reply)
	}

	// The second key is revoked and replaced while no dispatcher runs.
	old = append(old, queue(create()))
	dispatcher.Kill()
	if reply := operate(http.MethodDelete, "keys/a", ""); !strings.Contains(string(reply.Body), `"queued":null`) {
		t.Errorf("revoking gave %v, want no count", reply)
	}
	last := create()
	operate(http.MethodPost, "resume", `{"model": "m"}`)
	front.Restart()
	dispatcher.Restart()

	own := idempotent(last)
	last.Result(t, own)
	awaitQueued("0")
	if got := provider.Stats().Received; got != 2 {
		t.Errorf("the provider got %d calls, want 2", got)
	}
	for _, id := range old {
		if reply := last.Get(t.Context(), "/v1/jobs/"+id); reply.Status != http.StatusNotFound {
			t.Errorf("a revoked key's job gave %v", reply)
		}
	}
	if reply := last.Get(t.Context(), "/v1/jobs"); reply.Field("data.#.id") != `["`+own+`"]` {
		t.Errorf("got the list %v, want only %s", reply, own)
	}
}

// mount replaces a folder's files as Kubernetes does: by turning one symlink, through which each file is linked.
func mount(t *testing.T, folder string, files map[string]string) {
	t.Helper()
	data, link := t.TempDir(), filepath.Join(folder, "..data")
	err := os.Symlink(data, link+"_tmp")
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(data, name), []byte(content), 0o600))
		_ = os.Symlink(filepath.Join("..data", name), filepath.Join(folder, name)) // it is there after the first time
	}
	if err := errors.Join(err, os.Rename(link+"_tmp", link)); err != nil {
		t.Fatal(err)
	}
}

func TestSecretsRotateWithNoRestart(t *testing.T) {
	t.Parallel()
	_, url := nodetest.Provider(t, simulator.Config{Tokens: 3, Key: "right-key"})
	secrets, server := t.TempDir(), proc.StartNATS(t)
	mount(t, secrets, map[string]string{"key": "wrong-key\n", "token": "first-token\n"})
	policy := proc.PolicyFile(t, `
providers: {p: {url: "${PROVIDER}", key_file: "${KEY_FILE}"}}
models: {m: {provider: p}}
breaker: {failures: 1, cooldown: 1h}`, url)
	front := proc.Serve(t, proc.Env{
		"SLUICE_POLICY": policy, "SLUICE_NATS_URL": server.URL, "SLUICE_ROLES": "ingress,dispatcher",
		"SLUICE_ADMIN_TOKEN_FILE": filepath.Join(secrets, "token"),
	})
	worker := proc.Serve(t, proc.Env{
		"SLUICE_POLICY": policy, "SLUICE_NATS_URL": server.URL, "SLUICE_ROLES": "worker", "KEY_FILE": filepath.Join(secrets, "key"),
	})
	status := func(token string) proc.Reply {
		return bearer(front.Operator(), token).Get(t.Context(), "/admin/v1/status")
	}

	job := front.Caller().Submit(t, proc.Chat("m", "hi"))
	proc.Await(t, "the breaker to open", func() bool { return status("first-token").Field("models.0.breaker") == "open" })
	mount(t, secrets, map[string]string{"key": "\ufeffright-key\r\n", "token": "second-token"})
	if result := front.Caller().Result(t, job); result.Status != "succeeded" {
		t.Errorf("got %+v", result)
	}
	front.AwaitLog("admin token reloaded")
	if reply := status("first-token"); reply.Status != http.StatusUnauthorized {
		t.Errorf("the old token got %v", reply)
	}

	mount(t, secrets, map[string]string{"token": ""})
	worker.AwaitLog("old policy stays in force.*key_file")
	front.AwaitLog("old token stays in force.*empty")
	proc.Await(t, "the status to name the file", func() bool { return strings.Contains(status("second-token").Field("notices"), "key_file") })
	if reply := front.Caller().Post(t.Context(), proc.Chat("m", "hi")); reply.Status != http.StatusOK || status("").Status != http.StatusUnauthorized {
		t.Errorf("the old secrets are not in force: %v", reply)
	}
	if log := front.Log() + worker.Log(); strings.Contains(log, "right-key") || strings.Contains(log, "second-token") {
		t.Errorf("a secret is in the log:\n%s", log)
	}
}
