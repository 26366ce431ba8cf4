//go:build release

package release

import (
	"crypto/x509"
	"encoding/pem"
	"maps"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/test/proc"
)

func TestCommandsAndFlagsAreKept(t *testing.T) {
	t.Parallel()
	promised, found := facts{}, facts{}
	promised.addCommand(t, released(t))
	found.addCommand(t, current(t))
	wantKept(t, promised, found)
}

var (
	subcommandList = regexp.MustCompile(`Available Commands:\n(?:  .*\n)+`)
	flagLine       = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)( \S+)?  +(.*)$`)
	// A default that the flag package prints is quoted, a list or a number. Any other is a part of the help's prose.
	flagDefault = regexp.MustCompile(`\(default ("[^"]*"|\[.*\]|\d\S*|true)\)$`)
)

// addCommand adds what the help says of a command's flags, and of the commands under it.
func (f facts) addCommand(t *testing.T, v version, words ...string) {
	command := strings.Join(slices.Concat([]string{"sluice"}, words), " ")
	help := v.sluice(t, nil, slices.Concat(words, []string{"--help"})...)
	f.add("%s is a command", command)
	for _, match := range flagLine.FindAllStringSubmatch(help, -1) {
		short, flag, takesValue, usage := match[1], match[2], match[3] != "", match[4]
		f.add("%s %s is a flag (with a value: %t)", command, flag, takesValue)
		if short != "" {
			f.add("%s %s is short for %s", command, short, flag)
		}
		if value := flagDefault.FindStringSubmatch(usage); value != nil {
			f.add("%s %s is %s by default", command, flag, value[1])
		}
	}
	if list := subcommandList.FindString(help); list != "" {
		for _, name := range findAll(t, `(?m)^  (\S+)`, list) {
			f.addCommand(t, v, slices.Concat(words, []string{name})...)
		}
	}
}

// Sluice refuses a variable that is not a setting, so one that `sluice check` accepts is still known.
// Where check's report repeats a value or a default, that must be there too, in whatever words.
func TestSettingsAreKept(t *testing.T) {
	t.Parallel()
	old, setups := released(t), setupsOfEverySetting(t)
	all := proc.Env{}
	for _, env := range setups {
		maps.Copy(all, env)
	}
	for _, name := range findAll(t, `(SLUICE_\w+)`, old.read(t, "docs/settings.md")) {
		if all[name] == "" {
			t.Errorf("the release has the setting %s: add it to a setup", name)
		}
	}
	reported := func(v version) facts {
		f := facts{}
		for name, env := range setups {
			for _, figure := range findAll(t, `(\d(?:[\w.:,]*\w)?)`, v.sluice(t, env, "check")) {
				f.add("sluice check of %s reports %s", name, figure)
			}
		}
		return f
	}
	wantKept(t, reported(old), reported(current(t)))
}

// setupsOfEverySetting returns several environments, since some settings exclude others. Nothing connects to their addresses.
func setupsOfEverySetting(t *testing.T) map[string]proc.Env {
	const provider = "http://127.0.0.1:9001/v1"
	dir := t.TempDir()
	cert, key := writeCertificate(t, dir)
	return map[string]proc.Env{
		"the defaults": {"SLUICE_PROVIDER_URL": provider},
		"one process": {
			"SLUICE_PROVIDER_URL": provider, "SLUICE_PROVIDER_KEY": "secret", "SLUICE_ALLOW_ANONYMOUS": "true",
			"SLUICE_RPM": "501", "SLUICE_TPM": "502", "SLUICE_CONCURRENCY": "503", "SLUICE_WORKER_SLOTS": "504",
			"SLUICE_LISTEN": "0.0.0.0:9002", "SLUICE_TLS_CERT": cert, "SLUICE_TLS_KEY": key,
			"SLUICE_ADMIN_LISTEN": "127.0.0.1:9003", "SLUICE_ADMIN_TOKEN": "secret",
			"SLUICE_NATS_LISTEN": "127.0.0.1:9004", "SLUICE_DATA_DIR": "data-505", "SLUICE_SYNC": "506ms",
			"SLUICE_DRAIN": "17", "SLUICE_LOG_LEVEL": "warn", "SLUICE_LOG_FORMAT": "json",
			"SLUICE_URL": "http://127.0.0.1:9002", "SLUICE_KEY": "secret",
		},
		"no other ports": {
			"SLUICE_PROVIDER_URL": provider, "SLUICE_ADMIN_LISTEN": "off", "SLUICE_NATS_LISTEN": "off", "SLUICE_SYNC": "always",
		},
		"an outside server": {
			"SLUICE_POLICY": proc.PolicyFile(t, `{providers: {p: {url: "${PROVIDER}", rpm: 507}}, models: {m: {provider: p}}}`, provider),
			"SLUICE_ROLES":  "dispatcher,worker", "SLUICE_NATS_URL": "tls://127.0.0.1:9005,tls://127.0.0.1:9006", "SLUICE_REPLICAS": "3",
			"SLUICE_NATS_CREDS": writeFile(t, dir, "user.creds", ""), "SLUICE_NATS_CA": cert,
		},
		"a NATS config file": {
			"SLUICE_PROVIDER_URL": provider, "SLUICE_NATS_CONFIG": writeFile(t, dir, "nats.conf", "listen: 127.0.0.1:9007\n"),
		},
	}
}

// writeCertificate saves the certificate that Go's test server comes with.
func writeCertificate(t *testing.T, dir string) (certFile, keyFile string) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	must(t, err)
	write := func(name, kind string, der []byte) string {
		return writeFile(t, dir, name, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return write("cert.pem", "CERTIFICATE", server.Certificate().Raw), write("key.pem", "PRIVATE KEY", key)
}
