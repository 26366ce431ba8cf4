package policy

import (
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// parseBaseURL reads a provider's address as people paste it, and returns the base that routes are added to.
func parseBaseURL(text string) (base string, query []Param, err error) {
	address, err := parseURL(text)
	if err != nil {
		return "", nil, err
	}
	if address.User != nil {
		return "", nil, errors.New("holds a login: give it as the provider's key, or as an Authorization header")
	}
	path := strings.TrimRight(address.EscapedPath(), "/")
	if path == "" {
		path = "/v1"
	}
	path = withoutRoute(path)
	for name, values := range address.Query() {
		query = append(query, Param{name, values[0]})
	}
	slices.SortFunc(query, byName)
	return address.Scheme + "://" + strings.ToLower(address.Host) + path, query, nil
}

func byName(a, b Param) int { return strings.Compare(a.Name, b.Name) }

// parseURL never repeats the address in its error: it may be a credential.
func parseURL(text string) (*url.URL, error) {
	address, err := url.Parse(strings.TrimSpace(text))
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" ||
		strings.ContainsFunc(strings.TrimSpace(text), unicode.IsSpace) {
		return nil, errors.New("is not a web address: write it in full, starting with https:// or http://")
	}
	if _, err := strconv.ParseUint("0"+address.Port(), 10, 16); err != nil {
		return nil, errors.New("has a port above 65535: correct it")
	}
	return address, nil
}
