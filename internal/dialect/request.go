package dialect

import (
	"bytes"
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
)

// Request is a caller's body that passed Read.
type Request struct {
	Body        []byte // shares the caller's bytes, unless they had to be changed
	Model, User string // empty if the body names none
	Stream      bool
	Size        work.Size

	shape   *requestShape
	outline outline // as Read found it
}

// Read takes a caller's body through four steps: parse, translate, check and measure.
func Read(e api.Endpoint, body []byte) (Request, *apierror.Problem) {
	d, ok := dialects[e]
	if !ok {
		return Request{}, invalid("This release does not know the endpoint %q.", e)
	}
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	o, problem := parse(body, scannedFields[e])
	if problem != nil {
		return Request{}, problem
	}
	if d.translate != nil {
		translated, problem := d.translate(&o, body)
		if problem != nil {
			return Request{}, problem
		}
		if translated != nil {
			return Read(e, translated)
		}
	}
	if problem := d.request.check(&o); problem != nil {
		return Request{}, problem
	}
	return d.request.measure(e.Spec(), &o, body), nil
}

// parse makes sure that a body is one JSON object, and finds the given fields in it.
func parse(body []byte, fields []field) (outline, *apierror.Problem) {
	s := scanner{src: body, fields: fields, maxDepth: MaxDepth}
	first := s.peek()
	if s.pos == len(body) {
		return outline{}, invalid("The request body is empty; send a JSON object.")
	}
	valid := s.run()
	switch {
	case !valid:
		return outline{}, invalid("The request body %s.", s.complaint())
	case first != '{':
		return outline{}, invalid("The request body must be a JSON object, in braces.")
	case s.outline.ambiguous != "":
		// A provider might read the copy that Sluice did not, and so escape a limit.
		return outline{}, invalid("The request body has a duplicate or oddly spelled %q; give it once, in lower case and without escapes.", s.outline.ambiguous)
	}
	return s.outline, nil
}

// scannedFields is the fields to find in each endpoint's requests: its own dialect's, then all the others'.
// Some providers obey one API's fields on another's route, so no field that any dialect reads may be ambiguous.
var scannedFields = func() map[api.Endpoint][]field {
	scanned := map[api.Endpoint][]field{}
	for e, d := range dialects {
		fields := slices.Concat(commonFields, d.request.fields, billedFields)
		for _, other := range slices.Sorted(maps.Keys(dialects)) {
			for _, f := range dialects[other].request.fields {
				if !slices.ContainsFunc(fields, func(known field) bool { return known.name == f.name }) {
					if f.role == rolePrompt { // here it is no prompt
						f.role = roleText
					}
					fields = append(fields, f)
				}
			}
		}
		scanned[e] = fields
	}
	return scanned
}()

func invalid(format string, args ...any) *apierror.Problem {
	return apierror.Newf(apierror.InvalidRequest, format, args...)
}
