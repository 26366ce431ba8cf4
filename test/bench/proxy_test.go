package bench

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sluice/sluice/test/proc"
)

// With these set, the test binary is the baseline proxy.
const (
	proxyToVariable     = "BENCH_PROXY_TO"
	proxyListenVariable = "BENCH_PROXY_LISTEN"
)

func startProxy(b *testing.B, providerURL string) (url string) {
	self, err := os.Executable()
	check(b, err)
	address := proc.FreeAddress(b)
	proc.Start(b, "proxy", proc.Env{proxyToVariable: hostOf(b, providerURL), proxyListenVariable: address}, self)
	return awaitListener(b, address)
}

func serveProxy(address, providerHost string) error {
	proxy := &httputil.ReverseProxy{
		Rewrite:    func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: providerHost}) },
		Transport:  &http.Transport{MaxIdleConnsPerHost: 2048, DisableCompression: true},
		BufferPool: new(bufferPool),
	}
	server := &http.Server{Addr: address, ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/metrics" { // for its CPU time
			promhttp.Handler().ServeHTTP(w, r)
			return
		}
		// Or the server closes the request's body when a quick answer starts, under the transport, which then cuts the answer.
		_ = http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(w, r)
	})}
	return server.ListenAndServe()
}

type (
	buffer     = [32 << 10]byte
	bufferPool struct{ pool sync.Pool }
)

func (p *bufferPool) Get() []byte {
	if used, ok := p.pool.Get().(*buffer); ok {
		return used[:]
	}
	return new(buffer)[:]
}

func (p *bufferPool) Put(used []byte) { p.pool.Put((*buffer)(used)) }

const nginxFormat = `
daemon off;
pid nginx.pid;
worker_processes auto;
worker_rlimit_nofile 8192;
events { worker_connections 4096; }
http {
  access_log off;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
  client_body_buffer_size 128k;
  keepalive_requests 1000000;
  upstream provider { server %s; keepalive 1024; keepalive_requests 1000000; }
  server {
    listen %s;
    location / { proxy_pass http://provider; proxy_http_version 1.1; proxy_set_header Connection ""; proxy_buffering off; }
  }
}
`

func startNginx(b *testing.B, providerURL string) (url string, installed bool) {
	binary, err := exec.LookPath("nginx")
	if err != nil {
		return "", false
	}
	dir, address := b.TempDir(), proc.FreeAddress(b)
	config := filepath.Join(dir, "nginx.conf")
	check(b, os.WriteFile(config, fmt.Appendf(nil, nginxFormat, hostOf(b, providerURL), address), 0o600))
	nginx := proc.Start(b, "nginx", nil, binary, "-p", dir, "-c", config, "-e", "stderr")
	b.Cleanup(nginx.Term) // a kill would leave its workers behind
	return awaitListener(b, address), true
}

func hostOf(b *testing.B, address string) string {
	u, err := url.Parse(address)
	check(b, err)
	return u.Host
}

func awaitListener(b *testing.B, address string) (url string) {
	proc.Await(b, "a listener on "+address, func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "http://" + address
}
