package policy

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// These bound the parser's work, which grows with the square of depth, siblings and the length of names.
const (
	maxDepth    = 32
	maxMerged   = 100_000
	maxTokens   = 200_000
	maxSiblings = 2 * maxFields
)

type kind int

const (
	null kind = iota
	scalar
	list
	mapping
)

// A node is YAML with its aliases and merges resolved. Scalars stay as they were typed,
// so that YAML's guesses (no is false, 010 is eight, 4.10 is 4.1) never apply.
type node struct {
	kind    kind
	line    int
	text    string
	items   []*node
	entries []entry
}

type entry struct {
	name string
	line int
	node *node
}

// document turns a file into nodes.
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
	tokens := lexer.Tokenize(text)
	if !r.checkNesting(tokens) || !r.checkNames(tokens) {
		return nil
	}
	file, err := parser.Parse(rejoinColons(tokens), 0, parser.AllowDuplicateMapKey())
	if err != nil {
		r.noteSyntax(err, lines)
		return nil
	}
	root, t := &node{line: 1}, tree{reader: r, anchors: map[string]*node{}}
	for _, doc := range file.Docs {
		switch n := t.convert(doc.Body); {
		case n.kind == null:
		case root.kind == null:
			root = n
		default:
			r.note(n.line, "", "a second YAML document starts here: remove the --- above it")
		}
	}
	return root
}

func decode(data []byte) string {
	// The decoders replace what they cannot read, and never fail.
	data, _, _ = transform.Bytes(utf.BOMOverride(utf.UTF8.NewDecoder()), data)
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
}

// checkLines finds the characters that cannot be seen in an editor, and that YAML would misread.
func (r *reader) checkLines(lines []string) bool {
	for i, line := range lines {
		content := strings.TrimLeftFunc(line, unicode.IsSpace)
		indent := line[:len(line)-len(content)]
		switch {
		case strings.ContainsRune(line, 0):
			r.note(i+1, "", "this is not UTF-8 text: save the file as UTF-8")
		case content == "" || content[0] == '#':
			continue
		case strings.Contains(indent, "\t"):
			r.note(i+1, "", "the line is indented with a tab, which YAML forbids: use spaces")
		case strings.Trim(indent, " ") != "" || strings.Contains(content, ":\u00a0"):
			r.note(i+1, "", "the line has a non-breaking space, as text copied from a page does: type plain spaces")
		default:
			continue
		}
		return false
	}
	return true
}

func (r *reader) checkNesting(tokens token.Tokens) bool {
	if len(tokens) > maxTokens {
		r.note(1, "", "the file has more than 200,000 names, values and marks: share repeated settings with YAML anchors")
		return false
	}
	brackets, dashes := 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(0, brackets-1)
		case token.SequenceEntryType, token.MappingKeyType:
			dashes++
		default:
			dashes = 0
		}
		if brackets+dashes > maxDepth {
			r.note(t.Position.Line, "", fmt.Sprintf("nested more than %d deep: a policy needs no more than 5", maxDepth))
			return false
		}
	}
	return true
}

func (r *reader) checkNames(tokens token.Tokens) bool {
	type level struct{ column, names int }
	levels := []level{{}}
	for _, t := range tokens {
		isName := t.NextType() == token.MappingValueType || t.PreviousType() == token.MappingKeyType
		if !isName && t.Type != token.SequenceEntryType {
			continue
		}
		for len(levels) > 1 && levels[len(levels)-1].column > t.Position.Column {
			levels = levels[:len(levels)-1]
		}
		if levels[len(levels)-1].column < t.Position.Column {
			levels = append(levels, level{column: t.Position.Column})
		}
		here := &levels[len(levels)-1]
		switch here.names++; {
		case len(t.Value) > maxName:
			r.note(t.Position.Line, "", errLongName.Error())
			return false
		case here.names > maxSiblings:
			r.note(t.Position.Line, "", fmt.Sprintf("this section has too many entries: at most %d are allowed", maxFields))
			return false
		}
	}
	return true
}

// rejoinColons mends words such as llama3:8b, which the lexer splits inside { }. In YAML, only a colon
// that a space follows ends a plain name.
func rejoinColons(tokens token.Tokens) (mended token.Tokens) {
	plain := func(t *token.Token) bool { return t.Indicator == token.NotIndicator && t.Type != token.InvalidType }
	for i := 0; i < len(tokens); i++ {
		t := tokens[i]
		for i+2 < len(tokens) && plain(t) && tokens[i+1].Type == token.MappingValueType && len(t.Value) <= maxSecret {
			rest := tokens[i+2]
			if !plain(rest) || rest.Position.Line != t.Position.Line || !strings.HasPrefix(rest.Origin, rest.Value) {
				break
			}
			t = token.String(t.Value+":"+rest.Value, t.Origin+":"+rest.Origin, t.Position)
			i += 2
		}
		mended.Add(t)
	}
	return mended
}

