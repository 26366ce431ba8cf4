package settings

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kelseyhightower/envconfig"

	"github.com/sluice/sluice/pkg/policy"
)

// text is a variable without the space around it, such as the CR of an env file saved on Windows.
// An empty variable counts as unset, since Compose passes unset ones so.
type text string

// Decode implements envconfig.Decoder.
func (t *text) Decode(value string) error {
	*t = text(strings.TrimSpace(value))
	return nil
}

// environment spells each name in full: given a prefix, envconfig would also take a bare POLICY or LISTEN.
// It holds text so that every mistake can be reported at once, each with its fix.
type environment struct {
	Roles          text `envconfig:"SLUICE_ROLES"`
	Listen         text `envconfig:"SLUICE_LISTEN"`
	TLSCert        text `envconfig:"SLUICE_TLS_CERT"`
	TLSKey         text `envconfig:"SLUICE_TLS_KEY"`
	AdminListen    text `envconfig:"SLUICE_ADMIN_LISTEN"`
	AdminToken     text `envconfig:"SLUICE_ADMIN_TOKEN"`
	NATSURL        text `envconfig:"SLUICE_NATS_URL"`
	NATSCreds      text `envconfig:"SLUICE_NATS_CREDS"`
	NATSCA         text `envconfig:"SLUICE_NATS_CA"`
	NATSListen     text `envconfig:"SLUICE_NATS_LISTEN"`
	NATSConfig     text `envconfig:"SLUICE_NATS_CONFIG"`
	DataDir        text `envconfig:"SLUICE_DATA_DIR"`
	Sync           text `envconfig:"SLUICE_SYNC"`
	Replicas       text `envconfig:"SLUICE_REPLICAS"`
	Drain          text `envconfig:"SLUICE_DRAIN"`
	WorkerSlots    text `envconfig:"SLUICE_WORKER_SLOTS"`
	LogLevel       text `envconfig:"SLUICE_LOG_LEVEL"`
	LogFormat      text `envconfig:"SLUICE_LOG_FORMAT"`
	Policy         text `envconfig:"SLUICE_POLICY"`
	ProviderURL    text `envconfig:"SLUICE_PROVIDER_URL"`
	ProviderKey    text `envconfig:"SLUICE_PROVIDER_KEY"`
	RPM            text `envconfig:"SLUICE_RPM"`
	TPM            text `envconfig:"SLUICE_TPM"`
	Concurrency    text `envconfig:"SLUICE_CONCURRENCY"`
	AllowAnonymous text `envconfig:"SLUICE_ALLOW_ANONYMOUS"`
}

// ErrNoPolicy is among Load's errors when nothing says which provider to call.
var ErrNoPolicy = errors.New("no provider to call: set SLUICE_PROVIDER_URL and SLUICE_PROVIDER_KEY, " +
	"or SLUICE_POLICY to a policy file; to try Sluice without a provider, run `sluice demo`")

// Load reads the environment. Its error names every variable that is wrong, one on a line.
func Load() (Settings, error) { return LoadWithPolicy("") }

// LoadWithPolicy is Load with a policy file that, unless its path is empty, replaces SLUICE_POLICY.
func LoadWithPolicy(path string) (Settings, error) {
	var l loader
	if err := envconfig.Process("", &l.env); err != nil {
		return Settings{}, fmt.Errorf("read the environment: %w", err)
	}
	l.env.Policy = cmp.Or(text(path), l.env.Policy)
	s := l.settings()
	l.checkListeners(s)
	l.checkNATS(s)
	l.checkPolicySource()
	l.checkUnknown()
	return s, errors.Join(l.errs...)
}

type loader struct {
	env  environment
	errs []error
}

func (l *loader) fail(variable, format string, args ...any) {
	l.errs = append(l.errs, fmt.Errorf("%s: %s", variable, fmt.Sprintf(format, args...)))
}

// read parses a variable that is set. A parser's error completes a sentence that starts with the value.
func read[T any](l *loader, variable string, value text, into *T, parse func(string) (T, error)) {
	if value == "" {
		return
	}
	result, err := parse(string(value))
	if err != nil {
		l.fail(variable, "%q %v", value, err)
		return
	}
	*into = result
}

