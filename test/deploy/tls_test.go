package deploy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/sluice/sluice/node"
	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/simulator"
	"github.com/sluice/sluice/test/proc"
)

func writeFile(t *testing.T, dir, name string, data []byte) (path string) {
	t.Helper()
	path = filepath.Join(dir, name)
	check(t, os.WriteFile(path, data, 0o600))
	return path
}

// A certificate is self-signed, for 127.0.0.1, and so is its own CA.
type certificate struct {
	certFile, keyFile string
	pool              *x509.CertPool
}

func newCertificate(t *testing.T) certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	c := certificate{
		certFile: writeFile(t, t.TempDir(), "cert.pem", certPEM),
		keyFile:  writeFile(t, t.TempDir(), "key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
		pool:     x509.NewCertPool(),
	}
	c.pool.AppendCertsFromPEM(certPEM)
	return c
}

// natsConfig is the shipped single.conf with TLS added as docs/operations.md says.
func (c certificate) natsConfig(t *testing.T) (path string) {
	t.Helper()
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(filepath.Dir(singleConf))))
	return writeFile(t, dir, "tls.conf", fmt.Appendf(nil, "include single.conf\ntls {cert_file: %q, key_file: %q, timeout: 60}\n", c.certFile, c.keyFile))
}

// startOutside runs a NATS server that is not Sluice's own, and returns its host and port.
func startOutside(t *testing.T, config string) string {
	t.Helper()
	opts, err := server.ProcessConfigFile(config)
	check(t, err)
	opts.Host, opts.Port, opts.StoreDir, opts.NoSigs = "127.0.0.1", server.RANDOM_PORT, t.TempDir(), true
	s, err := server.NewServer(opts)
	check(t, err)
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	if !s.ReadyForConnections(proc.WaitTimeout) {
		t.Fatal("NATS did not start")
	}
	return s.Addr().String()
}

func TestTheAPIAndTheEmbeddedServerSpeakTLS(t *testing.T) {
	t.Parallel()
	cert := newCertificate(t)
	n, _ := startEmbedded(t, cert.natsConfig(t), func(cfg *node.Config) {
		cfg.Settings.TLSCert, cfg.Settings.TLSKey = cert.certFile, cert.keyFile
	})
	if !strings.HasPrefix(n.APIURL, "https://") {
		t.Fatalf("the API is at %s", n.APIURL)
	}
	https := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: cert.pool}}}
	defer https.CloseIdleConnections()
	callsOverHTTP(t, https, n.APIURL, "the-key-of-shop")

	nc := login(t, n.NATSURL, "shop", nats.RootCAs(cert.certFile))
	if !nc.TLSRequired() {
		t.Error("NATS does not require TLS")
	}
	callsStreamed(t, client.New(nc, keyOf("shop")))
}

func TestSluiceLogsInWithACredentialsFile(t *testing.T) {
	t.Parallel()
	newKey := func(role nkeys.PrefixByte) (nkeys.KeyPair, string) {
		pair, err := nkeys.CreatePair(role)
		check(t, err)
		public, err := pair.PublicKey()
		check(t, err)
		return pair, public
	}
	sign := func(claims jwt.Claims, issuer nkeys.KeyPair) string {
		token, err := claims.Encode(issuer)
		check(t, err)
		return token
	}
	operator, operatorID := newKey(nkeys.PrefixByteOperator)
	_, systemID := newKey(nkeys.PrefixByteAccount)
	account, accountID := newKey(nkeys.PrefixByteAccount)
	user, userID := newKey(nkeys.PrefixByteUser)
	withJetStream := jwt.NewAccountClaims(accountID)
	withJetStream.Limits.JetStreamLimits = jwt.JetStreamLimits{MemoryStorage: -1, DiskStorage: -1, Streams: -1, Consumer: -1}
	address := startOutside(t, writeFile(t, t.TempDir(), "operator.conf", fmt.Appendf(nil,
		"jetstream {}\noperator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload {%[2]s: %q, %s: %q}\n",
		sign(jwt.NewOperatorClaims(operatorID), operator),
		systemID, sign(jwt.NewAccountClaims(systemID), operator), accountID, sign(withJetStream, operator))))
	seed, err := user.Seed()
	check(t, err)
	creds, err := jwt.FormatUserConfig(sign(jwt.NewUserClaims(userID), account), seed)
	check(t, err)

	_, provider := nodetest.Provider(t, simulator.Config{})
	n := nodetest.Start(t, nodetest.Policy(t, nodetest.OpenPolicy, provider), nodetest.On("nats://"+address),
		func(cfg *node.Config) { cfg.Settings.NATSCreds = writeFile(t, t.TempDir(), "sluice.creds", creds) })
	callsOverHTTP(t, http.DefaultClient, n.APIURL, "")
}

func TestSluiceLogsInOverTLSAndKeepsItsPasswordToItself(t *testing.T) {
	t.Parallel()
	cert := newCertificate(t)
	address := startOutside(t, cert.natsConfig(t))
	_, provider := nodetest.Provider(t, simulator.Config{})
	env := func(secret, address, ca string) proc.Env {
		return proc.Env{
			"SLUICE_PROVIDER_URL": provider, "SLUICE_LOG_LEVEL": "debug",
			"SLUICE_NATS_URL": "tls://sluice:" + secret + "@" + address, "SLUICE_NATS_CA": ca,
		}
	}
	right := password("sluice")
	failures := map[string]*proc.Sluice{ // by what the error must say
		"Authorization Violation": proc.Launch(t, env(right+"-wrong", address, cert.certFile)),
		"certificate":             proc.Launch(t, env(right, address, newCertificate(t).certFile)),
		"connect to NATS":         proc.Launch(t, env(right, proc.FreeAddress(t), cert.certFile)),
		"SLUICE_NATS_URL":         proc.Launch(t, env(right+"%zz/", address, cert.certFile)),
	}

	good := env(right, address, cert.certFile)
	sluice := proc.Serve(t, good)
	callsOverHTTP(t, http.DefaultClient, sluice.APIURL, "")
	checked := proc.Start(t, "check", good, proc.Binary(t), "check")
	if code := checked.Wait(); code != 0 {
		t.Errorf("sluice check exited with %d", code)
	}
	said := string(fetch(t, http.DefaultClient, http.MethodGet, sluice.AdminURL+"/admin/v1/status", "", ""))
	sluice.Term()
	said += sluice.Log() + checked.Log()
	for cause, failed := range failures {
		if failed.Wait() != 1 || !strings.Contains(failed.Log(), cause) {
			t.Errorf("want a failure that says %q, got: %s", cause, failed.Log())
		}
		said += failed.Log()
	}
	if strings.Contains(said, right) {
		t.Errorf("the password is in:\n%s", said)
	}
}
