package dialect

import (
	"bytes"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
)

const (
	maxModelName = 256
	maxChoices   = 1024
	// mostTokens stands for any larger count, so that sums and products stay in range.
	mostTokens = math.MaxInt32
)

// Request is a caller's body that passed Read.
type Request struct {
	Body        []byte // shares the caller's bytes, unless they were translated
	Model, User string // empty if the body names none
	Stream      bool
	Size        work.Size
}

func invalid(format string, args ...any) *apierror.Problem {
	return apierror.Newf(apierror.InvalidRequest, format, args...)
}

// Read checks and measures a body. One in the shape of Responses that was posted to chat is translated.
func Read(e api.Endpoint, body []byte) (Request, *apierror.Problem) {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	s := &scanner{src: body, maxDepth: MaxDepth}
	first := s.peek()
	switch {
	case s.pos == len(body):
		return Request{}, invalid("The request body is empty; send a JSON object.")
	case !s.run():
		return Request{}, invalid("The request body %s.", s.complaint())
	case first != '{':
		return Request{}, invalid("The request body must be a JSON object, in braces.")
	case s.ambiguous != "":
		// A provider might read the copy that Sluice did not, and so escape a limit.
		return Request{}, invalid("The request body has a duplicate or oddly spelled %q; give it once, in lower case and without escapes.", s.ambiguous)
	}
	o := &s.outline
	if e == api.Chat && !o.has(fieldMessages) && o.has(fieldInput) {
		translated, problem := translateToChat(o, body)
		if problem != nil {
			return Request{}, problem
		}
		return Read(e, translated)
	}
	if e == api.Chat && o.flatTool {
		if mended, changed := nestFlatTools(o, body); changed {
			return Read(e, mended)
		}
	}

	sh := dialects[e].shape()
	if problem := sh.check(o); problem != nil {
		return Request{}, problem
	}
	r := Request{Body: body, Model: o.get(fieldModel).Str, User: sh.user(o)}
	if !sh.free {
		r.Size.Input, r.Size.InputMax = inputTokens(o, sh, len(body))
	}
	if len(sh.caps) > 0 {
		r.Stream = o.is(fieldStream, "t")
		r.Size.Output, r.Size.Choices = sh.outputCap(o), 1
	}
	if sh.choices && o.has(fieldN) {
		r.Size.Choices = int64(o.get(fieldN).Num)
	}
	return r, nil
}

func (sh *shape) check(o *outline) *apierror.Problem {
	switch {
	case o.has(fieldModel) && !o.is(fieldModel, `"`):
		return invalid(`"model" must be a string.`)
	case len(o.values[fieldModel]) > maxModelName+len(`""`):
		return invalid(`"model" is longer than %d bytes; GET /v1/models lists the names.`, maxModelName)
	case o.has(fieldStream) && !o.is(fieldStream, "tf"):
		return invalid(`"stream" must be true or false, without quotes.`)
	case o.has(fieldStreamOptions) && !soundStreamOptions(o.get(fieldStreamOptions)):
		return invalid(`"stream_options" must be an object, with "include_usage" at most once, as true or false.`)
	case sh.choices && o.has(fieldN) && !isWhole(o.get(fieldN), 1, maxChoices):
		return invalid(`"n" must be a whole number from 1 to %d.`, maxChoices)
	case len(sh.recalls) > 0 && o.has(fieldBackground) && !o.is(fieldBackground, "f"):
		return invalid(`"background" is not supported, since its usage cannot be settled; leave it out and send the header "Prefer: respond-async".`)
	case !o.has(sh.prompt) && !sh.recalled(o):
		return invalid("The request body has no %q; add it.", sh.prompt)
	case o.has(sh.prompt) && sh.textual && !o.is(sh.prompt, `["`):
		return invalid("%q must be a string or an array.", sh.prompt)
	case o.has(sh.prompt) && !sh.textual && !o.is(sh.prompt, "["):
		return invalid("%q must be an array.", sh.prompt)
	}
	for _, f := range sh.caps {
		if o.has(f) && !isWhole(o.get(f), 0, math.MaxFloat64) {
			return invalid("%q must be a whole number that is not negative; leave it out for no limit.", f)
		}
	}
	return nil
}

