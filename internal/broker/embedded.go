package broker

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// startTimeout is generous because the server first recovers its store.
const startTimeout = 5 * time.Minute

// ServerConfig describes the embedded server.
type ServerConfig struct {
	Listen     string // host:port, where port 0 picks a free one; "off" for none
	ConfigFile string // its listen address, store_dir and sync_interval win over these fields
	DataDir    string
	SyncEvery  time.Duration // 0 syncs every write
}

// Server is a NATS server inside this process.
type Server struct {
	nats   *server.Server
	user   *server.User // Sluice's own login, where the config file has users
	unlock func()
	stop   sync.Once
}

// StartServer starts a server with JetStream, and waits until it takes connections.
func StartServer(cfg ServerConfig, log *slog.Logger) (*Server, error) {
	opts, err := cfg.options()
	if err != nil {
		return nil, err
	}
	unlock, err := lockDir(opts.StoreDir)
	if err != nil {
		return nil, err
	}
	ns, err := server.NewServer(opts)
	if err != nil {
		unlock()
		return nil, fmt.Errorf("embedded NATS server: %w", err)
	}
	s := &Server{nats: ns, user: ownUser(opts), unlock: unlock}
	logger := &serverLog{log: log.With("source", "nats"), fatal: make(chan error, 1)}
	ns.SetLogger(logger, false, false)
	ns.Start()
	if err := s.awaitReady(logger.fatal); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func (cfg ServerConfig) options() (*server.Options, error) {
	opts := &server.Options{StoreDir: cfg.DataDir}
	if cfg.ConfigFile != "" {
		var err error
		if opts, err = server.ProcessConfigFile(cfg.ConfigFile); err != nil {
			return nil, fmt.Errorf("SLUICE_NATS_CONFIG: %w", err)
		}
	}
	opts.JetStream, opts.NoSigs = true, true
	if opts.StoreDir == "" {
		opts.StoreDir = cfg.DataDir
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

func (s *Server) awaitReady(fatal <-chan error) error {
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); {
		select {
		case err := <-fatal:
			return fmt.Errorf("embedded NATS server (see SLUICE_NATS_LISTEN and SLUICE_DATA_DIR): %w", err)
		default:
		}
		if s.nats.ReadyForConnections(50 * time.Millisecond) {
			return nil
		}
	}
	return fmt.Errorf("embedded NATS server: not ready after %s", startTimeout)
}

// URL returns the address for other processes, or "" if the server does not listen.
func (s *Server) URL() string {
	if s.nats.Addr() == nil {
		return ""
	}
	return s.nats.ClientURL()
}

// Stop shuts the server down and waits for it. It is safe to call twice.
func (s *Server) Stop() {
	s.stop.Do(func() {
		s.nats.Shutdown()
		s.nats.WaitForShutdown()
		s.unlock()
	})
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

// serverLog passes the server's log to slog, and keeps a fatal error from ending the process.
type serverLog struct {
	log   *slog.Logger
	fatal chan error
}

func (l *serverLog) Noticef(format string, v ...any) { l.log.Debug(fmt.Sprintf(format, v...)) }
func (l *serverLog) Warnf(format string, v ...any)   { l.log.Warn(fmt.Sprintf(format, v...)) }
func (l *serverLog) Errorf(format string, v ...any)  { l.log.Error(fmt.Sprintf(format, v...)) }
func (l *serverLog) Debugf(string, ...any)           {}
func (l *serverLog) Tracef(string, ...any)           {}

func (l *serverLog) Fatalf(format string, v ...any) {
	l.Errorf(format, v...)
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
	}
}
