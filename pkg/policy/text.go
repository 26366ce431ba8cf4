package policy

import (
	"strings"
	"unicode"

	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decode turns a file's bytes into text whose lines end in \n.
func decode(data []byte) string {
	// The decoders replace what they cannot read, and never fail.
	data, _, _ = transform.Bytes(utf.BOMOverride(utf.UTF8.NewDecoder()), data)
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
}

// checkLines reports the first character that cannot be seen in an editor, and that YAML would misread.
func (r *reader) checkLines(lines []string) bool {
	for i, line := range lines {
		if problem := invisibleProblem(line); problem != "" {
			r.note(i+1, "", problem)
			return false
		}
	}
	return true
}

func invisibleProblem(line string) string {
	content := strings.TrimLeftFunc(line, unicode.IsSpace)
	indent := line[:len(line)-len(content)]
	switch {
	case strings.ContainsRune(line, 0):
		return "this is not UTF-8 text: save the file as UTF-8"
	case content == "" || content[0] == '#':
		return ""
	case strings.Contains(indent, "\t"):
		return "the line is indented with a tab, which YAML forbids: use spaces"
	case strings.Trim(indent, " ") != "" || strings.Contains(content, ":\u00a0"):
		return "the line has a non-breaking space, as text copied from a page does: type plain spaces"
	}
	return ""
}