func isWhole(v gjson.Result, least, most float64) bool {
	return v.Type == gjson.Number && v.Num == math.Trunc(v.Num) && least <= v.Num && v.Num <= most
}

// soundStreamOptions keeps a caller from switching off the usage report behind Sluice's back.
func soundStreamOptions(options gjson.Result) bool {
	if !options.IsObject() {
		return false
	}
	seen := false
	for key, value := range options.ForEach {
		if strings.EqualFold(key.Str, "include_usage") {
			if seen || key.Raw != `"include_usage"` || (!value.IsBool() && value.Type != gjson.Null) {
				return false
			}
			seen = true
		}
	}
	return true
}

func (sh *shape) recalled(o *outline) bool { return slices.ContainsFunc(sh.recalls, o.has) }

// outputCap returns the largest cap given. A cap of 0 is none to some providers, and so is none here.
func (sh *shape) outputCap(o *outline) int64 {
	var most int64
	for _, f := range sh.caps {
		if !o.has(f) {
			continue
		}
		asked := tokenCount(o.get(f))
		if asked == 0 {
			return 0
		}
		most = max(most, asked)
	}
	return most
}

func tokenCount(v gjson.Result) int64 { return int64(max(0, min(v.Num, mostTokens))) }

func topLevelUser(o *outline) string { return userID(o.get(fieldUser)) }

func userID(v gjson.Result) string {
	if v.Type == gjson.Number {
		return v.Raw
	}
	return v.Str
}

// CapOutput holds a request to so many tokens for each choice: it lowers a larger
// ask, and sets one where there is none. Zero is no cap. r.Body is not written to.
func CapOutput(e api.Endpoint, r Request, most int64) Request {
	caps := dialects[e].shape().caps
	if most <= 0 || len(caps) == 0 || (r.Size.Output > 0 && r.Size.Output <= most) {
		return r
	}
	body, found := changeCaps(r.Body, caps, func(asked int64) int64 {
		if asked == 0 {
			return most
		}
		return min(asked, most)
	})
	if !found {
		body = set(body, caps[0].String(), most)
	}
	if e == api.Messages {
		body = fitThinking(body, most)
	}
	r.Body, r.Size.Output = body, most
	return r
}

// changeCaps rewrites those of the caps that a body has.
func changeCaps(body []byte, caps []field, change func(int64) int64) (changed []byte, found bool) {
	for _, f := range caps {
		if asked := gjson.GetBytes(body, f.String()); asked.Type == gjson.Number {
			body, found = set(body, f.String(), change(tokenCount(asked))), true
		}
	}
	return body, found
}

// Address names the model in a body that passed Read, and drops the top-level fields that
// its provider refuses. All other bytes stay as they are, and body is not written to.
func Address(e api.Endpoint, body []byte, model string, drop []string) []byte {
	if gjson.GetBytes(body, "model").Str != model {
		body = set(body, "model", model)
	}
	caps := dialects[e].shape().caps
	for _, name := range drop {
		path := gjson.Escape(name)
		value := gjson.GetBytes(body, path)
		if !value.Exists() {
			continue
		}
		body = remove(body, path)
		// Budgets rely on the output cap, so it moves to its other name rather than go.
		if i := slices.IndexFunc(caps, func(f field) bool { return f.String() == name }); i >= 0 && len(caps) == 2 {
			other := caps[1-i].String()
			if !slices.Contains(drop, other) && gjson.GetBytes(body, other).Type != gjson.Number {
				body = setRaw(body, other, value.Raw)
			}
		}
	}
	return body
}

// set, setRaw and remove return an edited copy. A path that does not fit the text leaves it as it was.
func set[T string | int | int64 | bool](data []byte, path string, value T) []byte {
	return setRaw(data, path, string(encode(value)))
}

func setRaw(data []byte, path, raw string) []byte {
	if edited, err := sjson.SetRawBytes(data, path, []byte(raw)); err == nil {
		return edited
	}
	return data
}

func remove(data []byte, path string) []byte {
	if edited, err := sjson.DeleteBytes(data, path); err == nil {
		return edited
	}
	return data
}
