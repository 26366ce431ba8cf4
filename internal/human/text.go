// Package human writes names and numbers for people to read, the same on the dashboard and on a terminal.
package human

import (
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/work"
)

// Escape makes text from a caller safe to show. It spells out, as Go escapes, the characters
// that could move a cursor or reorder the words around them.
func Escape(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return escaped.String()
}

// Truncate cuts text to at most length characters, the last an ellipsis, and then escapes it.
func Truncate(text string, length int) string {
	if runes := []rune(text); len(runes) > length {
		text = string(runes[:length-1]) + "…"
	}
	return Escape(text)
}

// Quote puts a name in quotation marks, truncated and escaped.
func Quote(name string) string { return "“" + Truncate(name, 48) + "”" }

// Describe names what a selector selects, as in: user “bob” of key “shop”.
func Describe(selector work.Selector) string {
	switch {
	case selector.Provider != "" && selector.Model != "":
		return "provider " + Quote(selector.Provider) + " for model " + Quote(selector.Model)
	case selector.Provider != "":
		return "provider " + Quote(selector.Provider)
	case selector.Model != "":
		return "model " + Quote(selector.Model)
	case selector.User == "":
		return "key " + Quote(selector.Key)
	case selector.Key == "":
		return "user " + Quote(selector.User)
	default:
		return "user " + Quote(selector.User) + " of key " + Quote(selector.Key)
	}
}
