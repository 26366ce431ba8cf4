package faults

import (
	"crypto/tls"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/test/proc"
)

const (
	// promisedTolerance is the one in docs/scheduling.md.
	promisedTolerance = 50 * time.Millisecond
	// stall is far longer than that, and too short for a process to count as dead.
	stall = 800 * time.Millisecond
	// handshakeRush is how long dozens of TLS handshakes at once can keep both ends busy.
	// That bunches calls which left on time, by far less than a stall would.
	handshakeRush = 200 * time.Millisecond

	stalledRPM, stalledJobs = 3000, 150
)

func TestAStalledProcessReleasesNoCrowd(t *testing.T) {
	for _, role := range []string{"worker", "dispatcher"} {
		t.Run(role, func(t *testing.T) {
			r := newRig(t, "rpm: 3000", "")
			front := r.serve("ingress")
			r.nats = front.NATSURL
			processes := map[string]*proc.Sluice{"dispatcher": r.serve("dispatcher"), "worker": r.serve("worker")}
			pace := proc.WatchPace(t)
			jobs := submit(t, front.Caller(), "paced", stalledJobs)
			r.awaitCalls("paced", 10)

			processes[role].Freeze()
			time.Sleep(stall)
			processes[role].Thaw()

			wantSuccess(t, front.Caller(), jobs)
			r.wantCalls("paced", stalledJobs)
			t.Log("δ:", pace.CheckWithin(r.arrivals("paced"), stalledRPM, promisedTolerance))
		})
	}
}

func TestSlowConnectionsReleaseNoCrowd(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("SSL_CERT_FILE is not read here")
	}
	for name, always := range map[string]bool{"at first": false, "always": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "", "")
			firstHandshakes := sync.OnceFunc(func() { time.Sleep(stall) })
			provider := httptest.NewUnstartedServer(r.Simulator)
			provider.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
				firstHandshakes()
				if always {
					time.Sleep(1200 * time.Millisecond) // longer than any grant lives
				}
				return nil, nil //nolint:nilnil // keeps the server's configuration
			}}
			provider.StartTLS()
			t.Cleanup(provider.Close)
			authority := filepath.Join(t.TempDir(), "ca.pem")
			if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: provider.Certificate().Raw}), 0o600); err != nil {
				t.Fatal(err)
			}
			r.policy = proc.PolicyFile(t, policyWith("rpm: 3000", ""), provider.URL+"/v1")
			env := r.env(everyRole)
			env["SSL_CERT_FILE"] = authority
			caller, pace := proc.Serve(t, env).Caller(), proc.WatchPace(t)

			wantSuccess(t, caller, submit(t, caller, "paced", stalledJobs))

			r.wantCalls("paced", stalledJobs)
			t.Log("δ:", pace.CheckWithin(r.arrivals("paced"), stalledRPM, promisedTolerance+handshakeRush))
		})
	}
}
