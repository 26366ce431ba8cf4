package bus

import (
	"encoding/binary"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/segmentio/encoding/json"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/work"
)

// Replies starts the subject on which one ingress hears its jobs' answers. A job's id completes it.
func Replies(ingress string) string { return Prefix + "reply." + ingress + "." }

// Piece is one message of a reply. Pieces are numbered, because NATS may lose one.
type Piece struct {
	From attempt.ID // zero when no attempt speaks: the job expired, say
	Seq  int
	Head *work.AnswerHead // on the first piece of an attempt, and on a failure
	Data []byte
	More bool // Data stops short of a whole answer or event
	Last bool
}

// A piece travels as flags, four varints, its head in JSON and its data: a
// stream sends one for each token, so the usual piece should cost no JSON.
const (
	moreFlag = 1 << iota
	lastFlag
)

// Send publishes the piece, as several if it is too large for one, and returns the next number.
func (p Piece) Send(nc *nats.Conn, subject string) (next int, err error) {
	for most := int(nc.MaxPayload() / 2); len(p.Data) > most; {
		part := Piece{From: p.From, Seq: p.Seq, Head: p.Head, Data: p.Data[:most], More: true}
		if p.Seq, err = part.Send(nc, subject); err != nil {
			return p.Seq, err
		}
		p.Head, p.Data = nil, p.Data[most:]
	}
	var head []byte
	if p.Head != nil {
		if head, err = json.Marshal(p.Head); err != nil {
			return p.Seq, err
		}
	}
	frame := make([]byte, 1, 24+len(head)+len(p.Data))
	if p.More {
		frame[0] |= moreFlag
	}
	if p.Last {
		frame[0] |= lastFlag
	}
	for _, n := range [...]uint64{p.From.Epoch, p.From.N, uint64(p.Seq), uint64(len(head))} {
		frame = binary.AppendUvarint(frame, n)
	}
	return p.Seq + 1, nc.Publish(subject, append(append(frame, head...), p.Data...))
}

var errShortPiece = errors.New("reply piece is cut short")

// ReadPiece decodes what Send published. Data is a part of frame.
func ReadPiece(frame []byte) (Piece, error) {
	if len(frame) == 0 {
		return Piece{}, errShortPiece
	}
	p := Piece{More: frame[0]&moreFlag != 0, Last: frame[0]&lastFlag != 0}
	frame = frame[1:]
	var seq, headLen uint64
	for _, field := range [...]*uint64{&p.From.Epoch, &p.From.N, &seq, &headLen} {
		n, size := binary.Uvarint(frame)
		if size <= 0 {
			return Piece{}, errShortPiece
		}
		*field, frame = n, frame[size:]
	}
	if headLen > uint64(len(frame)) {
		return Piece{}, errShortPiece
	}
	p.Seq, p.Data = int(seq), frame[headLen:]
	if headLen == 0 {
		return p, nil
	}
	p.Head = new(work.AnswerHead)
	return p, json.Unmarshal(frame[:headLen], p.Head)
}
