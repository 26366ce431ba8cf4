package translate

import (
	"cmp"
	"strings"

	"github.com/sluice/sluice/internal/api"
)

// An expectation is all that an answer needs to know of its request. It shares no memory with
// the request's body, which may be megabytes, and so need not be kept while the answer streams.
type expectation struct {
	api     api.Endpoint
	tools   map[text]*callable // by the names that providers know
	usedIDs string             // of the conversation's calls, with a space after each

	hidesReasoning bool // the caller has turned it off
	// needsSignatures is false for a caller who neither asks for reasoning nor has tools, and expects the text to come first.
	needsSignatures bool

	hasStop, streamsUsage, oneCall bool

	toolsJSON, choiceJSON string // as the caller wrote them, which an answer of Responses repeats
}

// A callable is a tool, as a call to it is told to the caller.
type callable struct {
	kind            toolKind
	namespace, name text
	takesText       bool // and not JSON: it is a custom tool, or one of Cursor's that stands for one
}

func (d *draft) expectation() expectation {
	e := expectation{
		api: d.from, tools: make(map[text]*callable, len(d.tools)), usedIDs: d.usedIDs(),
		hidesReasoning:  d.from == api.Messages && d.thinking.effort == effortNone,
		needsSignatures: d.thinking.isWanted() || len(d.tools) > 0,
		hasStop:         len(d.stop) > 0, streamsUsage: d.streamsUsage, oneCall: d.oneCall,
	}
	for name, t := range d.toolByName {
		e.tools[name.Clone()] = &callable{
			kind: t.kind, namespace: t.namespace.Clone(), name: t.callersName.Clone(),
			takesText: t.kind == toolCustom || d.from == api.Chat && standsForCustom(t.schema),
		}
	}
	if d.answerTool != nil {
		e.tools[d.answerTool.name] = &callable{kind: toolAnswer}
	}
	if d.from == api.Responses {
		e.toolsJSON = cmp.Or(oneLine(d.root.Get("tools")), "[]")
		e.choiceJSON = cmp.Or(oneLine(d.root.Get("tool_choice")), `"auto"`)
	}
	return e
}

// usedIDs leaves out the ids that no answer would give.
func (r *Request) usedIDs() string {
	var ids strings.Builder
	for _, t := range r.turns {
		for _, c := range t.calls {
			if portableIDs.allows(c.id) {
				ids.WriteString(string(c.id))
				ids.WriteByte(' ')
			}
		}
	}
	return ids.String()
}

// oneLine returns a copy of a value that fits in an event. JSON has line breaks only between its tokens.
func oneLine(v value) string {
	return strings.Clone(strings.ReplaceAll(strings.ReplaceAll(v.Raw(), "\n", ""), "\r", ""))
}
