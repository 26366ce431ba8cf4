package settings

import (
	"crypto/tls"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/suggest"
	"github.com/sluice/sluice/pkg/policy"
)

type variable struct {
	name  string
	value text
}

func (l *loader) checkListeners(s Settings) {
	switch {
	case s.TLSCert != "" && s.TLSKey == "":
		l.fail("SLUICE_TLS_CERT", "needs SLUICE_TLS_KEY too: set both for HTTPS, or neither")
	case s.TLSCert == "" && s.TLSKey != "":
		l.fail("SLUICE_TLS_KEY", "needs SLUICE_TLS_CERT too: set both for HTTPS, or neither")
	case strings.Contains(s.TLSCert+s.TLSKey, "-----BEGIN"):
		l.fail("SLUICE_TLS_CERT, SLUICE_TLS_KEY", "give the paths of the PEM files, not their content")
	case s.TLSCert != "" && s.Has(Ingress):
		if _, err := tls.LoadX509KeyPair(s.TLSCert, s.TLSKey); err != nil {
			l.fail("SLUICE_TLS_CERT, SLUICE_TLS_KEY", "%v: give the paths of a PEM certificate and its key", err)
		}
	}
	takenBy := map[string]string{}
	listen := func(variable, address string, used bool) {
		if !used || address == Off || strings.HasSuffix(address, ":0") {
			return
		}
		if other, taken := takenBy[address]; taken {
			l.fail(variable, "%s is also %s: give each its own port", address, other)
		}
		takenBy[address] = variable
	}
	listen("SLUICE_LISTEN", s.Listen, s.Has(Ingress))
	listen("SLUICE_ADMIN_LISTEN", s.AdminListen, true)
	listen("SLUICE_NATS_LISTEN", s.NATSListen, s.NATSURL == "")
}

func (l *loader) checkNATS(s Settings) {
	for _, v := range []variable{{"SLUICE_NATS_CREDS", l.env.NATSCreds}, {"SLUICE_NATS_CA", l.env.NATSCA}} {
		if v.value != "" && s.NATSURL == "" {
			l.fail(v.name, "is for an outside NATS server: set SLUICE_NATS_URL too, or unset it")
		}
		l.checkFile(v)
	}
	l.checkFile(variable{"SLUICE_NATS_CONFIG", l.env.NATSConfig})
	switch {
	case s.NATSURL != "" && s.NATSConfig != "":
		l.fail("SLUICE_NATS_CONFIG", "is for the embedded server, which SLUICE_NATS_URL turns off: unset one of the two")
	case s.NATSURL != "" || s.NATSConfig != "":
	case s.Replicas > 1:
		l.fail("SLUICE_REPLICAS", "%d copies need a cluster: set SLUICE_NATS_URL or SLUICE_NATS_CONFIG, or use 1", s.Replicas)
	case s.NATSListen != Off && !broker.IsLoopback(s.NATSListen):
		l.fail("SLUICE_NATS_LISTEN", "beyond loopback anyone could read and change jobs: "+
			"set SLUICE_NATS_CONFIG to a file with accounts, or listen on 127.0.0.1")
	}
}

// checkFile leaves the value out of its message, in case it is the credential and not its path.
func (l *loader) checkFile(v variable) {
	if v.value == "" {
		return
	}
	if _, err := os.Stat(string(v.value)); err != nil {
		l.fail(v.name, "names no file that this process can read: give the file's path")
	}
}

func (l *loader) checkPolicySource() {
	env := l.env
	if env.Policy == "" {
		if env.ProviderURL == "" {
			l.errs = append(l.errs, ErrNoPolicy)
		}
		return
	}
	for _, v := range []variable{
		{"SLUICE_PROVIDER_URL", env.ProviderURL}, {"SLUICE_PROVIDER_KEY", env.ProviderKey},
		{"SLUICE_RPM", env.RPM}, {"SLUICE_TPM", env.TPM}, {"SLUICE_CONCURRENCY", env.Concurrency},
		{"SLUICE_ALLOW_ANONYMOUS", env.AllowAnonymous},
	} {
		if v.value != "" && !l.inPolicy(v.name) {
			l.fail(v.name, "stands in for a policy file, but SLUICE_POLICY gives one: unset it, or use ${%s} in the file", v.name)
		}
	}
}

func (l *loader) inPolicy(variable string) bool {
	data, _ := policy.ReadFile(string(l.env.Policy)) // LoadPolicy reports a file that cannot be read
	return slices.Contains(policy.Variables(data), variable)
}

// serviceLink matches what Kubernetes sets in every pod for a Service named sluice or sluice-something.
var serviceLink = regexp.MustCompile(`_SERVICE_(HOST|PORT(_\w+)?)=|_PORT(_\d+_(TCP|UDP|SCTP)(_\w+)?=|=(tcp|udp|sctp)://)`)

// checkUnknown refuses a variable that would otherwise be ignored without a word.
func (l *loader) checkUnknown() {
	const prefix = "SLUICE_"
	known := []string{"URL", "KEY"} // the client commands' own
	for field := range reflect.TypeFor[environment]().Fields() {
		known = append(known, strings.TrimPrefix(field.Tag.Get("envconfig"), prefix))
	}
	for _, assignment := range slices.Sorted(slices.Values(os.Environ())) {
		name, value, _ := strings.Cut(assignment, "=")
		short, ours := strings.CutPrefix(name, prefix)
		if !ours || value == "" || slices.Contains(known, short) || serviceLink.MatchString(assignment) || l.inPolicy(name) {
			continue
		}
		if nearest := suggest.Nearest(short, known); nearest != "" {
			l.fail(name, "is not a setting: did you mean %s?", prefix+nearest)
		} else {
			l.fail(name, "is not a setting: unset it; docs/settings.md lists those that there are")
		}
	}
}