var colonInBracedName = regexp.MustCompile(`[{,] *[\w./-]+:[\w.-]+: `)

// noteSyntax keeps the parser's reason, but not its excerpt of the file, which may show a secret.
func (r *reader) noteSyntax(err error, lines []string) {
	line, reason, fix := 1, "unreadable", "check the indentation, quotes and brackets here and just above"
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		line, reason = max(1, min(syntax.GetToken().Position.Line, len(lines))), syntax.GetMessage()
		reason, _, _ = strings.Cut(reason, `"`) // what follows is the file's text
		reason = strings.TrimRight(reason, ": ")
	}
	switch text := strings.TrimSpace(lines[line-1]); {
	case strings.Contains(text, "${") && strings.ContainsAny(strings.ReplaceAll(text, "${", ""), "{["):
		fix = `inside { } or [ ], put a variable in quotes: "${NAME}"`
	case strings.HasPrefix(text, "*:") || strings.Contains(text, "[*"):
		fix = `put the star in quotes: "*"`
	case colonInBracedName.MatchString(text):
		fix = `inside { }, put a name that has a colon in quotes: "llama3:8b"`
	case strings.HasPrefix(text, "```"):
		fix = "remove the Markdown fence lines that were copied with the policy"
	}
	r.note(line, "", fmt.Sprintf("not valid YAML (%s): %s", reason, fix))
}

type tree struct {
	*reader

	anchors map[string]*node
	merged  int
}

func (t *tree) convert(from ast.Node) *node {
	if from == nil || from.GetToken() == nil {
		return &node{}
	}
	n := &node{line: from.GetToken().Position.Line}
	switch from := from.(type) {
	case *ast.NullNode, *ast.CommentGroupNode, *ast.DirectiveNode:
	case *ast.TagNode:
		if !strings.HasPrefix(from.Start.Value, "!!") {
			t.note(n.line, "", "YAML reads a leading ! as a tag: put the value in quotes, or write ${NAME} for a variable")
		}
		return t.convert(from.Value)
	case *ast.MappingKeyNode:
		return t.convert(from.Value)
	case *ast.AnchorNode:
		n = t.convert(from.Value)
		t.anchors[from.Name.GetToken().Value] = n
	case *ast.AliasNode:
		if anchored, ok := t.anchors[from.Value.GetToken().Value]; ok {
			return anchored
		}
		t.note(n.line, "", `this *alias has no &anchor above it: define one, or put a plain star in quotes: "*"`)
	case *ast.SequenceNode:
		n.kind = list
		for _, item := range from.Values {
			n.items = append(n.items, t.convert(item))
		}
	case *ast.MappingNode:
		return t.mapping(from.Values, n.line)
	case *ast.MappingValueNode:
		return t.mapping([]*ast.MappingValueNode{from}, n.line)
	case *ast.LiteralNode:
		n.kind, n.text = scalar, from.Value.Value
	default:
		n.kind, n.text = scalar, from.GetToken().Value
	}
	return n
}

func (t *tree) mapping(pairs []*ast.MappingValueNode, line int) *node {
	n := &node{kind: mapping, line: line}
	lineOf := map[string]int{}
	var bases []*node
	for _, pair := range pairs {
		key, value := t.convert(pair.Key), t.convert(pair.Value)
		first, repeated := lineOf[key.text]
		switch {
		case pair.Key.IsMergeKey() && value.kind == list:
			bases = append(bases, value.items...)
		case pair.Key.IsMergeKey():
			bases = append(bases, value)
		case repeated:
			t.note(key.line, "", fmt.Sprintf("%s is already set on line %d: keep one of the two", quote(key.text), first))
		default:
			lineOf[key.text] = key.line
			n.entries = append(n.entries, entry{key.text, key.line, value})
		}
	}
	for _, base := range bases {
		if t.merged += 1 + len(base.entries); t.merged > maxMerged {
			t.note(line, "", "<< brings in more than 100,000 fields in all: merge less")
			break
		}
		if base.kind != mapping {
			t.note(line, "", "<< takes the alias of a group of fields, as in <<: *defaults")
		}
		for _, e := range base.entries {
			if _, set := lineOf[e.name]; !set {
				lineOf[e.name] = e.line
				n.entries = append(n.entries, e)
			}
		}
	}
	return n
}
