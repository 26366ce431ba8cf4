package broker

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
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
	cfg     ServerConfig
	log     *slog.Logger
	dir     string
	user    *server.User // Sluice's own login, where the config file has users
	url     string
	current atomic.Pointer[instance]
	unlock  func()
	stop    sync.Once
}

// A run is the server from one start to its stop. Supervise may replace it.
type instance struct {
	nats *server.Server
	log  *serverLog
	stop func()
}

// StartServer starts a server with JetStream, and waits until it takes connections.
func StartServer(cfg ServerConfig, log *slog.Logger) (*Server, error) {
	opts, err := cfg.options()
	if err != nil {
		return nil, err
	}
	if !opts.SyncAlways && opts.SyncInterval > cfg.SyncEvery {
		log.Warn("the sync_interval of SLUICE_NATS_CONFIG is in force, and is longer than SLUICE_SYNC", "sync_interval", opts.SyncInterval)
	}
	s := &Server{cfg: cfg, log: log, dir: opts.StoreDir, user: ownUser(opts)}
	if s.unlock, err = lockDir(s.dir); err != nil {
		return nil, err
	}
	if err := s.start(); err != nil {
		s.unlock()
		return nil, err
	}
	if ns := s.current.Load().nats; ns.Addr() != nil {
		s.url, s.cfg.Listen = ns.ClientURL(), ns.Addr().String() // a later run keeps the port
	}
	return s, nil
}

func (s *Server) start() error {
	opts, err := s.cfg.options() // afresh, since a server changes those that it is given
	if err != nil {
		return err
	}
	opts.StoreDir = s.dir
	if err := checkOpenable(s.dir); err != nil {
		return err
	}
	ns, err := server.NewServer(opts)
	if err != nil {
		return fmt.Errorf("embedded NATS server: %w", err)
	}
	r := &instance{nats: ns, log: &serverLog{log: s.log.With("source", "nats"), fatal: make(chan error, 1)}}
	r.stop = sync.OnceFunc(func() {
		ns.Shutdown()
		ns.WaitForShutdown()
	})
	ns.SetLogger(r.log, false, false)
	ns.Start()
	if err := r.awaitReady(); err != nil {
		r.stop()
		return err
	}
	s.current.Store(r)
	return nil
}

// InProcessConn connects to the current run without a socket.
func (s *Server) InProcessConn() (net.Conn, error) {
	ns := s.current.Load().nats
	if !ns.Running() {
		return nil, errors.New("the embedded NATS server is stopped")
	}
	return ns.InProcessConn()
}

func (cfg ServerConfig) options() (*server.Options, error) {
	opts := &server.Options{StoreDir: cfg.DataDir}
	if cfg.ConfigFile != "" {
		var err error
		if opts, err = readConfig(cfg.ConfigFile); err != nil {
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

func (r *instance) awaitReady() error {
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); {
		select {
		case err := <-r.log.fatal:
			return fmt.Errorf("embedded NATS server (see SLUICE_NATS_LISTEN and SLUICE_DATA_DIR): %w", err)
		default:
		}
		if r.nats.ReadyForConnections(50 * time.Millisecond) {
			return nil
		}
	}
	return fmt.Errorf("embedded NATS server: not ready after %s", startTimeout)
}

// URL returns the address for other processes, or "" if the server does not listen.
func (s *Server) URL() string { return s.url }

// Stop shuts the server down and waits for it. Call it after Supervise has returned. It is safe to call twice.
func (s *Server) Stop() {
	s.stop.Do(func() {
		s.current.Load().stop()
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
	// diskFull is set once a write has failed for want of room, which the server tells only its log.
	diskFull atomic.Bool
}

func (l *serverLog) Noticef(format string, v ...any) { l.log.Debug(fmt.Sprintf(format, v...)) }
func (l *serverLog) Warnf(format string, v ...any)   { l.log.Warn(fmt.Sprintf(format, v...)) }
func (l *serverLog) Debugf(string, ...any)           {}
func (l *serverLog) Tracef(string, ...any)           {}

func (l *serverLog) Errorf(format string, v ...any) {
	l.log.Error(fmt.Sprintf(format, v...))
	for _, value := range v {
		if err, ok := value.(error); ok && isDiskFull(err) {
			l.diskFull.Store(true)
		}
	}
}

func (l *serverLog) Fatalf(format string, v ...any) {
	l.Errorf(format, v...)
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
	}
}
