// Package translate turns a call to one of Chat, Responses and Messages into a call to another. Nothing here does I/O.
//
// A request is read into a neutral [Request] (request.go), and written from it in the target's API. The provider's
// answer, whole or streamed, is read as a series of neutral steps (answer.go), and written in the caller's API.
// So each API has four files: the reader and the writer of its requests, and those of its answers.
//
// Strings keep their escapes from end to end: see package rawjson. All JSON that comes in must be valid,
// which package dialect sees to. That package also reads usage and judges faults, so this one does neither.
//
// Clients replay what they were told, so a translated answer shows up in later calls that are not
// translated. [Clean] takes out of those what their provider would refuse.
package translate

import (
	"cmp"
	"fmt"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/providerkind"
	"github.com/sluice/sluice/internal/translate/rawjson"
)

// DefaultMaxOutput is the cap of a Messages request, which must have one, if neither caller nor target gives it.
const DefaultMaxOutput = 32_000

type (
	text  = rawjson.Text
	value = rawjson.Value
)

const element = rawjson.Element

// A codec is the readers and writers of one API.
type codec struct {
	readRequest  func(*requestReader, value)
	writeRequest func(*draft)
	answerReader func(*answer) answerReader
	answerWriter func(*answer, *eventWriter) answerWriter
}

var codecs = map[api.Endpoint]codec{
	api.Chat:      {readChatRequest, writeChatRequest, newChatReader, newChatWriter},
	api.Responses: {readResponsesRequest, writeResponsesRequest, newResponsesReader, newResponsesWriter},
	api.Messages:  {readMessagesRequest, writeMessagesRequest, newMessagesReader, newMessagesWriter},
}

// Between reports whether a call to one endpoint can be translated into a call to another.
func Between(from, to api.Endpoint) bool {
	return from != to && codecs[from].readRequest != nil && codecs[to].writeRequest != nil
}

// Target is where a request is to be sent.
type Target struct {
	API      api.Endpoint
	Kind     *providerkind.Kind // nil for the generic kind
	Provider string             // its name in the policy; reasoning goes back only to the provider that it came from
	Model    string             // as the provider knows it
	// MaxOutput is the cap of a Messages request whose caller gave none. Zero stands for DefaultMaxOutput.
	MaxOutput int64
	// NoReasoning leaves out the reasoning of all earlier turns: see RefusesReasoning.
	NoReasoning bool
}

func (t Target) kind() *providerkind.Kind {
	if t.Kind == nil {
		return providerkind.Named(providerkind.Generic)
	}
	return t.Kind
}

// Unsupported is a part of a request that cannot be carried, and without which the answer would be another.
type Unsupported struct {
	Field  string // as the caller wrote it, such as "n" or "messages[2].content[0].file.file_id"
	Reason string
}

func unsupported(field value, reason string) *Unsupported {
	return &Unsupported{Field: cmp.Or(field.Path(), "body"), Reason: reason}
}

func (u *Unsupported) Error() string {
	return fmt.Sprintf("%q cannot be translated to the API of this model's provider: %s.", u.Field, u.Reason)
}

// Read reads a request's body, which must not change while the Request is in use.
// The error is an *Unsupported if no other API can carry the request.
func Read(from api.Endpoint, body []byte) (*Request, error) {
	read := codecs[from].readRequest
	if read == nil {
		return nil, fmt.Errorf("calls to %s cannot be translated", from)
	}
	root, err := rawjson.Parse(rawjson.View(body))
	if err != nil {
		return nil, &Unsupported{Field: "body", Reason: err.Error()}
	}
	r := newRequestReader(from, root)
	read(r, root)
	r.finish()
	if r.failure != nil {
		return nil, r.failure
	}
	return r.Request, nil
}

// Check returns what keeps the request from being written in an API, or nil.
func (r *Request) Check(to api.Endpoint) *Unsupported { return r.barred[to] }

// Write returns the request's body for a target, and a Reply to translate the answer with.
// The same conversation always gives the same bytes, and a longer one starts with the same messages.
// The error is an *Unsupported if Check gives one, or if this kind of provider or this model lacks something.
func (r *Request) Write(t Target) ([]byte, *Reply, error) {
	write := codecs[t.API].writeRequest
	if write == nil {
		return nil, nil, fmt.Errorf("calls cannot be translated to %s", t.API)
	}
	if barred := r.Check(t.API); barred != nil {
		return nil, nil, barred
	}
	d := newDraft(r, t)
	write(d)
	if d.refusal != nil {
		return nil, nil, d.refusal
	}
	return d.w.Bytes, d.reply(), nil
}
