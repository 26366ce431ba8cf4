package dialect

import (
	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/translate"
	"github.com/sluice/sluice/internal/work"
)

// Neutral is a request in the form from which it is written in other APIs.
type Neutral struct {
	*translate.Request // nil if it could not be read

	Barred work.Barred
	unread error
}

// ReadNeutral reads a body that passed Read, and finds the APIs that cannot carry it. The result points into the body.
func ReadNeutral(e api.Endpoint, body []byte) Neutral {
	request, err := translate.Read(e, body)
	if err != nil {
		return Neutral{Barred: work.AllBarred, unread: err}
	}
	n := Neutral{Request: request}
	for _, to := range api.Translatable {
		if to != e && request.Check(to) != nil {
			n.Barred = n.Barred.With(to)
		}
	}
	return n
}

// WhyBarred says, for the caller, which of its fields an API that is barred cannot carry.
func (n Neutral) WhyBarred(to api.Endpoint) string {
	if n.unread != nil {
		return n.unread.Error()
	}
	return n.Check(to).Error()
}

// Untranslatable is the fault of a sound answer that could not be put into the caller's API.
func Untranslatable(err error) *Fault {
	return &Fault{Message: "an answer that cannot be translated: " + err.Error(), Unfit: true, ownWords: true}
}
