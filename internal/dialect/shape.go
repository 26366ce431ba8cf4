package dialect

import (
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
)

const (
	maxModelName = 256
	maxChoices   = 1024
)

// The fields that are read in the requests of every endpoint.
var (
	fieldModel         = field{name: "model", role: roleSetting}
	fieldStream        = field{name: "stream"}
	fieldStreamOptions = field{name: "stream_options", role: roleSetting}
	// In chat, a tool with a "name" of its own is a sign of Cursor: see translateCursor.
	fieldTools = field{name: "tools", watchedKey: `"name"`}

	commonFields = []field{fieldModel, fieldStream, fieldStreamOptions, fieldTools, fieldPromptCacheKey, fieldSystem, fieldInstructions}
)

// requestShape says where an endpoint's requests keep what Sluice reads.
type requestShape struct {
	// fields is all that the dialect reads besides commonFields. The scanner finds no others.
	fields []field

	prompt            field   // must be present
	promptMayBeString bool    // the prompt may be a string as well as an array
	storedInput       []field // name input that the provider has stored, and so may stand in for the prompt
	caps              []field // bound the output; none where nothing is generated
	foreignCaps       []field // are not this API's, but some providers obey them in place of its own
	choices           field   // the API's own among choiceFields; zero if it has none
	user              func(*outline) string

	maxImageTokens int64 // the most tokens that one image is billed as

	needsCap        bool // a request without a cap is refused
	zeroIsCap       bool // a cap of 0 asks for no output
	thinksBeyondCap bool // some providers add a budget for thinking to the cap

	// opening adds the start of the prompt to a fingerprint, and reports whether it has one. It is nil where providers cache no prefix.
	opening func(*outline, *fingerprint) bool
	// findState, if set, finds the stored state that a request names.
	findState func(*outline, *State)
	// measureOwn, if set, corrects the size of a request that holds several pieces of work.
	measureOwn func(*outline, *work.Size)
	// checkOwn, if set, applies the rules that only this endpoint has.
	checkOwn func(*outline) *apierror.Problem
	// fitToCap, if set, adjusts the fields that must stay below an output cap that was lowered.
	fitToCap func(body []byte, maxOutput int64) []byte
}

// check refuses a request that Sluice could not measure or limit. All else is for the provider to judge.
func (sh *requestShape) check(o *outline) *apierror.Problem {
	switch {
	case o.has(fieldModel) && !o.is(fieldModel, jsonString):
		return invalid(`"model" must be a string.`)
	case len(o.raw(fieldModel)) > maxModelName+len(`""`):
		return invalid(`"model" is longer than %d bytes; GET /v1/models lists the names.`, maxModelName)
	case o.has(fieldStream) && !o.is(fieldStream, jsonTrue+jsonFalse):
		return invalid(`"stream" must be true or false, without quotes.`)
	case o.has(fieldStreamOptions) && !validStreamOptions(o.get(fieldStreamOptions)):
		return invalid(`"stream_options" must be an object, with "include_usage" at most once, as true or false.`)
	case o.has(sh.choices) && !isWhole(o.get(sh.choices), 1, maxChoices):
		return invalid("%q must be a whole number from 1 to %d.", sh.choices.name, maxChoices)
	}
	if sh.checkOwn != nil {
		if problem := sh.checkOwn(o); problem != nil {
			return problem
		}
	}
	switch {
	case !o.has(sh.prompt) && !sh.usesStoredInput(o):
		return invalid("The request body has no %q; add it.", sh.prompt.name)
	case o.has(sh.prompt) && sh.promptMayBeString && !o.is(sh.prompt, jsonArray+jsonString):
		return invalid("%q must be a string or an array.", sh.prompt.name)
	case o.has(sh.prompt) && !sh.promptMayBeString && !o.is(sh.prompt, jsonArray):
		return invalid("%q must be an array.", sh.prompt.name)
	}
	for _, f := range choiceFields {
		if len(sh.caps) > 0 && o.has(f) && !isWhole(o.get(f), 0, maxChoices) {
			return invalid("%q must be a whole number up to %d.", f.name, maxChoices)
		}
	}
	for _, f := range sh.allCaps() {
		lowest := -1.0
		if f == fieldNPredict {
			lowest = -2 // until the context is full
		}
		if o.has(f) && !isWhole(o.get(f), lowest, math.MaxFloat64) {
			return invalid("%q must be a whole number of tokens; leave it out, or give -1, for no limit.", f.name)
		}
	}
	return nil
}

// measure takes from a checked request what admission and scheduling need.
func (sh *requestShape) measure(spec api.Spec, o *outline, body []byte) Request {
	r := Request{Body: body, Model: o.get(fieldModel).Str, User: sh.user(o), Stream: spec.Streams && o.is(fieldStream, jsonTrue)}
	r.shape, r.outline = sh, *o
	if !spec.Free {
		r.Size.Input, r.Size.InputMax = inputTokens(o, sh, len(body))
		r.Size.Terms = readTerms(o)
		r.Size.DearerImages = dearerImages(o, sh)
	}
	if len(sh.caps) > 0 {
		r.Size.Output, r.Body = sh.readCap(o, body)
		r.Size.Choices = countChoices(o)
	}
	if sh.measureOwn != nil {
		sh.measureOwn(o, &r.Size)
	}
	return r
}

func (sh *requestShape) usesStoredInput(o *outline) bool {
	return slices.ContainsFunc(sh.storedInput, o.has)
}

func isWhole(v gjson.Result, low, high float64) bool {
	return v.Type == gjson.Number && v.Num == math.Trunc(v.Num) && low <= v.Num && v.Num <= high
}

// validStreamOptions keeps a caller from switching off the usage report behind Sluice's back.
func validStreamOptions(options gjson.Result) bool {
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

// userID accepts a number too, since callers pass their database's ids as they are.
func userID(v gjson.Result) string {
	if v.Type == gjson.Number {
		return v.Raw
	}
	return v.Str
}
