// Package human writes names and numbers for people to read, the same on the dashboard and on a terminal.
package human

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rivo/uniseg"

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

// characters splits text as a reader would, so that a letter keeps its marks and an emoji its parts.
func characters(text string) (split []string) {
	for clusters := uniseg.NewGraphemes(text); clusters.Next(); {
		split = append(split, clusters.Str())
	}
	return split
}

// FirstCharacters returns at most length characters of text.
func FirstCharacters(text string, length int) string {
	split := characters(text)
	return strings.Join(split[:min(len(split), length)], "")
}

// Truncate cuts text to at most length characters, the last an ellipsis, and then escapes it.
func Truncate(text string, length int) string {
	if FirstCharacters(text, length) != text {
		text = FirstCharacters(text, length-1) + "…"
	}
	return Escape(text)
}

// hashedID matches the id of a user whose own was too long to keep: its first bytes, a ? for those of half a letter, and a hash.
var hashedID = regexp.MustCompile(`(?s)^(.{24,}?)\??(~[a-z2-7]{26})$`)

// Name is Truncate for a name. It takes out the middle, since ids often differ only at the end.
func Name(name string, length int) string {
	split := characters(name)
	if parts := hashedID.FindStringSubmatch(name); parts != nil {
		split = characters(parts[1])
		split = slices.Concat(split[:len(split)-1], characters("…"+parts[2])) // the last may have lost its marks
	}
	if tail := length / 3; len(split) > length {
		split = slices.Concat(split[:length-tail-1], []string{"…"}, split[len(split)-tail:])
	}
	return Escape(strings.Join(split, ""))
}

// Quote puts a name in quotation marks, shortened and escaped.
func Quote(name string) string { return "“" + Name(name, 48) + "”" }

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
