package policy

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"
)

var errLongName = errors.New("a name may be at most 200 bytes long: shorten it")

// fitsHeader reports whether text can be sent as the value of an HTTP header.
func fitsHeader(text string) bool {
	return len(text) <= maxSecret && !strings.ContainsFunc(text, func(r rune) bool { return !printable(r) })
}

func printable(r rune) bool { return unicode.IsPrint(r) && r != utf8.RuneError }

// joiners are invisible, but Persian, Indic scripts and emoji are spelled with them.
var joiners = strings.NewReplacer("\u200c", "", "\u200d", "")

// checkName admits any printable text of a sensible length.
func checkName(name string) error {
	switch {
	case joiners.Replace(name) == "":
		return errors.New("a name cannot be empty")
	case len(name) > maxName:
		return errLongName
	case name != strings.TrimSpace(name):
		return errors.New("a name cannot start or end with a space: remove it")
	case !fitsHeader(joiners.Replace(name)):
		return errors.New("a name must be printable UTF-8 text: remove control and invisible characters, and save the file as UTF-8")
	}
	return nil
}
