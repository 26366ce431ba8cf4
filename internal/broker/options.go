package broker

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/sluice/sluice/internal/memory"
)

// ServerConfig describes the embedded server.
type ServerConfig struct {
	Listen     string // host:port, where port 0 picks a free one; "off" for none
	ConfigFile string // its listen address, store_dir and sync_interval win over these fields
	DataDir    string
	SyncEvery  time.Duration // 0 syncs every write
	// MaxClients bounds the connections of other processes, along with the config file's max_connections. 0 is no bound.
	MaxClients int
}

// ownConnections is how many a process makes to its own server. They take no file, but the server counts them.
const ownConnections = 2

func (cfg ServerConfig) options() (*server.Options, error) {
	opts := &server.Options{StoreDir: cfg.DataDir}
	if cfg.ConfigFile != "" {
		var err error
		opts, err = readConfig(cfg.ConfigFile)
		if err != nil {
			return nil, err
		}
	}
	opts.JetStream, opts.NoSigs = true, true
	if opts.StoreDir == "" {
		opts.StoreDir = cfg.DataDir
	}
	if opts.JetStreamMaxStore <= 0 {
		// Its own limit, a share of what is free at the start, would refuse results along with jobs. Supervise takes its place.
		opts.JetStreamMaxStore = 1 << 60
	}
	if opts.StreamMaxBufferedSize <= 0 {
		opts.StreamMaxBufferedSize = memory.ServerWrites.Bytes()
	}
	if cfg.MaxClients > 0 {
		opts.MaxConn = min(cmp.Or(opts.MaxConn, server.DEFAULT_MAX_CONNECTIONS), cfg.MaxClients+ownConnections)
	}
	if opts.SyncInterval == 0 && !opts.SyncAlways {
		opts.SyncInterval, opts.SyncAlways = cfg.SyncEvery, cfg.SyncEvery == 0
	}
	if opts.Port != 0 {
		return opts, nil
	}
	if cfg.Listen == "off" {
		opts.DontListen = true
		return opts, nil
	}
	host, port, err := net.SplitHostPort(cfg.Listen)
	if err == nil {
		opts.Port, err = strconv.Atoi(port)
	}
	if err != nil {
		return nil, fmt.Errorf("SLUICE_NATS_LISTEN: %w", err)
	}
	if opts.Port == 0 {
		opts.Port = server.RANDOM_PORT
	}
	opts.Host = host
	if cfg.ConfigFile == "" && !IsLoopback(cfg.Listen) {
		return nil, errors.New("SLUICE_NATS_LISTEN: beyond loopback anyone could read and change jobs; " +
			"set SLUICE_NATS_CONFIG to a file with accounts, or listen on 127.0.0.1")
	}
	return opts, nil
}

// CheckConfig reports what StartServer would find wrong with a config file.
func CheckConfig(file string) error {
	_, err := readConfig(file)
	return err
}

func readConfig(file string) (*server.Options, error) {
	opts, err := server.ProcessConfigFile(file)
	if err != nil {
		return nil, fmt.Errorf("SLUICE_NATS_CONFIG: %w", err)
	}
	for _, user := range opts.Users {
		// The user that no_auth_user names is meant to need none, and so is one that a certificate names.
		if user.Password == "" && user.Username != opts.NoAuthUser && !opts.TLSMap {
			return nil, fmt.Errorf("SLUICE_NATS_CONFIG: user %q has no password, so anyone could log in as it; "+
				"give it one, or check that the variable it comes from is not empty", user.Username)
		}
	}
	return opts, nil
}

// ownUser finds the login that the process uses on its own server: the user named sluice.
func ownUser(opts *server.Options) *server.User {
	for _, user := range opts.Users {
		if user.Username == "sluice" {
			return user
		}
	}
	if opts.Username != "" {
		return &server.User{Username: opts.Username, Password: opts.Password}
	}
	return nil
}

// IsLoopback reports whether a host, with or without a port, is this machine and no other.
func IsLoopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = address
	}
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || host == "[::1]" || err == nil && ip.IsLoopback()
}
