package policy

import (
	"fmt"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

// maxMerged bounds the fields that << brings in, which merges of merges can multiply.
const maxMerged = 100_000

type nodeKind int

const (
	null nodeKind = iota
	scalar
	list
	mapping
)

// A node is YAML with its aliases and merges resolved. Scalars stay as they were typed,
// so that YAML's guesses (no is false, 010 is eight, 4.10 is 4.1) never apply.
type node struct {
	kind    nodeKind
	line    int
	text    string  // of a scalar
	items   []*node // of a list
	entries []entry // of a mapping
}

type entry struct {
	name string
	line int
	node *node
}

// A nodeBuilder makes nodes from the YAML library's tree. An alias shares its anchor's node
// instead of copying it, so aliases of aliases cannot multiply the memory used.
type nodeBuilder struct {
	reader  *reader
	anchors map[string]*node
	merged  int
}

func (b *nodeBuilder) fail(line int, message string) { b.reader.note(line, "", message) }

func (b *nodeBuilder) build(from ast.Node) *node {
	if from == nil || from.GetToken() == nil {
		return &node{}
	}
	n := &node{line: from.GetToken().Position.Line}
	switch from := from.(type) {
	case *ast.NullNode, *ast.CommentGroupNode, *ast.DirectiveNode:
	case *ast.TagNode:
		if !strings.HasPrefix(from.Start.Value, "!!") {
			b.fail(n.line, "YAML reads a leading ! as a tag: put the value in quotes, or write ${NAME} for a variable")
		}
		return b.build(from.Value)
	case *ast.MappingKeyNode:
		return b.build(from.Value)
	case *ast.AnchorNode:
		n = b.build(from.Value)
		b.anchors[from.Name.GetToken().Value] = n
	case *ast.AliasNode:
		if anchored, ok := b.anchors[from.Value.GetToken().Value]; ok {
			return anchored
		}
		b.fail(n.line, `this *alias has no &anchor above it: define one, or put a plain star in quotes: "*"`)
	case *ast.SequenceNode:
		n.kind = list
		for _, item := range from.Values {
			n.items = append(n.items, b.build(item))
		}
	case *ast.MappingNode:
		n.kind, n.entries = mapping, b.entries(from, n.line)
	case *ast.MappingValueNode:
		n.kind, n.entries = mapping, b.entries(ast.Mapping(from.Start, false, from), n.line)
	case *ast.LiteralNode:
		n.kind, n.text = scalar, showColons(from.Value.Value)
	default:
		n.kind, n.text = scalar, showColons(from.GetToken().Value)
	}
	return n
}

// hasBareColon reports whether a name such as llama3:8b stands without quotes.
// Inside { } that is refused, since it may as well be a name and a value that lack the space between them.
func hasBareColon(name *token.Token) bool {
	return name.Type == token.StringType && strings.Contains(name.Value, hiddenColon)
}

// entries returns a mapping's own entries, followed by those that << brings in.
func (b *nodeBuilder) entries(from *ast.MappingNode, line int) (entries []entry) {
	lineOf := map[string]int{}
	var bases []*node
	for _, pair := range from.Values {
		name, value := b.build(pair.Key), b.build(pair.Value)
		firstLine, repeated := lineOf[name.text]
		switch {
		case pair.Key.IsMergeKey() && value.kind == list:
			bases = append(bases, value.items...)
		case pair.Key.IsMergeKey():
			bases = append(bases, value)
		case from.IsFlowStyle && value.kind != null && hasBareColon(pair.Key.GetToken()):
			b.fail(name.line, `inside { }, put a name that has a colon in quotes: "llama3:8b"`)
		case repeated:
			b.fail(name.line, fmt.Sprintf("%s is already set on line %d: keep one of the two", quote(name.text), firstLine))
		default:
			lineOf[name.text] = name.line
			entries = append(entries, entry{name.text, name.line, value})
		}
	}
	for _, inherited := range b.inherit(bases, line) {
		if _, set := lineOf[inherited.name]; !set {
			lineOf[inherited.name] = inherited.line
			entries = append(entries, inherited)
		}
	}
	return entries
}

// inherit returns the entries of the mappings that << names, in order of precedence.
func (b *nodeBuilder) inherit(bases []*node, line int) (entries []entry) {
	for _, base := range bases {
		b.merged += 1 + len(base.entries)
		if b.merged > maxMerged {
			b.fail(line, "<< brings in more than 100,000 fields in all: merge less")
			break
		}
		if base.kind != mapping {
			b.fail(line, "<< takes the alias of a group of fields, as in <<: *defaults")
		}
		entries = append(entries, base.entries...)
	}
	return entries
}
