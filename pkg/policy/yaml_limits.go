package policy

import (
	"fmt"

	"github.com/goccy/go-yaml/token"
)

// The YAML parser's work grows with the square of depth, of siblings and of the length of names.
// So these are checked on the tokens, before it runs.
const (
	maxTokens   = 200_000
	maxDepth    = 32
	maxSiblings = 2 * maxFields
)

// checkNesting bounds the number of tokens, and the nesting that needs no indentation: [[[ and - - -.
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

// checkNames bounds the length of names, and the number of siblings: entries that start in the same column.
func (r *reader) checkNames(tokens token.Tokens) bool {
	type level struct{ column, siblings int }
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
		here.siblings++
		switch {
		case len(showColons(t.Value)) > maxName:
			r.note(t.Position.Line, "", errLongName.Error())
			return false
		case here.siblings > maxSiblings:
			r.note(t.Position.Line, "", fmt.Sprintf("this section has too many entries: at most %d are allowed", maxFields))
			return false
		}
	}
	return true
}
