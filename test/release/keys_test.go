//go:build release

package release

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/test/proc"
)

func TestTheReleaseNeitherLosesNorOutlivesAKeysSettings(t *testing.T) {
	t.Parallel()
	env := proc.Env{"SLUICE_POLICY": startProvider(t, 0).policy, "SLUICE_NATS_URL": proc.StartNATS(t).URL}
	old, now := proc.ServeBinary(t, released(t).binary, env), proc.ServeBinary(t, current(t).binary, env)
	replaced := createKey(t, old, `{"name": "rotated"}`)
	operate(t, now, http.MethodPost, "teams", `{"name": "web", "monthly_budget": 50}`)
	expiring := createKey(t, now, `{"name": "expiring", "expires": "30d", "monthly_budget": 5, "team": "web"}`)
	rotated := operate(t, now, http.MethodPost, "keys/rotated/rotate", `{"overlap": "1h"}`).Field("key")
	keys := operate(t, now, http.MethodGet, "keys", "").Field("keys")
	teams := operate(t, now, http.MethodGet, "teams", "").Field("teams")

	proc.Await(t, "the release to read the keys", func() bool { return operate(t, old, http.MethodGet, "keys", "").Field("keys.#") == "3" })
	awaitStatus(t, callerOf(old, rotated, ""), "/v1/jobs", http.StatusOK)
	for _, secret := range []string{expiring, replaced} {
		awaitStatus(t, callerOf(old, secret, ""), "/v1/jobs", http.StatusUnauthorized)
	}

	operate(t, old, http.MethodPost, "pause", `{"model": "m"}`)
	now.AwaitLog("an older Sluice dropped")
	operate(t, now, http.MethodPost, "resume", `{"model": "m"}`) // so the release's own change was kept
	now.Restart()
	if got := operate(t, now, http.MethodGet, "keys", "").Field("keys"); got != keys {
		t.Errorf("got %s,\nwant %s", got, keys)
	}
	if got := operate(t, now, http.MethodGet, "teams", "").Field("teams"); got != teams || !strings.Contains(got, `"web"`) {
		t.Errorf("got %s,\nwant %s", got, teams)
	}
	for _, secret := range []string{expiring, replaced, rotated} {
		awaitStatus(t, callerOf(now, secret, ""), "/v1/jobs", http.StatusOK)
	}
}
