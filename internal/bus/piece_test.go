package bus_test

import (
	"bytes"
	"reflect"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/broker/brokertest"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/work"
)

// frames returns the messages that a piece travels as, on a stock server.
func frames(t *testing.T, p bus.Piece) (frames [][]byte) {
	t.Helper()
	nc := brokertest.Connect(t, brokertest.Start(t)).NATS
	sub, err := nc.SubscribeSync("_SLUICE.reply.ingress.job")
	if err != nil {
		t.Fatal(err)
	}
	w := bus.New(nc).NewReplyWriter("ingress", "job", p.From, p.Seq)
	if err := w.Send(p); err != nil {
		t.Fatal(err)
	}
	for range w.NextSeq() - p.Seq {
		msg, err := sub.NextMsg(time.Minute)
		if err != nil {
			t.Fatal(err)
		}
		frames = append(frames, msg.Data)
	}
	return frames
}

func TestPieceRoundTrips(t *testing.T) {
	sent := bus.Piece{
		From: attempt.ID{Epoch: 300, N: 1 << 40}, Seq: 129, Data: []byte("\x00data"), Last: true,
		Head: &work.AnswerHead{Model: "โมเดล", Waited: time.Second, Problem: &apierror.Problem{Code: apierror.QueueFull, Message: "full", RetryAfter: time.Minute}},
	}
	frame := frames(t, sent)[0]
	if got, err := bus.ReadPiece(frame); err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("got %+v (%v), want %+v", got, err, sent)
	}
	for cut := range len(frame) - len(sent.Data) {
		if _, err := bus.ReadPiece(frame[:cut]); err == nil {
			t.Errorf("the first %d bytes pass for a piece", cut)
		}
	}
}

func TestLargePieceTravelsInNumberedParts(t *testing.T) {
	sent := bus.Piece{Seq: 5, Head: &work.AnswerHead{Status: 200}, Data: bytes.Repeat([]byte("0123456"), 300_000), Last: true}
	var data []byte
	parts := frames(t, sent)
	for i, frame := range parts {
		part, err := bus.ReadPiece(frame)
		final := i == len(parts)-1
		if err != nil || part.Seq != sent.Seq+i || (part.Head != nil) != (i == 0) || part.More == final || part.Last != final {
			t.Errorf("part %d: number %d, head %v, more %t, last %t, error %v", i, part.Seq, part.Head, part.More, part.Last, err)
		}
		data = append(data, part.Data...)
	}
	if !bytes.Equal(data, sent.Data) {
		t.Errorf("%d bytes arrived of %d", len(data), len(sent.Data))
	}
}

func FuzzReadPiece(f *testing.F) {
	f.Add([]byte("\x02\x01\x01\x00\x02{}data"))
	f.Add([]byte("\x00\x00\x00\x00\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Fuzz(func(t *testing.T, frame []byte) {
		if p, err := bus.ReadPiece(frame); err == nil && !bytes.HasSuffix(frame, p.Data) {
			t.Errorf("data %q is not the end of the frame", p.Data)
		}
	})
}
