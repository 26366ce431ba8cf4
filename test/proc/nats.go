package proc

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// NATS is a stock NATS server in a process of its own.
type NATS struct {
	*Process
	// Address is its host and port, and URL the same for SLUICE_NATS_URL.
	Address, URL string
}

// StartNATS starts one server with JetStream, and waits until it is ready.
func StartNATS(t testing.TB) *NATS {
	t.Helper()
	return StartNATSOn(t, t.TempDir())
}

// StartNATSOn is StartNATS with the store in a given folder.
func StartNATSOn(t testing.TB, storeDir string) *NATS {
	t.Helper()
	server := launchNATS(t, "nats", storeDir, "")
	server.AwaitReady()
	return server
}

// RunNATS starts a server from a config file, which may read env, and waits until it is ready.
func RunNATS(t testing.TB, configFile string, env Env) *Process {
	t.Helper()
	p := runNATS(t, "nats", configFile, env)
	p.AwaitReady()
	return p
}

func runNATS(t testing.TB, name, configFile string, env Env) *Process {
	t.Helper()
	p := Start(t, name, env, mustBuild(t, natsd), "--config", configFile)
	p.ready = func() { p.AwaitLog("Server is ready") }
	return p
}

func launchNATS(t testing.TB, name, storeDir, moreConfig string) *NATS {
	t.Helper()
	address := FreeAddress(t)
	config := fmt.Sprintf("server_name: %s\nlisten: %q\njetstream {store_dir: %q, sync_interval: \"1s\"}\n%s", name, address, storeDir, moreConfig)
	return &NATS{Process: runNATS(t, name, writeFile(t, "nats.conf", config), nil), Address: address, URL: "nats://" + address}
}

// Cluster is three servers, each known in the cluster by its Name.
type Cluster []*NATS

// StartCluster starts three servers. They may still be electing a leader when it returns, which Sluice waits out.
func StartCluster(t testing.TB) Cluster {
	t.Helper()
	routes := []string{FreeAddress(t), FreeAddress(t), FreeAddress(t)}
	var cluster Cluster
	for i, route := range routes {
		config := fmt.Sprintf("cluster {name: sluice, listen: %q, routes: [\"nats://%s\"]}\n", route, strings.Join(routes, `", "nats://`))
		cluster = append(cluster, launchNATS(t, fmt.Sprint("nats-", i), t.TempDir(), config))
	}
	for _, server := range cluster {
		server.AwaitReady()
	}
	return cluster
}

// URL names every server, for SLUICE_NATS_URL.
func (c Cluster) URL() string {
	var urls []string
	for _, server := range c {
		urls = append(urls, server.URL)
	}
	return strings.Join(urls, ",")
}

// Named returns the server with a name that JetStream reported, or nil.
func (c Cluster) Named(name string) *NATS {
	for _, server := range c {
		if server.Name == name {
			return server
		}
	}
	return nil
}

// Leader waits until a stream has a leader and all its replicas are up to date, and returns the leader.
func (c Cluster) Leader(t testing.TB, stream string) (leader *NATS) {
	t.Helper()
	js := JetStream(t, c.URL())
	defer js.Conn().Close()
	Await(t, stream+" to have three current replicas", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		s, err := js.Stream(ctx, stream)
		if err != nil {
			return false
		}
		group := s.CachedInfo().Cluster
		leader = c.Named(group.Leader)
		return leader != nil && len(group.Replicas) == 2 && group.Replicas[0].Current && group.Replicas[1].Current
	})
	return leader
}

// JetStream connects to servers, to look at what they store, until the test ends.
func JetStream(t testing.TB, url string) jetstream.JetStream {
	t.Helper()
	nc, err := nats.Connect(url, nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond), nats.Timeout(WaitTimeout))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(nc.Close)
	js, err := jetstream.New(nc)
	if err != nil {
		t.Fatal(err)
	}
	return js
}
