package bus

import (
	"encoding/binary"
	"errors"

	"github.com/segmentio/encoding/json"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/work"
)

// Piece is one message of a reply. Pieces are numbered, because NATS may lose one.
type Piece struct {
	From attempt.ID // zero when no attempt sends it: the job expired, say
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

func (p Piece) encode() (frame []byte, err error) {
	var head []byte
	if p.Head != nil {
		head, err = json.Marshal(p.Head)
		if err != nil {
			return nil, err
		}
	}
	frame = make([]byte, 1, 24+len(head)+len(p.Data))
	if p.More {
		frame[0] |= moreFlag
	}
	if p.Last {
		frame[0] |= lastFlag
	}
	for _, n := range [...]uint64{p.From.Epoch, p.From.N, uint64(p.Seq), uint64(len(head))} {
		frame = binary.AppendUvarint(frame, n)
	}
	return append(append(frame, head...), p.Data...), nil
}

var errShortPiece = errors.New("reply piece is cut short")

// ReadPiece decodes a piece as it travels over NATS. Data is a part of frame.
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
