package ingress

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	natsPrefix = "sluice.v1."
	// mostNATSCalls bounds the requests that one ingress has open over NATS.
	mostNATSCalls = 100_000
	// headerRoom is the part of max_payload that a reply leaves for its headers.
	headerRoom = 4 << 10
)

// natsDoors is the micro service.
type natsDoors struct {
	in      *Ingress
	service micro.Service
	open    background
	hangUps hangUps
}

func (in *Ingress) openNATS() (*natsDoors, error) {
	nc := in.cfg.Conn.NATS
	// micro stops a service at any error on its subscriptions, a burst too
	// large for their buffers included. So the buffers have no limit: the
	// handlers only hand over, and mostNATSCalls is the bound.
	service, err := micro.AddService(nc, micro.Config{Name: "sluice", Version: "1.0.0", Description: "Queueing gateway for LLM APIs"})
	if err != nil {
		return nil, fmt.Errorf("add the NATS service: %w", err)
	}
	d := &natsDoors{in: in, service: service}
	for _, route := range routes() {
		if route.subject == "" {
			continue
		}
		err := service.AddEndpoint(strings.ReplaceAll(route.subject, ".", "-"),
			micro.HandlerFunc(func(request micro.Request) { d.handle(route, request) }),
			micro.WithEndpointSubject(natsPrefix+route.subject), micro.WithEndpointPendingLimits(-1, -1))
		if err != nil {
			return nil, errors.Join(fmt.Errorf("serve %s: %w", natsPrefix+route.subject, err), service.Stop())
		}
	}
	// Every ingress hears a hang-up, since the caller cannot know which has its call.
	in.subs.Add(nc.Subscribe(natsPrefix+"hangup", func(msg *nats.Msg) { d.hangUps.hear(time.Now(), string(msg.Data)) }))
	if err := errors.Join(in.subs.Err, nc.Flush()); err != nil {
		return nil, errors.Join(err, service.Stop())
	}
	return d, nil
}

// handle returns at once, because micro calls it for one request at a time.
func (d *natsDoors) handle(r route, request micro.Request) {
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
	door := &natsDoor{nc: d.in.cfg.Conn.NATS, reply: reply, body: request.Data(), answer: http.Header{}}
	door.wantsStream = asksForStream(r.endpoint, door.body)
	started := d.open.start(mostNATSCalls, func() {
		ctx, done := d.hangUps.watch(d.in.callers, time.Now(), header.Get("Sluice-Call-Id"))
		defer done()
		d.in.serve(ctx, r, header, door)
	})
	if !started {
		newExchange(r.endpoint, header, door).refuse(apierror.Newf(apierror.QueueFull,
			"%d calls are waiting on this Sluice process. Try again shortly, or send Prefer: respond-async.", mostNATSCalls).After(5 * time.Second))
	}
}

// asksForStream looks at a body that is not checked yet, since a caller who is refused at the door waits for the end of a stream too.
func asksForStream(endpoint api.Endpoint, body []byte) bool {
	streams := endpoint == api.Chat || endpoint == api.Responses || endpoint == api.Messages
	return streams && gjson.GetBytes(body, "stream").Type == gjson.True
}

func (d *natsDoors) close() {
	if err := d.service.Stop(); err != nil {
		d.in.cfg.Log.Warn("could not stop the NATS service", "error", err)
	}
	broker.Sleep(d.in.callers, closeNotice) // requests already on their way are still served
	select {
	case <-d.open.finished():
	case <-d.in.callers.Done():
		d.open.wait(lastWords)
	}
}

// natsDoor is one request over NATS.
type natsDoor struct {
	nc     *nats.Conn
	reply  string
	body   []byte
	answer http.Header
	// wantsStream says that even a failure ends with the empty message.
	wantsStream bool
	sent        int
}

func (d *natsDoor) guard(*policy.Policy) *apierror.Problem { return nil }

func (d *natsDoor) readBody(ctx context.Context, most int64, room allowance) ([]byte, func(), *apierror.Problem) {
	const patience = 100 * time.Millisecond // it has arrived already, so a long wait would save no memory
	body := d.body
	d.body = nil
	if int64(len(body)) > most {
		return nil, nil, tooLarge(most)
	}
	release, problem := room.take(ctx, int64(len(body)), patience)
	return body, release, problem
}

func (d *natsDoor) arguments() (args arguments, problem *apierror.Problem) {
	if len(bytes.TrimSpace(d.body)) > 0 && json.Unmarshal(d.body, &args) != nil {
		problem = apierror.Newf(apierror.InvalidRequest, `The body must be a JSON object such as {"id": "job_…", "wait": "30s"} or {"after": "…", "limit": 100}.`)
	}
	return args, problem
}

func (d *natsDoor) header() http.Header { return d.answer }

func (d *natsDoor) send(status int, body []byte) {
	_ = d.publish(status, "", body) // a caller who gets nothing times out
}

func (d *natsDoor) stream(events []byte, last bool) error {
	for reader := sse.NewReader(bytes.NewReader(events), len(events)+1); ; {
		event, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil && len(event.Data) > 0 && string(event.Data) != "[DONE]" {
			err = d.publish(http.StatusOK, event.Name, event.Data)
		}
		if err != nil {
			return err
		}
	}
	if last {
		return d.publish(http.StatusOK, "", nil)
	}
	return nil
}

func (d *natsDoor) keepAlive([]byte) error { return nil }

func (d *natsDoor) fail(status int, body []byte, _ func() sse.Event) {
	d.send(status, body)
	if d.wantsStream {
		d.send(status, nil)
	}
}

// publish sends one answer or event, in several messages if it is too large for one.
func (d *natsDoor) publish(status int, event string, data []byte) error {
	most := max(int(d.nc.MaxPayload())-headerRoom, headerRoom)
	for more := true; more; {
		msg := &nats.Msg{Subject: d.reply, Header: nats.Header{"Sluice-Status": {strconv.Itoa(status)}}, Data: data[:min(most, len(data))]}
		data = data[len(msg.Data):]
		more = len(data) > 0
		if d.sent++; d.sent == 1 || status >= http.StatusBadRequest {
			for name, values := range d.answer {
				msg.Header[name] = values
			}
		}
		if d.wantsStream || more || d.sent > 1 {
			msg.Header.Set("Sluice-Seq", strconv.Itoa(d.sent))
		}
		if more {
			msg.Header.Set("Sluice-More", "1")
		}
		if event != "" {
			msg.Header.Set("Sluice-Event", event)
		}
		if status >= http.StatusBadRequest {
			msg.Header.Set(micro.ErrorCodeHeader, strconv.Itoa(status))
			msg.Header.Set(micro.ErrorHeader, errorSummary(status, msg.Data))
		}
		if err := d.nc.PublishMsg(msg); err != nil {
			return err
		}
	}
	return nil
}

// errorSummary is an error's message, cut to one short line for a header.
func errorSummary(status int, body []byte) string {
	var parsed struct{ Error struct{ Message string } }
	if json.Unmarshal(body, &parsed) != nil || parsed.Error.Message == "" {
		return http.StatusText(status)
	}
	return fmt.Sprintf("%.300s", strings.Join(strings.Fields(parsed.Error.Message), " "))
}
