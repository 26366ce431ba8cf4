package policy

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
)

// document turns a file into nodes. Its result means nothing if it noted a mistake.
//
// The choice of YAML library is part of what policies may rely on. This one accepts forms that stricter ones refuse,
// such as {url:"http://h"} or a secret that starts with %. TestLooseYAMLKeepsItsMeaning lists them.
func (r *reader) document(data []byte) *node {
	if len(data) > MaxFileSize {
		r.note(1, "", "the file is larger than 1MB: share repeated settings with YAML anchors")
		return nil
	}
	text := decode(data)
	lines := strings.Split(text, "\n")
	if !r.checkLines(lines) {
		return nil
	}
	tokens := lexer.Tokenize(hideColons(text))
	if !r.checkNesting(tokens) || !r.checkNames(tokens) {
		return nil
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey()) // nodeBuilder has a better message for duplicates
	if err != nil {
		r.noteSyntax(err, lines)
		return nil
	}
	root, builder := &node{line: 1}, nodeBuilder{reader: r, anchors: map[string]*node{}}
	for _, document := range file.Docs {
		switch n := builder.build(document.Body); {
		case n.kind == null:
		case root.kind == null:
			root = n
		default:
			r.note(n.line, "", "a second YAML document starts here: remove the --- above it")
		}
	}
	return root
}

// In YAML, a colon inside a word such as qwen:7b is part of the word, but inside { } the library ends a name there.
// So it is shown hiddenColon instead, a code point that Unicode keeps for a program's own use.
const hiddenColon = "\ufdd0"

// wordAfterColon matches the rest of a word, from a colon that the library would misread: one before anything but
// a space, a slash or one of YAML's marks. Its first branch passes over the colon after a quoted name, as in {"a":1}.
var wordAfterColon = regexp.MustCompile(`["']:|:[^\s"'\[\]{},&*!|>/][^\s"'\[\]{},]*\s?`)

func hideColons(text string) string {
	return wordAfterColon.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] != ':' {
			return match
		}
		word := strings.TrimRight(match, " \t\n")
		if word != match {
			word = strings.TrimSuffix(word, ":") // before a space, a colon does end a name
		}
		return strings.ReplaceAll(word, ":", hiddenColon) + match[len(word):]
	})
}

func showColons(text string) string { return strings.ReplaceAll(text, hiddenColon, ":") }

// noteSyntax keeps the parser's reason, but not its excerpt of the file, which may show a secret.
func (r *reader) noteSyntax(err error, lines []string) {
	line, reason := 1, "unreadable"
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		line = max(1, min(syntax.GetToken().Position.Line, len(lines)))
		reason, _, _ = strings.Cut(syntax.GetMessage(), `"`) // what follows is the file's text
		reason = strings.TrimRight(reason, ": ")
	}
	r.note(line, "", fmt.Sprintf("not valid YAML (%s): %s", reason, likelyFix(strings.TrimSpace(lines[line-1]))))
}

// likelyFix guesses what the writer of a line that is not YAML meant.
func likelyFix(line string) string {
	switch {
	case strings.Contains(line, "${") && strings.ContainsAny(strings.ReplaceAll(line, "${", ""), "{["):
		return `inside { } or [ ], put a variable in quotes: "${NAME}"`
	case strings.HasPrefix(line, "*:") || strings.Contains(line, "[*"):
		return `put the star in quotes: "*"`
	case strings.HasPrefix(line, "```"):
		return "remove the Markdown fence lines that were copied with the policy"
	default:
		return "check the indentation, quotes and brackets here and just above"
	}
}
