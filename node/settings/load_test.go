package settings_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/node/settings"
)

const provider = "SLUICE_PROVIDER_URL=http://127.0.0.1:1"

func load(t *testing.T, assignments ...string) (settings.Settings, error) {
	t.Helper()
	for _, inherited := range os.Environ() {
		if name, _, _ := strings.Cut(inherited, "="); strings.HasPrefix(name, "SLUICE_") {
			t.Setenv(name, "")
		}
	}
	for _, assignment := range assignments {
		name, value, _ := strings.Cut(assignment, "=")
		t.Setenv(name, value)
	}
	return settings.Load()
}

func policyFile(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy.yaml")
	err := os.WriteFile(path, []byte(`
providers: {main: {url: "http://h", key: "${SLUICE_PROVIDER_KEY}"}}
models: {m: {provider: main}}
keys: [{name: shop, key: "${SLUICE_SHOP_SECRET}"}]
alerts: {webhook: "${SLUICE_HOOK}"}
`), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	return "SLUICE_POLICY=" + path
}

func TestOtherVariablesLeaveTheDefaults(t *testing.T) {
	got, err := load(t, provider, "POLICY=x", "LISTEN=x", "RPM=x", "SLUICE_LISTEN=", "SLUICE_RPM= ", "SLUICE_URL=x", "SLUICE_KEY=x",
		"SLUICE_PORT=tcp://10.0.0.1:80", "SLUICE_NATS_SERVICE_HOST=10.0.0.1", "SLUICE_SERVICE_PORT_HTTP=80", "SLUICE_PORT_80_TCP_ADDR=x")
	want := settings.Defaults()
	want.ProviderURL = "http://127.0.0.1:1"
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestValues(t *testing.T) {
	got, err := load(t, provider, "SLUICE_ROLES=Worker, dispatcher", "SLUICE_SYNC=always", "SLUICE_DRAIN=5\r",
		"SLUICE_NATS_LISTEN=OFF", "SLUICE_RPM=0", "SLUICE_TPM=010", "SLUICE_LOG_LEVEL=debug", "SLUICE_LOG_FORMAT=JSON")
	want := settings.Defaults()
	want.ProviderURL, want.Roles, want.AdminListen = "http://127.0.0.1:1", []string{"dispatcher", "worker"}, "127.0.0.1:0"
	want.Sync, want.Drain, want.NATSListen, want.RPM, want.TPM = 0, 5*time.Second, "off", 0, 10
	want.LogLevel, want.LogFormat = slog.LevelDebug, "json"
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestMistakes(t *testing.T) {
	for assignment, want := range map[string]string{
		"SLUICE_PROVIDER_URL=":               "sluice demo",
		"SLUICE_RMP=5":                       "SLUICE_RMP: is not a setting: did you mean SLUICE_RPM?",
		"SLUICE_PORT=8080":                   "SLUICE_PORT: is not a setting",
		"SLUICE_ADMIN_TOKN=hunter2":          "did you mean SLUICE_ADMIN_TOKEN?",
		"SLUICE_ROLES=workers":               "ingress, dispatcher and worker",
		"SLUICE_LISTEN=8080":                 "127.0.0.1:8080",
		"SLUICE_ADMIN_LISTEN=127.0.0.1:8080": "is also SLUICE_LISTEN",
		"SLUICE_NATS_LISTEN=:4222":           "beyond loopback",
		"SLUICE_NATS_CREDS=hunter2":          "set SLUICE_NATS_URL too",
		"SLUICE_WORKER_SLOTS=0":              "from 1 to 8192",
		"SLUICE_REPLICAS=3":                  "need a cluster",
		"SLUICE_RPM=NaN":                     "calls a minute",
		"SLUICE_SYNC=0":                      "or always",
		"SLUICE_TLS_CERT=cert.pem":           "needs SLUICE_TLS_KEY",
		policyFile(t):                        "SLUICE_PROVIDER_URL: stands in for a policy file",
	} {
		_, err := load(t, provider, assignment)
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "hunter2") {
			t.Errorf("%s: got %v, want %q", assignment, err, want)
		}
	}
}

func TestEachRoleNeedsOnlyItsOwnSecret(t *testing.T) {
	file := policyFile(t)
	for role, secret := range map[string]string{"ingress": "SLUICE_SHOP_SECRET", "dispatcher": "SLUICE_HOOK", "worker": "SLUICE_PROVIDER_KEY"} {
		s, err := load(t, file, "SLUICE_ROLES="+role, secret+"=http://x")
		if err == nil {
			_, err = s.LoadPolicy()
		}
		if err != nil {
			t.Errorf("%s with %s: %v", role, secret, err)
		}
		t.Setenv(secret, "")
		if _, err := s.LoadPolicy(); !strings.Contains(fmt.Sprint(err), secret) {
			t.Errorf("%s without %s: got %v", role, secret, err)
		}
	}
}

func TestDefaultsAreTheDocumentedOnes(t *testing.T) {
	want := settings.Settings{
		Roles:  []string{"ingress", "dispatcher", "worker"},
		Listen: "127.0.0.1:8080", AdminListen: "127.0.0.1:8081", NATSListen: "127.0.0.1:4222",
		DataDir: "./sluice-data", Sync: time.Second, Replicas: 1, Drain: 30 * time.Second,
		WorkerSlots: 1024, LogLevel: slog.LevelInfo, LogFormat: "text", RPM: 60,
	}
	if got := settings.Defaults(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestAllMistakesComeAtOnce(t *testing.T) {
	_, err := load(t, provider, "SLUICE_LISTEN=80\r", "SLUICE_DRAIN=soon", "SLUICE_TPM=0x10", "SLUICE_NATS_URL=nats://me:hunter2/@h", "SLUICE_RMP=1")
	lines := strings.Split(fmt.Sprint(err), "\n")
	starts := []string{`SLUICE_LISTEN: "80" is not`, `SLUICE_DRAIN: "soon"`, `SLUICE_TPM: "0x10"`, "SLUICE_NATS_URL: is not", "SLUICE_RMP: is not"}
	if !slices.EqualFunc(lines, starts, strings.HasPrefix) || strings.Contains(fmt.Sprint(err), "hunter2") {
		t.Errorf("got:\n%v", err)
	}
}
