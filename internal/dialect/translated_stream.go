package dialect

import (
	"bytes"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/internal/translate"
	"github.com/sluice/sluice/internal/work"
)

// TranslatedStream follows an answer in the provider's API, and gives it to the caller in another.
type TranslatedStream struct {
	// Stream is the provider's dialect, which alone judges the answer and counts its tokens.
	Stream

	Translator *translate.Stream
	// Usage returns what is booked for a complete answer, which is what its caller is told.
	Usage func(Tally) work.Usage
	// Continuation is nil unless the stream continues another, or may itself be continued. It is the caller's
	// dialect, and follows the translated events as it would a provider's, so that any two targets can share an answer.
	Continuation Stream

	unused []byte // the provider's events, as its dialect would pass them on
	opened bool   // the caller has been given an event
}

// Follow takes the provider's next event, and appends the caller's events for it, of which there may be none.
func (s *TranslatedStream) Follow(out []byte, e sse.Event) ([]byte, EventKind, *Fault) {
	const maxKeptBuffer = 8 << 10
	unused, kind, fault := s.Stream.Follow(s.unused[:0], e)
	if cap(unused) <= maxKeptBuffer {
		s.unused = unused
	}
	if fault != nil || kind == Filler {
		return out, kind, fault
	}
	before := len(out)
	out, err := s.Translator.Event(out, e)
	if err != nil {
		return out[:before], End, Untranslatable(err)
	}
	if s.Continuation != nil {
		out, fault = s.join(out, before)
	}
	s.opened = s.opened || len(out) > before
	switch {
	case fault != nil:
		return out, End, fault
	case kind == Content && !s.opened: // the call can still be made again unseen
		return out, Frame, nil
	default:
		return out, kind, nil
	}
}

// join passes the events in out[from:] through the continuation.
func (s *TranslatedStream) join(out []byte, from int) ([]byte, *Fault) {
	if len(out) == from {
		return out, nil
	}
	events := sse.NewReader(bytes.NewReader(bytes.Clone(out[from:])), len(out))
	out = out[:from]
	for {
		event, err := events.Next()
		if err != nil {
			return out, nil
		}
		var kind EventKind
		var fault *Fault
		out, kind, fault = s.Continuation.Follow(out, event)
		if kind == End {
			return out, fault
		}
	}
}

// Finish appends the ending of a complete answer. It fails only if the last of a continuation does not fit on.
func (s *TranslatedStream) Finish(out []byte) ([]byte, *Fault) {
	before := len(out)
	out = s.Translator.End(out, s.Usage(s.Tally()))
	if s.Continuation == nil {
		return out, nil
	}
	out, fault := s.join(out, before)
	if fault != nil {
		return out, fault
	}
	return s.Continuation.Close(out), nil
}

// Resume returns what is needed to continue from here, or nil if that cannot be done.
func (s *TranslatedStream) Resume() *attempt.Resume {
	if s.Continuation == nil {
		return nil
	}
	return s.Continuation.Resume()
}
