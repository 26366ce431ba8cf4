package dialect

import (
	"strings"
	"unicode"
)

// A continuation that opens as the answer did is a new start once they have this many bytes in common.
// For a short answer two thirds of it are enough, but never fewer than minRestartBytes.
const (
	restartBytes    = 24
	minRestartBytes = 4
)

// repeatGuard keeps a continuation from repeating what the caller has. Some providers echo a prefill,
// and some models ignore it and start a new turn. The guard holds text back for as long as it reads
// like the start of the answer. The zero value lets everything pass.
type repeatGuard struct {
	earlier string // what the caller has, less white space at its ends; empty once the matter is decided
	held    []byte
	matched int // how many bytes of earlier the held text repeats
}

func newRepeatGuard(sent string) repeatGuard {
	earlier := strings.TrimSpace(sent)
	// Text that goes round in a loop, such as a row of zeros, is rightly continued by its own start.
	if half := len(earlier) / 2; half > 1 && strings.Contains(earlier[1:], earlier[:half]) {
		return repeatGuard{}
	}
	return repeatGuard{earlier: earlier}
}

// filter takes the continuation's next text, and returns what is known to be new. last forces a decision.
//
// A repeat of all the earlier text is dropped, since what follows it fits on. A repeat
// of only its start is a Fault, since what follows is another answer.
func (g *repeatGuard) filter(text string, last bool) (string, *Fault) {
	if g.earlier == "" {
		return text, nil
	}
	g.held = append(g.held, text...)
	if g.matched == 0 {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
	}
	for text != "" && g.matched < len(g.earlier) && text[0] == g.earlier[g.matched] {
		text = text[1:]
		g.matched++
	}
	if text == "" && g.matched < len(g.earlier) && !last {
		return "", nil
	}

	decided := *g
	*g = repeatGuard{}
	switch {
	case decided.matched == len(decided.earlier):
		return text, nil
	case decided.startsAgain():
		return "", &Fault{Message: "the model started its answer again, and did not continue it", Unfit: true}
	default:
		return string(decided.held), nil
	}
}

// startsAgain reports whether more is repeated than chance explains. The rows of a table or a list may well all open alike.
func (g *repeatGuard) startsAgain() bool {
	enough := min(restartBytes, max(minRestartBytes, len(g.earlier)*2/3))
	return g.matched >= enough && !strings.Contains(g.earlier[1:], g.earlier[:g.matched])
}

// holdsText reports whether some text has been neither passed on nor dropped.
func (g *repeatGuard) holdsText() bool { return g.matched > 0 }
