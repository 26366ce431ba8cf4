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

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/pkg/policy"
)

// headerMargin is the part of the NATS server's max_payload that a message leaves for its headers.
const headerMargin = 4 << 10

// natsTransport is the transport of one request over NATS.
type natsTransport struct {
	nc     *nats.Conn
	reply  string
	body   []byte
	answer http.Header
	// wantsStream says that even a failure ends with the empty message.
	wantsStream bool
	sent        int // messages so far
}

// checkKeyless lets every request through: only an HTTP request can come from a web page.
func (t *natsTransport) checkKeyless(*policy.Policy) *apierror.Problem { return nil }

func (t *natsTransport) readBody(ctx context.Context, maxBytes int64, memory keyShare) ([]byte, func(), *apierror.Problem) {
	const timeout = 100 * time.Millisecond // it has arrived already, so a long wait would save no memory
	body := t.body
	t.body = nil // or it would stay in memory while the job waits
	if int64(len(body)) > maxBytes {
		return nil, nil, tooLarge(maxBytes)
	}
	release, problem := memory.take(ctx, int64(len(body)), timeout)
	return body, release, problem
}

func (t *natsTransport) arguments() (args arguments, problem *apierror.Problem) {
	if len(bytes.TrimSpace(t.body)) > 0 && json.Unmarshal(t.body, &args) != nil {
		problem = apierror.Newf(apierror.InvalidRequest,
			`The body must be a JSON object such as {"id": "job_…", "wait": "30s"}, {"after": "…", "limit": 100} or {"by": "day,model", "from": "2026-01-01"}.`)
	}
	return args, problem
}

func (t *natsTransport) header() http.Header { return t.answer }

func (t *natsTransport) send(status int, body []byte) {
	_ = t.publish(status, "", body) // a caller who gets nothing times out
}

func (t *natsTransport) stream(events []byte, last bool) error {
	for reader := sse.NewReader(bytes.NewReader(events), len(events)+1); ; {
		event, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil && len(event.Data) > 0 && string(event.Data) != "[DONE]" {
			err = t.publish(http.StatusOK, event.Name, event.Data)
		}
		if err != nil {
			return err
		}
	}
	if last {
		return t.publish(http.StatusOK, "", nil)
	}
	return nil
}

func (t *natsTransport) keepAlive([]byte) error { return nil }

func (t *natsTransport) fail(status int, body []byte, _ func() sse.Event) {
	t.send(status, body)
	if t.wantsStream {
		t.send(status, nil)
	}
}

// publish sends one answer or event, in several messages if it is too large for one.
func (t *natsTransport) publish(status int, event string, data []byte) error {
	maxBytes := max(int(t.nc.MaxPayload())-headerMargin, headerMargin)
	for more := true; more; {
		msg := &nats.Msg{Subject: t.reply, Header: nats.Header{"Sluice-Status": {strconv.Itoa(status)}}, Data: data[:min(maxBytes, len(data))]}
		data = data[len(msg.Data):]
		more = len(data) > 0
		t.sent++
		if t.sent == 1 || status >= http.StatusBadRequest {
			for name, values := range t.answer {
				msg.Header[name] = values
			}
		}
		if t.wantsStream || more || t.sent > 1 {
			msg.Header.Set("Sluice-Seq", strconv.Itoa(t.sent))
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
		if err := t.nc.PublishMsg(msg); err != nil {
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
