package provider

import (
	"net/http"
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

	callerChoseModel bool // the model's name is the caller's, passed on by the wildcard
	optionalRoute    bool // a healthy provider may lack the route
}

func (c *Call) gatherEvidence(header http.Header, status int, fault *dialect.Fault) *evidence {
	codes := []string{fault.Code, fault.Type}
	for _, path := range providerkind.Any.CodePaths {
		codes = append(codes, fault.Detail.Get(path).Str)
	}
	return &evidence{
		fault: fault, status: status, header: header,
		message: strings.ToLower(fault.Message), codes: codes,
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
		slices.ContainsFunc(sign.Prefixes, func(prefix string) bool { return strings.HasPrefix(e.message, prefix) }) ||
		containsAny(e.message, sign.Phrases) ||
		(sign.Pattern != nil && sign.Pattern.MatchString(e.message)) ||
		(sign.Member.Path != "" && e.hasMember(sign.Member)) ||
		(sign.Header != "" && e.header.Get(sign.Header) != "")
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
