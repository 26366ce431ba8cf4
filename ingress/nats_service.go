package ingress

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
)

const (
	natsPrefix = "sluice.v1."
	// maxNATSCalls bounds the requests that one ingress has open over NATS.
	maxNATSCalls = 100_000
)

// natsService serves the routes over NATS, as a service of the micro framework.
type natsService struct {
	in      *Ingress
	service micro.Service
	calls   taskGroup
	hangUps *hangUps
}

func (in *Ingress) startNATS() (*natsService, error) {
	nc := in.cfg.Conn.NATS
	// micro stops a service at any error on its subscriptions, a burst too
	// large for their buffers included. So the buffers have no limit: the
	// handlers only hand over, and maxNATSCalls is the bound.
	service, err := micro.AddService(nc, micro.Config{Name: "sluice", Version: "1.0.0", Description: "Queueing gateway for LLM APIs"})
	if err != nil {
		return nil, fmt.Errorf("add the NATS service: %w", err)
	}
	s := &natsService{in: in, service: service, hangUps: newHangUps()}
	for _, route := range routes() {
		if route.subject == "" {
			continue
		}
		err := service.AddEndpoint(strings.ReplaceAll(route.subject, ".", "-"),
			micro.HandlerFunc(func(request micro.Request) { s.handle(route, request) }),
			micro.WithEndpointSubject(natsPrefix+route.subject), micro.WithEndpointPendingLimits(-1, -1))
		if err != nil {
			return nil, errors.Join(fmt.Errorf("serve %s: %w", natsPrefix+route.subject, err), service.Stop())
		}
	}
	// Every ingress hears a hang-up, since the caller cannot know which has its call.
	in.subs.Add(nc.Subscribe(natsPrefix+"hangup", func(msg *nats.Msg) { s.hangUps.record(time.Now(), string(msg.Data)) }))
	if err := errors.Join(in.subs.Err, nc.Flush()); err != nil {
		return nil, errors.Join(err, service.Stop())
	}
	return s, nil
}

// handle returns at once, because micro calls it for one request at a time.
func (s *natsService) handle(r route, request micro.Request) {
	reply := request.Reply()
	// Where callers share Sluice's account, an answer sent to such a subject would land in the store.
	if reply == "" || strings.HasPrefix(reply, bus.Prefix) || strings.HasPrefix(reply, "$") || strings.HasPrefix(reply, natsPrefix) {
		return
	}
	header := http.Header{}
	for name, values := range request.Headers() {
		for _, value := range values {
			header.Add(name, value)
		}
	}
	transport := &natsTransport{nc: s.in.cfg.Conn.NATS, reply: reply, body: request.Data(), answer: http.Header{}}
	transport.wantsStream = asksForStream(r.endpoint, transport.body)
	started := s.calls.start(maxNATSCalls, func() {
		ctx, done := s.hangUps.watch(s.in.serving, time.Now(), header.Get("Sluice-Call-Id"))
		defer done()
		s.in.serve(ctx, r, header, transport)
	})
	if !started {
		s.in.refuse(newExchange(r.endpoint, header, transport), apierror.Newf(apierror.QueueFull,
			"%d calls are waiting on this Sluice process. Try again shortly, or send Prefer: respond-async.", maxNATSCalls).After(5*time.Second))
	}
}

// asksForStream looks at a body that is not checked yet, because a caller who is
// refused before the checks still waits for the message that ends a stream.
func asksForStream(endpoint api.Endpoint, body []byte) bool {
	return endpoint.Spec().Streams && gjson.GetBytes(body, "stream").Type == gjson.True
}

// close takes no more requests, and waits for the open ones until the drain runs out of time.
func (s *natsService) close() {
	if err := s.service.Stop(); err != nil {
		s.in.cfg.Log.Warn("could not stop the NATS service", "error", err)
	}
	broker.Sleep(s.in.serving, closeNotice) // requests already on their way are still served
	select {
	case <-s.calls.finished():
	case <-s.in.serving.Done():
		s.calls.wait(shutdownGrace)
	}
}
