package translate

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/providerkind"
)

// digest returns up to 64 hexadecimal digits that stand for a string.
func digest(of string, digits int) text {
	sum := sha256.Sum256([]byte(of))
	return text(hex.EncodeToString(sum[:])[:digits])
}

func isAlphanumeric(c rune) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}

func isNameChar(c rune) bool { return isAlphanumeric(c) || c == '_' || c == '-' }

func consistsOf(t text, allowed func(rune) bool) bool {
	return !strings.ContainsFunc(string(t), func(c rune) bool { return !allowed(c) })
}

// idRule is what the id of a tool call must be like.
type idRule struct {
	maxLength int  // zero for any
	plain     bool // only letters, digits, "_" and "-"
	nineAlnum bool
}

const (
	maxChatID      = 40
	maxResponsesID = 64
)

// portableIDs is the rule that satisfies every API. Answers keep to it, since any provider may get the next turn.
var portableIDs = idRule{maxLength: maxChatID, plain: true}

// idRuleOf returns what a target is known to demand.
func idRuleOf(t Target) idRule {
	switch form := t.kind().Needs.ToolIDs; {
	case t.API == api.Messages || t.API == api.CountTokens || form == providerkind.PlainToolID:
		return idRule{plain: true}
	case form == providerkind.NineAlnumToolID:
		return idRule{nineAlnum: true}
	case form == providerkind.ShortToolID && t.API == api.Chat:
		return idRule{maxLength: maxChatID}
	case form == providerkind.ShortToolID:
		return idRule{maxLength: maxResponsesID}
	default:
		return idRule{}
	}
}

func (rule idRule) allows(id text) bool {
	if rule.nineAlnum {
		return len(id) == 9 && consistsOf(id, isAlphanumeric)
	}
	return id != "" && (rule.maxLength == 0 || len(id) <= rule.maxLength) && (!rule.plain || consistsOf(id, isNameChar))
}

// callIDs gives the calls of one conversation ids that keep to a rule, and that differ.
// An id depends only on the calls before it, so a conversation's ids do not change as it grows.
type callIDs struct {
	rule  idRule
	taken map[text]bool
}

func (ids *callIDs) take(id text) {
	if ids.taken == nil {
		ids.taken = map[text]bool{}
	}
	ids.taken[id] = true
}

// next returns the id of the next call, which is its own if that will do.
func (ids *callIDs) next(own text) text {
	id := own
	if !ids.rule.allows(id) {
		id = ids.derive(own.Decode())
	}
	for salt := len(ids.taken); ids.taken[id]; salt++ {
		id = ids.derive(own.Decode() + " " + strconv.Itoa(salt))
	}
	ids.take(id)
	return id
}

func (ids *callIDs) derive(from string) text {
	if ids.rule.nineAlnum {
		return digest(from, 9)
	}
	return "call_" + digest(from, 24)
}
