package provider

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/work"
)

// gated is a provider that counts its calls.
type gated struct {
	*fixture

	calls atomic.Int64
}

func newGated(t *testing.T, protocol string) *gated {
	g := &gated{fixture: newFixture(t, nil)}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		g.calls.Add(1)
		_, _ = io.WriteString(w, plainAnswer)
	}))
	t.Cleanup(server.Close)
	if protocol == "http" {
		server.Start()
	} else {
		server.EnableHTTP2 = protocol == "h2"
		server.StartTLS()
		g.client.transport.TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig
	}
	g.target.Provider.URL = server.URL
	return g
}

// stallDials makes each dial wait until its call has given up, and then end in an error, if there is one.
func (g *gated) stallDials(failure error) {
	g.client.transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		done := watchDial(ctx)
		time.Sleep(2 * shortDeadline)
		if failure != nil {
			done(failure)
			return nil, failure
		}
		return dial(ctx, network, address)
	}
}

const shortDeadline = 200 * time.Millisecond

func (g *gated) want(body string, within time.Duration, pass bool, verdict attempt.Verdict) {
	g.t.Helper()
	spec := g.request(api.Chat, body)
	deadline := time.Now().Add(within)
	spec.Gate = &Gate{Deadline: deadline, Pass: func() bool { return pass && time.Now().Before(deadline) }}
	report, _ := g.do(spec)
	if report.Verdict != verdict || verdict != attempt.Answered && report.Usage != (work.Usage{}) {
		g.t.Errorf("got %+v, want %s", report, verdict)
	}
}

func TestALateCallIsNotSent(t *testing.T) {
	for _, protocol := range []string{"http", "https", "h2"} {
		t.Run(protocol+"/the connection is kept", func(t *testing.T) {
			t.Parallel()
			g := newGated(t, protocol)
			g.stallDials(nil)
			g.want(streamBody, shortDeadline, true, attempt.Returned)
			g.want(plainBody, shortDeadline, true, attempt.Answered) // sooner than it could connect
			if g.calls.Load() != 1 {
				t.Errorf("the provider got %d calls, want 1", g.calls.Load())
			}
		})
		t.Run(protocol+"/on a connection that was ready", func(t *testing.T) {
			t.Parallel()
			g := newGated(t, protocol)
			for range 20 {
				g.want(plainBody, time.Minute, true, attempt.Answered)
				g.want(plainBody, time.Minute, false, attempt.Returned)
			}
			if g.calls.Load() != 20 {
				t.Errorf("the provider got %d calls, want 20", g.calls.Load())
			}
		})
	}
}

func TestALateCallStillReportsThatItCouldNotConnect(t *testing.T) {
	g := newGated(t, "http")
	g.stallDials(errors.New("no such host"))
	g.want(plainBody, shortDeadline, true, attempt.Faulted)
}
