package provider

import (
	"bytes"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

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
	secrets := []string{p.Key}
	for _, param := range slices.Concat(p.Headers, p.Query) {
		secrets = append(secrets, param.Value, strings.TrimPrefix(param.Value, "Bearer "), url.QueryEscape(param.Value))
	}
	for _, secret := range secrets {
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

// withoutKey hides the provider's key in a body that is passed on to the caller.
func withoutKey(p *policy.Provider, body []byte) []byte {
	const shortestKey = 12 // anything shorter is a placeholder, and may well be an ordinary word
	if len(p.Key) < shortestKey {
		return body
	}
	return bytes.ReplaceAll(body, []byte(p.Key), []byte(hidden))
}
