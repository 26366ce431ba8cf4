package bus

import (
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/segmentio/encoding/json"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/work"
)

const (
	// maxPendingReplyBytes bounds the pieces that have reached an ingress from NATS and wait for its handler.
	maxPendingReplyBytes = 256 << 20
	// minBulkBytes is the size from which an answer would hold up the messages behind it.
	minBulkBytes = 64 << 10
)

// Reply is a piece, and the job that it belongs to.
type Reply struct {
	Job   string
	Piece Piece
}

// SubscribeReplies calls handle with each piece that is sent to an ingress. It may be called concurrently, and must not block.
func (b *Bus) SubscribeReplies(ingress string, handle func(Reply)) (Subscription, error) {
	prefix := replyPrefix(ingress)
	remote, err := b.nc.Subscribe(prefix+"*", func(msg *nats.Msg) {
		if piece, err := ReadPiece(msg.Data); err == nil {
			handle(Reply{Job: strings.TrimPrefix(msg.Subject, prefix), Piece: piece})
		}
	})
	if err != nil {
		return nil, err
	}
	if err := remote.SetPendingLimits(-1, maxPendingReplyBytes); err != nil {
		return nil, err
	}
	return localSubscription{remote, listenLocally(b, prefix, handle)}, nil
}

// A ReplyWriter numbers the pieces of one attempt's answer, and sends them to an ingress in order.
type ReplyWriter struct {
	bus         *Bus
	prefix, job string
	from        attempt.ID
	next        int
	// followsOthers says that earlier pieces may still be on their way through NATS.
	// These must go the same way, or they could overtake them.
	followsOthers bool
}

// NewReplyWriter returns a writer whose first piece has the number firstSeq. That is 0, unless it continues another attempt's stream.
func (b *Bus) NewReplyWriter(ingress, job string, from attempt.ID, firstSeq int) *ReplyWriter {
	return &ReplyWriter{bus: b, prefix: replyPrefix(ingress), job: job, from: from, next: firstSeq, followsOthers: firstSeq > 0}
}

// EndReply ends a job's reply from outside any attempt, as when the job expires or is cancelled.
func (b *Bus) EndReply(ingress, job string, head *work.AnswerHead, answer []byte) error {
	w := ReplyWriter{bus: b, prefix: replyPrefix(ingress), job: job, followsOthers: true}
	return w.Send(Piece{Head: head, Data: answer, Last: true})
}

// NextSeq returns the number that the next piece will have.
func (w *ReplyWriter) NextSeq() int { return w.next }

// Send fills in a piece's From and Seq, and sends it. The receiver may keep its Data.
func (w *ReplyWriter) Send(piece Piece) error {
	piece.From, piece.Seq = w.from, w.next
	if !w.followsOthers && deliverLocally(w.bus, w.prefix, Reply{Job: w.job, Piece: piece}) {
		w.next++
		return nil
	}
	maxData, nc := int(w.bus.MaxMessageSize()/2), w.bus.nc // the other half of a message is left for the head
	// A reply that is sent all at once has no order to keep with other messages.
	if whole := w.next == 0 && piece.Last; whole && len(piece.Data) > minBulkBytes && w.bus.bulk != nil && w.bus.bulk.IsConnected() {
		nc = w.bus.bulk
	}
	for len(piece.Data) > maxData {
		if err := w.publish(nc, Piece{Head: piece.Head, Data: piece.Data[:maxData], More: true}); err != nil {
			return err
		}
		piece.Head, piece.Data = nil, piece.Data[maxData:]
	}
	return w.publish(nc, piece)
}

// publish uses a number up even if NATS is down, so that the ingress sees the gap.
func (w *ReplyWriter) publish(nc *nats.Conn, piece Piece) error {
	piece.From, piece.Seq = w.from, w.next
	frame, err := piece.encode()
	if err != nil {
		return err
	}
	w.next++
	return nc.Publish(w.prefix+w.job, frame)
}

// SubscribeFinishes calls handle with each job whose [Finishes] says that its result is stored.
func (b *Bus) SubscribeFinishes(handle func(job string, finish Finish)) (Subscription, error) {
	prefix := string(Finishes(""))
	return b.nc.Subscribe(prefix+"*", func(msg *nats.Msg) {
		var finish Finish
		_ = json.Unmarshal(msg.Data, &finish) // the job's id is news enough
		handle(strings.TrimPrefix(msg.Subject, prefix), finish)
	})
}
