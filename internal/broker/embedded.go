package broker

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// startTimeout is generous because the server first recovers its store.
const startTimeout = 5 * time.Minute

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

// An instance is the server from one start to its stop. Supervise may replace it.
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
	s.unlock, err = lockDir(s.dir)
	if err != nil {
		return nil, err
	}
	if err := s.start(); err != nil {
		s.unlock()
		return nil, err
	}
	if ns := s.current.Load().nats; ns.Addr() != nil {
		s.url, s.cfg.Listen = ns.ClientURL(), ns.Addr().String() // a later instance keeps the port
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
	if err := carryStoreOver(opts, s.log); err != nil {
		return err
	}
	ns, err := server.NewServer(opts)
	if err != nil {
		return fmt.Errorf("embedded NATS server: %w", err)
	}
	inst := &instance{nats: ns, log: &serverLog{log: s.log.With("source", "nats"), fatal: make(chan error, 1)}}
	inst.stop = sync.OnceFunc(func() {
		ns.Shutdown()
		ns.WaitForShutdown()
	})
	ns.SetLogger(inst.log, false, false)
	ns.Start()
	if err := cmp.Or(inst.awaitReady(), inst.failure()); err != nil {
		inst.stop()
		return err
	}
	s.current.Store(inst)
	return nil
}

// InProcessConn connects to the current instance without a socket.
func (s *Server) InProcessConn() (net.Conn, error) {
	ns := s.current.Load().nats
	if !ns.Running() {
		return nil, errors.New("the embedded NATS server is stopped")
	}
	makeRoom(ns)
	return ns.InProcessConn()
}

// makeRoom drops the newest outside client of a server that has all the connections it may.
// Those that reconnect after a restart would otherwise shut out the server's own process.
func makeRoom(ns *server.Server) {
	state, err := ns.Varz(nil)
	if err != nil || state.Connections < state.MaxConn {
		return
	}
	clients, err := ns.Connz(&server.ConnzOptions{Sort: server.ByUptime})
	if err != nil {
		return
	}
	if i := slices.IndexFunc(clients.Conns, func(c *server.ConnInfo) bool { return c.IP != "" }); i >= 0 {
		_ = ns.DisconnectClientByID(clients.Conns[i].Cid) // it may have just left
	}
}

// failure says why the instance can store nothing more, or returns nil.
func (inst *instance) failure() error {
	if err := inst.log.failure.Load(); err != nil {
		return *err
	}
	if !inst.nats.JetStreamEnabled() {
		return errors.New("JetStream has shut down")
	}
	return nil
}

func (inst *instance) awaitReady() error {
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); {
		select {
		case err := <-inst.log.fatal:
			return fmt.Errorf("embedded NATS server (see SLUICE_NATS_LISTEN and SLUICE_DATA_DIR): %w", err)
		default:
		}
		if inst.nats.ReadyForConnections(50 * time.Millisecond) {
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
