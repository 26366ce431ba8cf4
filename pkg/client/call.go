package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
)

const (
	subjectPrefix = "sluice.v1."
	// maxAnswer bounds one reply or event, and also what may wait unread.
	maxAnswer = 256 << 20
)

// A call is one request and the inbox for the messages that answer it.
type call struct {
	conn       *nats.Conn
	id         string
	inbox      *nats.Subscription
	received   int
	finished   bool // Sluice has ended the call, so no hang-up is needed
	stopHangUp func() bool
}

func (c *Client) request(ctx context.Context, subject string, body []byte, options []Option) (*nats.Msg, error) {
	call, err := c.send(ctx, subject, body, options)
	if err != nil {
		return nil, err
	}
	defer call.close()
	reply, err := call.receive(ctx)
	if err != nil {
		return nil, err
	}
	call.finished = true
	return reply, nil
}

func (c *Client) send(ctx context.Context, subject string, body []byte, options []Option) (*call, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	call := &call{conn: c.conn, id: rand.Text()}
	msg := &nats.Msg{Subject: subjectPrefix + subject, Reply: c.conn.NewInbox(), Data: body, Header: nats.Header{}}
	for _, option := range slices.Concat(c.options, options) {
		option(msg.Header)
	}
	for name := range msg.Header {
		// NATS would turn the line break into a space, and so two users into one.
		if strings.ContainsAny(msg.Header.Get(name), "\r\n") {
			return nil, fmt.Errorf("sluice: the value for %s has a line break, which a header cannot carry", name)
		}
	}
	msg.Header.Set("Sluice-Call-Id", call.id)

	var err error
	call.inbox, err = c.conn.SubscribeSync(msg.Reply)
	if err != nil {
		return nil, fmt.Errorf("sluice: %w", err)
	}
	err = call.inbox.SetPendingLimits(nats.DefaultSubPendingMsgsLimit, maxAnswer)
	if err == nil {
		err = c.conn.PublishMsg(msg)
	}
	if err != nil {
		_ = call.inbox.Unsubscribe()
		if errors.Is(err, nats.ErrMaxPayload) {
			return nil, fmt.Errorf("%w: it has %d bytes, and the server takes %d with headers: send it over HTTP", ErrTooLarge, len(body), c.conn.MaxPayload())
		}
		return nil, fmt.Errorf("sluice: %w", err)
	}
	// The context may end while the caller is busy with an event.
	call.stopHangUp = context.AfterFunc(ctx, call.hangUp)
	return call, nil
}

// receive returns the next reply or event, joined from its pieces.
func (c *call) receive(ctx context.Context) (*nats.Msg, error) {
	whole, err := c.next(ctx)
	if err != nil {
		return nil, err
	}
	for piece := whole; piece.Header.Get("Sluice-More") != ""; {
		piece, err = c.next(ctx)
		if err != nil {
			return nil, err
		}
		switch {
		case errorOf(whole) == nil && errorOf(piece) != nil:
			whole = piece // the job failed partway through: the error replaces what came before
		case len(whole.Data)+len(piece.Data) > maxAnswer:
			return nil, errors.New("sluice: the answer is over 256 MiB")
		default:
			whole.Data = append(whole.Data, piece.Data...)
		}
	}
	if failure := errorOf(whole); failure != nil {
		c.finished = true
		return nil, failure
	}
	return whole, nil
}

func (c *call) next(ctx context.Context) (*nats.Msg, error) {
	msg, err := c.inbox.NextMsgWithContext(ctx)
	switch {
	case err == nil:
	case errors.Is(err, nats.ErrNoResponders):
		c.finished = true
		return nil, fmt.Errorf("sluice: no ingress is serving this NATS server and account: %w", err)
	case errors.Is(err, nats.ErrSlowConsumer):
		return nil, fmt.Errorf("%w: %w", ErrIncomplete, err)
	default:
		return nil, fmt.Errorf("sluice: %w", err)
	}
	c.received++
	if seq := msg.Header.Get("Sluice-Seq"); seq != "" && seq != strconv.Itoa(c.received) {
		return nil, fmt.Errorf("%w: message %s came in place of %d", ErrIncomplete, seq, c.received)
	}
	return msg, nil
}

func (c *call) close() {
	_ = c.inbox.Unsubscribe() // fails only on a closed connection
	c.stopHangUp()
	// This may be the second hang-up, but unlike the context's it is sure to precede the closing of the connection.
	if !c.finished {
		c.hangUp()
	}
}

func (c *call) hangUp() {
	_ = c.conn.Publish(subjectPrefix+"hangup", []byte(c.id)) // fails only on a closed connection
}
