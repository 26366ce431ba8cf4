package provider

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/providerkind"
	"github.com/sluice/sluice/pkg/policy"
)

// evidence is a provider's error, with all that bears on its meaning.
type evidence struct {
	fault  *dialect.Fault
	status int
	header http.Header

	message string   // in lower case
	codes   []string // every code and type in the error, wherever its provider puts them

	requestMayHold func(words string) bool // words in lower case

	model            string // as the provider was asked for it
	callerChoseModel bool   // the model's name is the caller's, passed on by the wildcard
	optionalRoute    bool   // a healthy provider may lack the route
}

func (c *Call) gatherEvidence(header http.Header, status int, fault *dialect.Fault) *evidence {
	codes := []string{fault.Code, fault.Type}
	for _, path := range providerkind.Any.CodePaths {
		codes = append(codes, fault.Detail.Get(path).Str)
	}
	return &evidence{
		fault: fault, status: status, header: header,
		message: strings.ToLower(fault.Message), codes: codes,
		requestMayHold: c.requestMayHold, model: cmp.Or(c.spec.Target.Upstream, c.spec.Name),
		callerChoseModel: c.spec.Target.Model == policy.Wildcard && c.spec.Target.Upstream == "",
		optionalRoute:    c.spec.Endpoint.Spec().Optional,
	}
}

// shows reports whether the error has a sign of the meaning, in the way of any kind of provider.
func (e *evidence) shows(meaning providerkind.Meaning) bool {
	for i := range providerkind.Any.Signs {
		if sign := &providerkind.Any.Signs[i]; sign.Means == meaning && e.matches(sign) {
			return true
		}
	}
	return false
}

func (e *evidence) matches(sign *providerkind.Sign) bool {
	if len(sign.Statuses) > 0 && !slices.Contains(sign.Statuses, e.status) {
		return false
	}
	if containsAny(e.message, sign.Unless) {
		return false
	}
	return sign.Always ||
		slices.ContainsFunc(sign.Codes, func(code string) bool { return slices.Contains(e.codes, code) }) ||
		slices.Contains(sign.Types, e.fault.Type) ||
		slices.ContainsFunc(sign.Prefixes, func(prefix string) bool { return e.startsWith(prefix, sign.Means) }) ||
		containsAny(e.message, sign.Phrases) ||
		(sign.Pattern != nil && sign.Pattern.MatchString(e.message)) ||
		(sign.Member.Path != "" && e.hasMember(sign.Member)) ||
		(sign.Header != "" && e.header.Get(sign.Header) != "")
}

// startsWith reports whether the message starts with words that are the provider's own.
// It may start with the caller's, as in "<name of a field>: Extra inputs are not permitted".
func (e *evidence) startsWith(words string, meaning providerkind.Meaning) bool {
	if !strings.HasPrefix(e.message, words) {
		return false
	}
	mayQuote := e.status != http.StatusTooManyRequests
	return !meaning.BlamesProvider() || !mayQuote || !e.requestMayHold(words)
}

// requestMayHold reports whether any name or string of the request has the words, however it escapes them.
// A request that cannot be read again may have had any.
func (c *Call) requestMayHold(words string) bool {
	body := c.requestBody()
	if body == nil {
		return true
	}
	tokens := json.NewDecoder(bytes.NewReader(body))
	tokens.UseNumber() // a number of any size is no reason to stop
	for {
		token, err := tokens.Token()
		if err != nil {
			return false
		}
		if text, ok := token.(string); ok && strings.Contains(strings.ToLower(text), words) {
			return true
		}
	}
}

// blamesField reports whether the error is about a field of the request that the caller chose, such as a tool.
func (e *evidence) blamesField() bool {
	param := e.fault.Detail.Get("param").Str
	return param != "" && param != "model"
}

var modelInMessage = regexp.MustCompile("model:? [`'\"]([^`'\"]*)|model: (\\S+)|models/(\\S+)|^no endpoints found for (\\S+)|" +
	`^(\S+) is not a valid model|^(?:the )?model (\S+) (?:does not exist|not found)`)

// namesAnotherModel reports whether the error is about some other model than the target's, as a tool may name.
func (e *evidence) namesAnotherModel() bool {
	match := modelInMessage.FindStringSubmatch(e.message)
	if match == nil {
		return false
	}
	bare := func(name string) string {
		return strings.TrimSuffix(strings.TrimPrefix(strings.Trim(strings.ToLower(name), "`'\"."), "models/"), ":latest")
	}
	return bare(cmp.Or(match[1:]...)) != bare(e.model)
}

func (e *evidence) hasMember(member providerkind.Member) bool {
	value := e.fault.Detail.Get(member.Path)
	switch {
	case member.Equals != "":
		return value.Str == member.Equals
	case len(member.Contains) > 0:
		return containsAny(value.Raw, member.Contains)
	default:
		return value.Exists()
	}
}

func containsAny(text string, phrases []string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}
