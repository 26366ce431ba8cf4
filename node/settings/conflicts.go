package settings

import (
	"crypto/tls"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/secretfile"
	"github.com/sluice/sluice/pkg/policy"
)

// The checks here look at several settings together, or at one whose value no message may show.

func (l *loader) checkTLS() {
	s := l.settings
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
}

func (l *loader) checkAdminToken() {
	switch s := l.settings; {
	case s.AdminTokenFile == "" || s.AdminListen == Off:
	case s.AdminToken != "":
		l.fail("SLUICE_ADMIN_TOKEN_FILE", "stands in for SLUICE_ADMIN_TOKEN: unset one of the two")
	default:
		if _, err := secretfile.Read(s.AdminTokenFile); err != nil {
			l.fail("SLUICE_ADMIN_TOKEN_FILE", "%v", err)
		}
	}
}

// checkPorts refuses two listeners on one address.
func (l *loader) checkPorts() {
	s := l.settings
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

func (l *loader) checkNATS() {
	s := l.settings
	if s.NATSURL != "" && !validNATSURLs(s.NATSURL) { // neither the value nor the parser's error is shown: they hold the password
		l.fail("SLUICE_NATS_URL", "is not a list of URLs such as nats://user:password@host:4222; percent-encode / , %% # and ? in a password")
	}
	checkClientFile := func(variable, path string) {
		if path != "" && s.NATSURL == "" {
			l.fail(variable, "is for an outside NATS server: set SLUICE_NATS_URL too, or unset it")
		}
		l.checkFile(variable, path)
	}
	checkClientFile("SLUICE_NATS_CREDS", s.NATSCreds)
	checkClientFile("SLUICE_NATS_CA", s.NATSCA)
	l.checkFile("SLUICE_NATS_CONFIG", s.NATSConfig)
	switch {
	case s.NATSURL != "" && s.NATSConfig != "":
		l.fail("SLUICE_NATS_CONFIG", "is for the embedded server, which SLUICE_NATS_URL turns off: unset one of the two")
	case s.NATSURL != "" || s.NATSConfig != "": // the cases below are about the embedded server as Sluice sets it up
	case s.Replicas > 1:
		l.fail("SLUICE_REPLICAS", "%d copies need a cluster: set SLUICE_NATS_URL or SLUICE_NATS_CONFIG, or use 1", s.Replicas)
	case s.NATSListen != Off && !broker.IsLoopback(s.NATSListen):
		l.fail("SLUICE_NATS_LISTEN", "beyond loopback anyone could read and change jobs: "+
			"set SLUICE_NATS_CONFIG to a file with accounts, or listen on 127.0.0.1")
	}
}

func validNATSURLs(list string) bool {
	for address := range strings.SplitSeq(strings.Trim(list, ", "), ",") {
		address = strings.TrimSpace(address)
		if !strings.Contains(address, "://") {
			address = "nats://" + address
		}
		parsed, err := url.Parse(address)
		if err != nil || parsed.Hostname() == "" || strings.Contains(parsed.Path+parsed.RawQuery+parsed.Fragment, "@") {
			return false
		}
	}
	return true
}

// checkFile leaves the value out of its message, in case it is the credential and not its path.
func (l *loader) checkFile(variable, path string) {
	if path == "" {
		return
	}
	if _, err := os.Stat(path); err != nil {
		l.fail(variable, "names no file that this process can read: give the file's path")
	}
}

// checkPolicySource requires a policy file or the variables that stand in for one, but not both.
func (l *loader) checkPolicySource() {
	if l.settings.Policy == "" {
		if l.settings.ProviderURL == "" {
			l.errs = append(l.errs, ErrNoPolicy)
		}
		return
	}
	for _, variable := range []string{
		"SLUICE_PROVIDER_URL", "SLUICE_PROVIDER_KEY", "SLUICE_RPM", "SLUICE_TPM", "SLUICE_CONCURRENCY", "SLUICE_ALLOW_ANONYMOUS",
	} {
		if isSet(variable) && !l.inPolicy(variable) {
			l.fail(variable, "stands in for a policy file, but SLUICE_POLICY gives one: unset it, or use ${%s} in the file", variable)
		}
	}
}

// inPolicy reports whether the policy file reads a variable, as ${NAME}.
func (l *loader) inPolicy(variable string) bool {
	data, _ := policy.ReadFile(l.settings.Policy) // LoadPolicy reports a file that cannot be read
	return slices.Contains(policy.Variables(data), variable)
}
