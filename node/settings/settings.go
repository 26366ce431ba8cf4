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

// Settings has every default filled in. docs/settings.md describes each field under its variable's name.
type Settings struct {
	Roles []string // in the order ingress, dispatcher, worker

	Listen      string
	TLSCert     string
	TLSKey      string
	AdminListen string // or Off
	AdminToken  string

	NATSURL    string // empty starts the embedded server
	NATSCreds  string
	NATSCA     string
	NATSListen string // or Off
	NATSConfig string
	DataDir    string
	Sync       time.Duration // 0 syncs every write
	Replicas   int

	Drain       time.Duration
	WorkerSlots int
	LogLevel    slog.Level
	LogFormat   string // text or json

	Policy string // a path

	// These stand in for a policy file.
	ProviderURL    string
	ProviderKey    string
	RPM            float64
	TPM            int64
	Concurrency    int
	AllowAnonymous bool
}

// Defaults returns the settings of a process with an empty environment.
func Defaults() Settings {
	return Settings{
		Roles:       []string{Ingress, Dispatcher, Worker},
		Listen:      "127.0.0.1:8080",
		AdminListen: "127.0.0.1:8081",
		NATSListen:  "127.0.0.1:4222",
		DataDir:     "./sluice-data",
		Sync:        time.Second,
		Replicas:    1,
		Drain:       30 * time.Second,
		WorkerSlots: 1024,
		LogLevel:    slog.LevelInfo,
		LogFormat:   "text",
		RPM:         60,
	}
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
