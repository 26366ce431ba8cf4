package translate

import (
	"errors"
	"fmt"

	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/internal/translate/rawjson"
	"github.com/sluice/sluice/internal/work"
)

// maxAnswerBytes bounds what is kept of one answer. A stream of Responses ends by repeating all of it.
const maxAnswerBytes = 32 << 20

var errAnswerTooLarge = errors.New("the answer is too large to translate")

// A Reply translates a target's answer to one request. It keeps nothing of the request's body in memory.
type Reply struct {
	caller  expectation
	target  Target
	issuer  text
	leftOut []string
}

// LeftOut names the hints and tools of the request that the target was not given, such as "seed" and "tools.web_search".
// The names are few, short and safe to put in a header.
func (p *Reply) LeftOut() []string { return p.leftOut }

// An answerReader tells an answer what a provider says, in one API.
type answerReader interface {
	whole(body value)
	event(name text, data value)
}

// An answerWriter writes an answer in one API: all at once, or step by step as events.
type answerWriter interface {
	whole()

	begin()
	open(*block)
	add(*block, text)
	close(*block)
	end()
}

// Whole translates a plain answer, which used the given tokens.
func (p *Reply) Whole(body []byte, used work.Usage) ([]byte, error) {
	root, err := rawjson.Parse(rawjson.View(body))
	if err != nil {
		return nil, fmt.Errorf("cannot translate the answer: %w", err)
	}
	a := newAnswer(p)
	codecs[p.target.API].answerReader(a).whole(root)
	a.finish(used)
	var w eventWriter
	w.Bytes = make([]byte, 0, a.size+1024)
	codecs[p.caller.api].answerWriter(a, &w).whole()
	return w.Bytes, nil
}

// A Stream translates one streamed answer.
type Stream struct {
	answer *answer
	reader answerReader
	event  rawjson.Document
	out    eventWriter
}

// Stream starts on a streamed answer. Messages tells the size of the input first, before other APIs do, so it gets an estimate.
func (p *Reply) Stream(inputEstimate int64) *Stream {
	s := &Stream{answer: newAnswer(p)}
	s.answer.used.Input = inputEstimate
	s.answer.live = codecs[p.caller.api].answerWriter(s.answer, &s.out)
	s.reader = codecs[p.target.API].answerReader(s.answer)
	return s
}

// Event takes the provider's next event, and appends to out the events that the caller gets for it, if any.
// It ignores what is not content, errors too, and leaves the ending to End.
func (s *Stream) Event(out []byte, e sse.Event) ([]byte, error) {
	data, err := s.event.Parse(string(e.Data))
	if err != nil { // such as "[DONE]"
		return out, nil //nolint:nilerr // whether an event is at fault is for package dialect to say
	}
	s.out.Bytes = out
	s.reader.event(text(e.Name), data)
	out, s.out.Bytes = s.out.Bytes, nil
	if s.answer.size > maxAnswerBytes {
		return out, errAnswerTooLarge
	}
	return out, nil
}

// End appends the last events of a complete answer, which used the given tokens.
func (s *Stream) End(out []byte, used work.Usage) []byte {
	s.out.Bytes = out
	s.answer.finish(used)
	out, s.out.Bytes = s.out.Bytes, nil
	return out
}

// eventWriter writes server-sent events whose data is one line of JSON.
type eventWriter struct{ rawjson.Writer }

// unnamed opens an event's object.
func (w *eventWriter) unnamed() *rawjson.Writer {
	w.Bytes = append(w.Bytes, "data: "...)
	return w.Object(element)
}

// named opens the object of an event whose name is also its type.
func (w *eventWriter) named(name text) *rawjson.Writer {
	w.Bytes = append(append(append(w.Bytes, "event: "...), name...), '\n')
	return w.unnamed().Text("type", name)
}

// send closes the event.
func (w *eventWriter) send() {
	w.End()
	w.Bytes = append(w.Bytes, '\n', '\n')
}
