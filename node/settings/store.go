package settings

import (
	"errors"

	"github.com/sluice/sluice/internal/broker"
)

// LoadForStore is Load for a command that opens the store and serves nothing, and so needs no policy.
func LoadForStore() (Settings, error) {
	l := loader{settings: Defaults()}
	l.readVariables()
	l.settings.NATSListen = Off
	l.checkNATS()
	return l.settings, errors.Join(l.errs...)
}

// ServerConfig describes the embedded server, which runs if NATSURL is empty.
func (s Settings) ServerConfig() broker.ServerConfig {
	return broker.ServerConfig{Listen: s.NATSListen, ConfigFile: s.NATSConfig, DataDir: s.DataDir, SyncEvery: s.Sync}
}

// ConnConfig says how to reach NATS, apart from the embedded server itself.
func (s Settings) ConnConfig() broker.ConnConfig {
	return broker.ConnConfig{URL: s.NATSURL, Creds: s.NATSCreds, CA: s.NATSCA, Replicas: s.Replicas}
}
