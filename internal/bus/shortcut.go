package bus

import (
	"sync/atomic"

	"github.com/sluice/sluice/internal/attempt"
)

// Shortcuts carry the two messages that a caller waits on between roles of one
// process, where going by NATS would only add time. The zero value is ready.
type Shortcuts struct {
	Grants  Shortcut[attempt.Grant]
	Replies Shortcut[Reply]
}

// Reply is a piece, and the job that it is of.
type Reply struct {
	Job   string
	Piece Piece
}

// A Shortcut hands messages to one role of this process.
type Shortcut[T any] struct {
	end atomic.Pointer[shortcutEnd[T]]
}

type shortcutEnd[T any] struct {
	process string
	handle  func(T)
}

// Open has messages for the named process passed to handle, which runs on the sender's goroutine and must not block.
func (s *Shortcut[T]) Open(process string, handle func(T)) {
	s.end.Store(&shortcutEnd[T]{process, handle})
}

// Send delivers a message if it is for this process, and reports whether it was.
func (s *Shortcut[T]) Send(process string, message T) bool {
	end := s.end.Load()
	if end == nil || end.process != process {
		return false
	}
	end.handle(message)
	return true
}
