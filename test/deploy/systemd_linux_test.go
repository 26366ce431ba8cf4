package deploy

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
	"github.com/sluice/sluice/test/proc"
)

// installedUnit returns the unit with its paths moved to the test's binary and folder.
func installedUnit(t *testing.T, dir string) string {
	unit, err := os.ReadFile(filepath.Join(root, "deploy/systemd/sluice.service"))
	check(t, err)
	return strings.NewReplacer("/usr/local/bin/sluice", proc.Binary(t), "/etc/sluice", dir, "/var/lib/sluice", filepath.Join(dir, "data")).Replace(string(unit))
}

func directives(unit, name string) (values []string) {
	for line := range strings.Lines(unit) {
		if value, ok := strings.CutPrefix(strings.TrimSpace(line), name+"="); ok {
			values = append(values, value)
		}
	}
	return values
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("systemd-analyze"); err != nil {
		t.Skip(err)
	}
	dir := t.TempDir()
	file := filepath.Join(dir, "sluice.service")
	check(t, os.WriteFile(file, []byte(installedUnit(t, dir)), 0o600))
	// An unknown directive is only a warning.
	if out, err := exec.CommandContext(bounded(t), "systemd-analyze", "verify", file).CombinedOutput(); err != nil || strings.Contains(string(out), "sluice.service") {
		t.Errorf("%v: %s", err, out)
	}
}

// The test plays systemd: it runs the unit's commands, and listens on the socket for notifications.
func TestTheUnitStartsReloadsAndStops(t *testing.T) {
	t.Parallel()
	_, provider := nodetest.Provider(t, simulator.Config{})
	dir, api := t.TempDir(), proc.FreeAddress(t)
	unit := installedUnit(t, dir)
	savePolicy := func(yaml string) {
		check(t, os.WriteFile(filepath.Join(dir, "policy.yaml"), []byte(strings.ReplaceAll(yaml, "${PROVIDER}", provider)), 0o600))
	}
	savePolicy(noKeys)

	address := &net.UnixAddr{Net: "unixgram", Name: "@sluice-test-" + api} // abstract, since a folder's path may be too long for a socket
	socket, err := net.ListenUnixgram(address.Net, address)
	check(t, err)
	defer socket.Close()
	wantNotice := func(want string) {
		check(t, socket.SetReadDeadline(time.Now().Add(time.Minute)))
		notice := make([]byte, 4096)
		n, err := socket.Read(notice)
		if err != nil || string(notice[:n]) != want {
			t.Fatalf("got %q and the error %v, want %s", notice[:n], err, want)
		}
	}

	env := proc.Env{"NOTIFY_SOCKET": address.Name, "SLUICE_LISTEN": api, "SLUICE_ADMIN_LISTEN": "off", "SLUICE_NATS_LISTEN": "off"}
	for _, variable := range directives(unit, "Environment") {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	start := strings.Fields(directives(unit, "ExecStart")[0])
	service := proc.Start(t, "sluice", env, start[0], start[1:]...)
	wantNotice("READY=1")
	callsOverHTTP(t, http.DefaultClient, "http://"+api, "")

	reload := func() error {
		script := strings.ReplaceAll(strings.Join(directives(unit, "ExecReload"), " && "), "/bin/kill", "kill") // the shell's own, since an image may lack the program
		cmd := exec.CommandContext(bounded(t), "sh", "-c", script)
		cmd.Env = append(env.Environ(), "MAINPID="+strconv.Itoa(service.PID()))
		return cmd.Run()
	}
	savePolicy(noKeys + "mistake: true\n")
	if reload() == nil {
		t.Error("the reload of a bad policy succeeded")
	}
	savePolicy(strings.Replace(noKeys, "held:", "added:", 1))
	check(t, reload())
	proc.Await(t, "the new policy is in force", func() bool {
		return strings.Contains(string(fetch(t, http.DefaultClient, http.MethodGet, "http://"+api+"/v1/models", "", "")), "added")
	})

	service.Term()
	wantNotice("STOPPING=1")
}
