package policy

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const maxOrigins = 1000

// CORS says whose pages may call the API from a browser. The zero value allows none.
type CORS struct {
	Origins []string // sorted, each as a browser writes it in the Origin header, or Wildcard for any
}

// Lists reports whether an origin is named, and not merely covered by Wildcard.
func (c CORS) Lists(origin string) bool {
	_, found := slices.BinarySearch(c.Origins, strings.ToLower(origin))
	return found && origin != Wildcard
}

// Allows reports whether pages of an origin may read answers.
func (c CORS) Allows(origin string) bool {
	return c.Lists(origin) || len(c.Origins) > 0 && c.Origins[0] == Wildcard // it sorts before any letter
}

func (r *reader) readCORS(v value) {
	var origins []string
	for _, item := range v.fields("origins")["origins"].items(maxOrigins) {
		var origin string
		valid := parsed(item, &origin, parseOrigin)
		if valid {
			origins = append(origins, origin)
		}
	}
	slices.Sort(origins)
	r.policy.CORS.Origins = slices.Compact(origins)
}

var asciiHost = regexp.MustCompile(`^([a-z0-9._-]+|\[[0-9a-f:.]+\])(:\d{1,5})?$`)

// parseOrigin reads an origin as people copy it from an address bar.
func parseOrigin(text string) (string, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	switch {
	case text == Wildcard:
		return text, nil
	case text == "null" || strings.HasPrefix(text, "file:"):
		return "", errors.New("would match any site's sandboxed frames too: serve the page from an address of its own")
	case strings.Contains(text, Wildcard):
		return "", errors.New(`is a pattern: list each origin, or write "*" alone for all`)
	}
	address, err := url.Parse(text)
	if err != nil || address.Scheme == "" || address.Host == "" || address.User != nil {
		return "", errors.New("is not an origin: write a scheme and a host, as in https://app.example.com or app://notes")
	}
	origin := address.Scheme + "://" + address.Host
	if _, err := strconv.ParseUint("0"+address.Port(), 10, 16); err != nil || !asciiHost.MatchString(address.Host) {
		return "", errors.New("has a host or a port that no browser sends: copy location.origin from the page's console")
	}
	if strings.TrimSuffix(text, "/") != origin {
		return "", errors.New("is more than an origin: remove what follows the host and the port")
	}
	if port := address.Port(); address.Scheme == "https" && port == "443" || address.Scheme == "http" && port == "80" {
		return strings.TrimSuffix(origin, ":"+port), nil
	}
	return origin, nil
}
