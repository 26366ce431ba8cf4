package replies

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/work"
)

var head = &work.AnswerHead{Status: 200}

// piece is one of attempt n's, with a head if it is numbered 0.
func piece(n uint64, seq int, data string) bus.Piece {
	p := bus.Piece{From: attempt.ID{Epoch: 1, N: n}, Seq: seq, Data: []byte(data)}
	if seq == 0 {
		p.Head = head
	}
	return p
}

func more(p bus.Piece) bus.Piece     { p.More = true; return p }
func last(p bus.Piece) bus.Piece     { p.Last = true; return p }
func resuming(p bus.Piece) bus.Piece { p.Head = head; return p }

func newBuffer() (buffer *Buffer, abandoned <-chan work.AnswerHead) {
	heads := make(chan work.AnswerHead, 1)
	return NewRouter(1<<30).Open("job", func(head work.AnswerHead) { heads <- head }), heads
}

func code(chunk Chunk) apierror.Code {
	if chunk.Head.Problem == nil {
		return ""
	}
	return chunk.Head.Problem.Code
}

func TestReplyIsPutTogether(t *testing.T) {
	cancelled := bus.Piece{Head: &work.AnswerHead{Problem: apierror.Newf(apierror.JobCancelled, "")}, Last: true}
	for name, c := range map[string]struct {
		pieces  []bus.Piece
		data    string
		problem apierror.Code
	}{
		"in order":                     {[]bus.Piece{piece(1, 0, "a"), more(piece(1, 1, "b")), last(piece(1, 2, "c"))}, "abc", ""},
		"a new attempt starts over":    {[]bus.Piece{more(piece(1, 0, "x")), more(piece(2, 0, "a")), last(piece(2, 1, "b"))}, "ab", ""},
		"a new attempt continues":      {[]bus.Piece{piece(1, 0, "a"), resuming(piece(2, 1, "b")), piece(1, 1, "x"), last(piece(2, 2, "c"))}, "abc", ""},
		"a frozen worker wakes":        {[]bus.Piece{piece(2, 0, "a"), piece(1, 0, "x"), last(piece(1, 1, "y")), last(piece(2, 1, "b"))}, "ab", ""},
		"nothing follows the end":      {[]bus.Piece{last(piece(1, 0, "a")), cancelled, piece(2, 0, "x")}, "a", ""},
		"text is never repeated":       {[]bus.Piece{piece(1, 0, "a"), last(piece(2, 0, "a"))}, "a", apierror.WorkerLost},
		"a piece is lost":              {[]bus.Piece{piece(1, 0, "a"), last(piece(1, 2, "c"))}, "a", apierror.StoreUnavailable},
		"the first piece is lost":      {[]bus.Piece{last(piece(1, 1, "b"))}, "", apierror.StoreUnavailable},
		"half an event is not let out": {[]bus.Piece{piece(1, 0, "a"), more(piece(1, 1, "b")), cancelled}, "a", apierror.JobCancelled},
	} {
		t.Run(name, func(t *testing.T) {
			buffer, abandoned := newBuffer()
			for _, p := range c.pieces {
				buffer.put(time.Now(), p)
			}
			<-buffer.Arrived()
			if chunk := buffer.Take(); string(chunk.Data) != c.data || code(chunk) != c.problem || !chunk.Last {
				t.Fatalf("got %q, problem %q, last %t", chunk.Data, code(chunk), chunk.Last)
			}
			if c.problem != "" && c.problem != apierror.JobCancelled {
				<-abandoned
			}
		})
	}
}

func TestOnlyAStalledReaderIsCutOff(t *testing.T) {
	buffer, abandoned := newBuffer()
	now, large := time.Now(), string(make([]byte, stalledBytes+1))
	buffer.put(now, piece(1, 0, large))
	buffer.put(now.Add(stallTimeout), piece(1, 1, "a"))
	if chunk := buffer.Take(); code(chunk) != "" || len(chunk.Data) != len(large)+1 {
		t.Fatalf("a reader who came in time got %d bytes and %q", len(chunk.Data), code(chunk))
	}
	buffer.put(now.Add(time.Hour), piece(1, 2, large))
	buffer.put(now.Add(time.Hour+2*stallTimeout), piece(1, 3, "b"))
	if chunk := buffer.Take(); code(chunk) != apierror.RequestTimeout || len(chunk.Data) != 0 {
		t.Fatalf("a stalled reader got %d bytes and %q", len(chunk.Data), code(chunk))
	}
	<-abandoned
}

func TestJobHasOneBufferAtATime(t *testing.T) {
	router := NewRouter(1 << 30)
	if router.Open("job", nil) == nil || router.Open("job", nil) != nil {
		t.Error("want one buffer, and no second")
	}
	router.Close("job")
	if len(router.buffers) != 0 {
		t.Error("the buffer is still there")
	}
}
