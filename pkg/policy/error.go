package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/suggest"
)

// maxMistakes bounds one report.
const maxMistakes = 100

// Error lists what is wrong with a policy, in the order of its lines: at most the first 100 mistakes.
type Error struct {
	File     string
	Mistakes []Mistake
}

// Mistake is one wrong field. Its message names the cause and the fix, and holds no secret.
type Mistake struct {
	Line    int
	Field   string // a path such as models.gpt-6.1-sol.rpm; empty for the file as a whole
	Message string
}

func newError(file string, mistakes []Mistake) *Error {
	slices.SortStableFunc(mistakes, func(a, b Mistake) int { return cmp.Compare(a.Line, b.Line) })
	return &Error{File: file, Mistakes: slices.Compact(mistakes)}
}

func (e *Error) Error() string {
	lines := make([]string, len(e.Mistakes))
	for i, m := range e.Mistakes {
		if m.Field != "" {
			m.Message = m.Field + ": " + m.Message
		}
		lines[i] = fmt.Sprintf("%s, line %d: %s", e.File, m.Line, m.Message)
	}
	return strings.Join(lines, "\n")
}

// quote shows a word of the file in a message. A slip of the hand can put a secret anywhere,
// so whatever is long enough to be one, or has run into the next field, is left to the line number.
func quote(text string) string {
	const maxShown = 28
	if len(text) > maxShown || strings.Contains(text, "key:") || strings.HasPrefix(text, "sk-") {
		return "this"
	}
	return strconv.Quote(text)
}

// didYouMean suggests the nearest known name, or lists them all if they are few.
func didYouMean(typed string, known []string) string {
	const maxListed = 24 // more than any mapping has fields
	if nearest := suggest.Nearest(typed, known); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	if len(known) == 0 || len(known) > maxListed {
		return "check the spelling, or add it"
	}
	return "use one of " + strings.Join(known, ", ")
}