func (l *loader) settings() Settings {
	s, env := Defaults(), l.env
	s.TLSCert, s.TLSKey, s.AdminToken = string(env.TLSCert), string(env.TLSKey), string(env.AdminToken)
	s.NATSURL, s.NATSCreds, s.NATSCA = string(env.NATSURL), string(env.NATSCreds), string(env.NATSCA)
	s.NATSConfig, s.DataDir = string(env.NATSConfig), cmp.Or(string(env.DataDir), s.DataDir)
	s.Policy, s.ProviderURL, s.ProviderKey = string(env.Policy), string(env.ProviderURL), string(env.ProviderKey)

	if s.NATSURL != "" && !validNATSURLs(s.NATSURL) { // neither the value nor the parser's error is shown: they hold the password
		l.fail("SLUICE_NATS_URL", "is not a list of URLs such as nats://user:password@host:4222; percent-encode / , %% # and ? in a password")
	}
	read(l, "SLUICE_ROLES", env.Roles, &s.Roles, parseRoles)
	if !s.Has(Ingress) {
		s.AdminListen = "127.0.0.1:0" // so that workers can share a host
	}
	read(l, "SLUICE_LISTEN", env.Listen, &s.Listen, parseAddress)
	read(l, "SLUICE_ADMIN_LISTEN", env.AdminListen, &s.AdminListen, parseAddressOrOff)
	read(l, "SLUICE_NATS_LISTEN", env.NATSListen, &s.NATSListen, parseAddressOrOff)
	read(l, "SLUICE_SYNC", env.Sync, &s.Sync, parseSync)
	read(l, "SLUICE_REPLICAS", env.Replicas, &s.Replicas, between(1, 5))
	read(l, "SLUICE_DRAIN", env.Drain, &s.Drain, parseDrain)
	read(l, "SLUICE_WORKER_SLOTS", env.WorkerSlots, &s.WorkerSlots, between(1, 8192))
	read(l, "SLUICE_LOG_LEVEL", env.LogLevel, &s.LogLevel, parseLevel)
	read(l, "SLUICE_LOG_FORMAT", env.LogFormat, &s.LogFormat, parseFormat)
	read(l, "SLUICE_RPM", env.RPM, &s.RPM, parseRPM)
	read(l, "SLUICE_TPM", env.TPM, &s.TPM, between[int64](0, 1e12))
	read(l, "SLUICE_CONCURRENCY", env.Concurrency, &s.Concurrency, between(0, 1_000_000_000))
	read(l, "SLUICE_ALLOW_ANONYMOUS", env.AllowAnonymous, &s.AllowAnonymous, parseFlag)
	return s
}

func validNATSURLs(list string) bool {
	for text := range strings.SplitSeq(strings.Trim(list, ", "), ",") {
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		parsed, err := url.Parse(text)
		if err != nil || parsed.Hostname() == "" || strings.Contains(parsed.Path+parsed.RawQuery+parsed.Fragment, "@") {
			return false
		}
	}
	return true
}

func parseRoles(value string) ([]string, error) {
	all := Defaults().Roles
	named := strings.Fields(strings.ReplaceAll(strings.ToLower(value), ",", " "))
	if len(named) == 0 || slices.ContainsFunc(named, func(role string) bool { return !slices.Contains(all, role) }) {
		return nil, errors.New("is not a list of roles: give any of ingress, dispatcher and worker, with commas between")
	}
	return slices.DeleteFunc(all, func(role string) bool { return !slices.Contains(named, role) }), nil
}

func parseAddress(value string) (string, error) {
	_, port, err := net.SplitHostPort(value)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", errors.New("is not a host and port: write, say, 127.0.0.1:8080, or :8080 for every interface")
	}
	return value, nil
}

func parseAddressOrOff(value string) (string, error) {
	if strings.EqualFold(value, Off) {
		return Off, nil
	}
	return parseAddress(value)
}

func parseSync(value string) (time.Duration, error) {
	if strings.EqualFold(value, "always") {
		return 0, nil
	}
	every, err := policy.ParseDuration(value)
	if err != nil || every < time.Millisecond || every > time.Hour {
		return 0, errors.New("is not an interval: write 1ms to 1h, or always")
	}
	return every, nil
}

func parseDrain(value string) (time.Duration, error) {
	drain, err := policy.ParseDuration(value)
	if err == nil && drain > 24*time.Hour {
		err = errors.New("is too long: write at most 24h")
	}
	return drain, err
}

func between[T int | int64](least, most T) func(string) (T, error) {
	return func(value string) (T, error) {
		n, err := strconv.ParseInt(value, 10, 64)
		if err != nil || n < int64(least) || n > int64(most) {
			return 0, fmt.Errorf("is not a whole number from %d to %d: write one, without separators", least, most)
		}
		return T(n), nil
	}
}

func parseRPM(value string) (float64, error) {
	if rpm, err := strconv.ParseFloat(value, 64); err == nil && (rpm == 0 || rpm >= 1e-5 && rpm <= 1e9) {
		return rpm, nil
	}
	return 0, errors.New("is not a number of calls a minute: write, say, 600, or 0 for no limit")
}

func parseFlag(value string) (bool, error) {
	flag, err := strconv.ParseBool(value)
	if err != nil {
		return false, errors.New("is neither true nor false: write one of the two")
	}
	return flag, nil
}

func parseLevel(value string) (level slog.Level, err error) {
	if level.UnmarshalText([]byte(value)) != nil {
		return 0, errors.New("is not a level: write debug, info, warn or error")
	}
	return level, nil
}

func parseFormat(value string) (string, error) {
	if value = strings.ToLower(value); value != "text" && value != "json" {
		return "", errors.New("is not a format: write text or json")
	}
	return value, nil
}
