package replies

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/work"
)

func TestSlowCallersAreCutSoonerWhenTogetherTheyHoldTooMuch(t *testing.T) {
	const megabyte = 1 << 20
	router, now := NewRouter(3*megabyte), time.Now()
	stall := func(job string, bytes int) (cut bool) {
		buffer := router.Open(job, func(work.AnswerHead) {})
		buffer.put(now, bus.Piece{Head: &work.AnswerHead{Streamed: true}, Data: make([]byte, bytes)})
		buffer.put(now.Add(2*stallTimeout), bus.Piece{Seq: 1, Data: []byte("more")})
		return buffer.chunk.Last
	}
	if stall("first", 2*megabyte) || !stall("second", 2*megabyte) || stall("third", megabyte/2) {
		t.Error("want only the caller cut whose stream took the buffers over their bound")
	}
	for _, job := range []string{"first", "second", "third"} {
		router.Close(job)
	}
	if left := router.left.Load(); left != 3*megabyte {
		t.Errorf("with no buffers, %d bytes are left", left)
	}
}
