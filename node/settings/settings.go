// Package settings reads what one process is told through its SLUICE_ environment variables.
package settings

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/pkg/policy"
)

// The roles that a process can run.
const (
	Ingress    = "ingress"
	Dispatcher = "dispatcher"
	Worker     = "worker"
)

// Off stands in for an address that is not listened on.
const Off = "off"

// Settings is the one list of a process's settings, which docs/settings.md describes.
//
// A field's tags give its variable, its default, and the decoder in decoders.go that checks its text. A field
// that names no decoder takes any text. Variables are spelled in full: given a prefix, envconfig would also
// take a bare POLICY or LISTEN that was meant for another program.
type Settings struct {
	Roles []string `envconfig:"SLUICE_ROLES" default:"ingress,dispatcher,worker" decoder:"roles"` // always in this order

	Listen         string `envconfig:"SLUICE_LISTEN" default:"127.0.0.1:8080" decoder:"address"`
	TLSCert        string `envconfig:"SLUICE_TLS_CERT"`
	TLSKey         string `envconfig:"SLUICE_TLS_KEY"`
	AdminListen    string `envconfig:"SLUICE_ADMIN_LISTEN" default:"127.0.0.1:8081" decoder:"addressOrOff"`
	AdminToken     string `envconfig:"SLUICE_ADMIN_TOKEN"`
	AdminTokenFile string `envconfig:"SLUICE_ADMIN_TOKEN_FILE"`

	NATSURL    string        `envconfig:"SLUICE_NATS_URL"` // empty starts the embedded server
	NATSCreds  string        `envconfig:"SLUICE_NATS_CREDS"`
	NATSCA     string        `envconfig:"SLUICE_NATS_CA"`
	NATSListen string        `envconfig:"SLUICE_NATS_LISTEN" default:"127.0.0.1:4222" decoder:"addressOrOff"`
	NATSConfig string        `envconfig:"SLUICE_NATS_CONFIG"`
	DataDir    string        `envconfig:"SLUICE_DATA_DIR" default:"./sluice-data"`
	Sync       time.Duration `envconfig:"SLUICE_SYNC" default:"1s" decoder:"syncInterval"` // 0 syncs every write
	Replicas   int           `envconfig:"SLUICE_REPLICAS" default:"1" decoder:"replicas"`

	Drain       time.Duration `envconfig:"SLUICE_DRAIN" default:"30s" decoder:"drainTimeout"`
	WorkerSlots int           `envconfig:"SLUICE_WORKER_SLOTS" default:"1024" decoder:"workerSlots"`
	LogLevel    slog.Level    `envconfig:"SLUICE_LOG_LEVEL" default:"info" decoder:"logLevel"`
	LogFormat   string        `envconfig:"SLUICE_LOG_FORMAT" default:"text" decoder:"logFormat"` // text or json

	Policy string `envconfig:"SLUICE_POLICY"` // a path

	// These stand in for a policy file.
	ProviderURL    string  `envconfig:"SLUICE_PROVIDER_URL"`
	ProviderKey    string  `envconfig:"SLUICE_PROVIDER_KEY"`
	RPM            float64 `envconfig:"SLUICE_RPM" default:"60" decoder:"rpm"`
	TPM            int64   `envconfig:"SLUICE_TPM" default:"0" decoder:"tpm"`
	Concurrency    int     `envconfig:"SLUICE_CONCURRENCY" default:"0" decoder:"concurrency"`
	AllowAnonymous bool    `envconfig:"SLUICE_ALLOW_ANONYMOUS" default:"false" decoder:"flag"`
}

// Has reports whether the process runs a role.
func (s Settings) Has(role string) bool { return slices.Contains(s.Roles, role) }

// LoadPolicy reads the policy, with only the secrets that the process's roles use.
func (s Settings) LoadPolicy() (*policy.Policy, error) {
	if s.Policy != "" {
		return policy.Load(s.Policy, policy.Options{Secrets: policy.Secrets{
			NoCallerKeys:   !s.Has(Ingress),
			NoWebhook:      !s.Has(Dispatcher),
			NoProviderKeys: !s.Has(Worker),
		}})
	}
	p, err := policy.SingleProvider(policy.Single{
		URL: s.ProviderURL, Key: s.ProviderKey, AllowAnonymous: s.AllowAnonymous,
		Limits: policy.Limits{RPM: s.RPM, TPM: s.TPM, Concurrency: s.Concurrency},
	})
	if err != nil {
		return nil, fmt.Errorf("SLUICE_PROVIDER_URL, SLUICE_PROVIDER_KEY: %w", err)
	}
	return p, nil
}

// CheckExposure refuses an API that anyone on the network could call, unless the policy allows that.
func (s Settings) CheckExposure(p *policy.Policy, keyless bool) error {
	if !s.Has(Ingress) || !keyless || p.AllowAnonymous || broker.IsLoopback(s.Listen) {
		return nil
	}
	fix := "add keys to the policy, or set allow_anonymous: true in it"
	if s.Policy == "" {
		fix = "use a policy file with keys, or set SLUICE_ALLOW_ANONYMOUS=true (allow_anonymous in a policy)"
	}
	return fmt.Errorf("SLUICE_LISTEN: %s is beyond loopback and there are no keys, "+
		"so anyone could spend the provider's account: listen on 127.0.0.1, %s", s.Listen, fix)
}
