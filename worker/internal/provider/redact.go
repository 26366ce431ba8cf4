package provider

import (
	"bytes"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/sluice/sluice/internal/providerkind"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	maxMessageBytes = 300
	hidden          = "[hidden]"
)

var urlQuery = regexp.MustCompile(`\?[\w.%-]+=\S*`)

// safeMessage makes a provider's words one short line that holds none of its secrets.
func safeMessage(p *policy.Provider, message string) string {
	const shortestSecret = 6 // hiding shorter values would garble the words around them
	for _, secret := range secrets(p, slices.Concat(p.Headers, p.Query)) {
		if len(secret) >= shortestSecret {
			message = strings.ReplaceAll(message, secret, hidden)
		}
	}
	if len(message) > maxMessageBytes {
		message = message[:maxMessageBytes-len("…")] + "…"
	}
	message = urlQuery.ReplaceAllString(strings.ToValidUTF8(message, ""), "")
	return strings.Join(strings.FieldsFunc(message, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

// withoutSecrets hides the provider's secrets in a body that is passed on to the caller.
func withoutSecrets(p *policy.Provider, body []byte) []byte {
	const shortestSecret = 12 // anything shorter is a placeholder, and may well be an ordinary word
	// Lists name features, and clients recover by finding those names in an error.
	params := slices.DeleteFunc(slices.Concat(p.Headers, p.Query), func(param policy.Param) bool {
		return slices.Contains(providerkind.Any.ListHeaders, http.CanonicalHeaderKey(param.Name))
	})
	for _, secret := range secrets(p, params) {
		if len(secret) >= shortestSecret {
			body = bytes.ReplaceAll(body, []byte(secret), []byte(hidden))
		}
	}
	return body
}

// secrets returns the provider's key and the values of params, in each form in which an error may quote them.
func secrets(p *policy.Provider, params []policy.Param) []string {
	all := []string{p.Key}
	for _, param := range params {
		all = append(all, param.Value, strings.TrimPrefix(param.Value, "Bearer "), url.QueryEscape(param.Value))
	}
	return all
}
