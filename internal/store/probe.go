package store

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice/sluice/internal/broker"
)

// TryWrite reports whether a job could be stored. Only a write tells: a stream that has failed one still answers questions.
// To a dispatcher the message is the result of a job that it does not know.
func (s *Jobs) TryWrite(ctx context.Context) error {
	const name = "probe"
	for _, subject := range []string{jobSubject + name, blobSubject + name} {
		msg := &nats.Msg{Subject: subject, Header: nats.Header{finishedHeader: {name}}}
		if _, err := s.conn.JS.PublishMsg(ctx, msg, broker.TTL(time.Second)); err != nil {
			return err
		}
	}
	return nil
}
