package proc

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Sluice is a `sluice serve` process.
type Sluice struct {
	*Process
	// The addresses that it listens on, as URLs with no path. Each is empty if it does not.
	APIURL, AdminURL, NATSURL string
	// ID is what other processes know it by. It changes at each restart.
	ID string
}

// Serve starts `sluice serve` and waits until it is ready. Unless env says otherwise,
// it has free ports and a data folder of its own.
func Serve(t testing.TB, env Env) *Sluice {
	t.Helper()
	return ServeBinary(t, Binary(t), env)
}

// ServeBinary is Serve with any build of Sluice, such as an earlier release.
func ServeBinary(t testing.TB, binary string, env Env) *Sluice {
	t.Helper()
	s := launch(t, binary, env)
	s.AwaitReady()
	return s
}

// Launch is Serve without the wait. The addresses are known after AwaitReady.
func Launch(t testing.TB, env Env) *Sluice {
	t.Helper()
	return launch(t, Binary(t), env)
}

func launch(t testing.TB, binary string, env Env) *Sluice {
	t.Helper()
	all := Env{"SLUICE_ADMIN_LISTEN": FreeAddress(t), "SLUICE_DATA_DIR": t.TempDir()}
	roles := env["SLUICE_ROLES"]
	if roles == "" || strings.Contains(roles, "ingress") {
		all["SLUICE_LISTEN"] = FreeAddress(t)
	}
	if env["SLUICE_NATS_URL"] == "" {
		all["SLUICE_NATS_LISTEN"] = FreeAddress(t)
	}
	maps.Copy(all, env)
	s := &Sluice{Process: Start(t, cmp.Or(roles, "sluice"), all, binary, "serve")}
	s.ready = func() {
		t.Helper()
		line := s.AwaitLog(`msg="sluice is ready".* id=(\S+) .* api="?([^\s"]*)"? admin="?([^\s"]*)"? nats="?([^\s"]*)"?\n`)
		s.ID = line[1]
		if s.APIURL+s.AdminURL+s.NATSURL == "" { // they never change, so callers may read them during a restart
			s.APIURL, s.AdminURL, s.NATSURL = line[2], line[3], line[4]
		}
	}
	return s
}

// Provider is a `sluice simulate` process.
type Provider struct {
	*Process
	// URL ends in /v1.
	URL string
}

// Simulate starts `sluice simulate` with more flags, and waits until it listens.
func Simulate(t testing.TB, flags ...string) *Provider {
	t.Helper()
	address := FreeAddress(t)
	p := Start(t, "provider", nil, Binary(t), append([]string{"simulate", "--listen", address}, flags...)...)
	p.ready = func() { p.AwaitLog("listening on") }
	p.AwaitReady()
	return &Provider{Process: p, URL: "http://" + address + "/v1"}
}

// PolicyFile writes a policy in which ${PROVIDER} stands for a provider's URL, and returns the path for SLUICE_POLICY.
func PolicyFile(t testing.TB, yaml, providerURL string) string {
	t.Helper()
	return writeFile(t, "policy.yaml", strings.ReplaceAll(yaml, "${PROVIDER}", providerURL))
}

func writeFile(t testing.TB, name, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

var portsGiven sync.Map

// FreeAddress returns a free loopback address. Its port is below those that the system
// hands out, so that no outgoing connection takes it while its process restarts.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for range 1000 {
		port := 10_000 + rand.N(22_000)
		if _, given := portsGiven.LoadOrStore(port, true); given {
			continue
		}
		address := "127.0.0.1:" + strconv.Itoa(port)
		if isFree(address) {
			return address
		}
	}
	t.Fatal("no free port")
	return ""
}

func isFree(address string) bool {
	// A child that is being started holds a copy of every open socket for a moment, unless it has to wait.
	forking.Lock()
	defer forking.Unlock()
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}

var forking sync.Mutex

// NoonZone names a time zone in which it is now about noon, so that no budget resets during a test.
func NoonZone() string { return fmt.Sprintf("Etc/GMT%+d", time.Now().UTC().Hour()-12) }
