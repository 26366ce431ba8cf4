package translate

import (
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/providerkind"
	"github.com/sluice/sluice/internal/translate/rawjson"
)

// documents lets Clean look at a body without allocating.
var documents = sync.Pool{New: func() any { return new(rawjson.Document) }}

// Clean readies a request for a target of the caller's own API. It removes the reasoning that other providers left in
// the conversation, and mends the ids of tool calls that this one would refuse. All other bytes stay as they are.
// It returns body itself if there is nothing to do, and never writes to it.
func Clean(body []byte, t Target) []byte {
	if !mayNeedCleaning(rawjson.View(body), t) {
		return body
	}
	doc := documents.Get().(*rawjson.Document)
	defer documents.Put(doc)
	defer doc.Release()
	root, err := doc.Parse(rawjson.View(body))
	if err != nil {
		return body
	}
	c := cleaner{kind: t.kind(), need: t.kind().Needs.Reasoning, noReasoning: t.NoReasoning, ids: callIDs{rule: idRuleOf(t)}}
	switch t.API {
	case api.Chat:
		c.cleanChat(root)
	case api.Responses:
		c.cleanResponses(root)
	default:
		c.cleanMessages(root)
	}
	if !c.edits.Any() {
		return body
	}
	return c.edits.Apply(root)
}

// mayNeedCleaning spares most calls the index: it looks for words that must be there if anything is to be done.
func mayNeedCleaning(body string, t Target) bool {
	var calls, replayed string
	switch t.API {
	case api.Chat:
		calls, replayed = `_calls"`, `"assistant"`
	case api.Responses:
		calls = `_call"`
	case api.Messages, api.CountTokens:
		calls, replayed = `_use"`, `thinking"`
	default:
		return false
	}
	kind := t.kind()
	if kind.Name == providerkind.Generic && idRuleOf(t) == (idRule{}) {
		calls = "" // nothing is known that it would refuse of them
	}
	if kind.Needs.Reasoning != providerkind.ReasoningRefused && kind.Needs.Reasoning != providerkind.ReasoningSigned {
		replayed = "" // it takes any earlier answer that the gateway had no part in
	}
	has := func(word string) bool { return word != "" && strings.Contains(body, word) }
	return t.NoReasoning || has(calls) || has(replayed) || has(ownName)
}

type cleaner struct {
	kind        *providerkind.Kind
	need        providerkind.ReasoningNeed
	noReasoning bool
	edits       rawjson.Edits

	ids     callIDs
	awaited []awaitedCall
}

// An awaitedCall is one whose result has not come yet.
type awaitedCall struct{ id, fresh text }

// maxAwaited is far more calls than a model makes in one turn.
const maxAwaited = 1024

func isSealed(v value) bool { return v.Text().HasPrefix(sealPrefix) }

func quoted(t text) string { return `"` + string(t) + `"` }

// cleanCallID gives a call an id that the provider takes, and cleanResultID gives its result the same.
func (c *cleaner) cleanCallID(id value) {
	if c.ids.rule == (idRule{}) || !id.IsString() {
		return
	}
	fresh := c.ids.next(id.Text())
	if fresh != id.Text() {
		c.edits.Replace(id, quoted(fresh))
	}
	c.awaited = append(c.awaited[max(0, len(c.awaited)-maxAwaited):], awaitedCall{id.Text(), fresh})
}

func (c *cleaner) cleanResultID(id value) {
	i := slices.IndexFunc(c.awaited, func(call awaitedCall) bool { return call.id == id.Text() })
	if i < 0 {
		return
	}
	if fresh := c.awaited[i].fresh; fresh != id.Text() {
		c.edits.Replace(id, quoted(fresh))
	}
	c.awaited = slices.Delete(c.awaited, i, i+1)
}

func (c *cleaner) cleanChat(body value) {
	for _, message := range body.Get("messages").Elements {
		switch message.Get("role").Text() {
		case "assistant":
			c.cleanChatReasoning(message)
			c.cleanEmptyMembers(message)
			for i, call := range message.Get("tool_calls").Elements {
				c.cleanCallID(call.Get("id"))
				c.cleanThoughtSignature(call, i == 0)
			}
		case "tool":
			c.cleanResultID(message.Get("tool_call_id"))
		}
	}
}

func (c *cleaner) cleanChatReasoning(message value) {
	details, thought := message.Get("reasoning_details"), message.Get(formReasoningContent)
	foreign := c.noReasoning || c.need == providerkind.ReasoningRefused || isSealed(details.First().Get("data"))
	if foreign {
		c.edits.Remove(details)
	}
	if said := message.Get(formReasoning); c.need == providerkind.ReasoningRefused && !c.kind.Needs.KnowsReasoning && !said.IsZero() {
		c.edits.Remove(said) // an empty one goes with the other empty members
	}
	switch {
	case c.need == providerkind.ReasoningText && thought.Text() == "" && !message.Get("tool_calls").IsZero():
		c.edits.Set(message, formReasoningContent, quoted(noReasoning))
	case c.need != providerkind.ReasoningText && foreign:
		c.edits.Remove(thought)
	}
}

// cleanEmptyMembers removes the likes of "refusal": null, which come back when a caller replays an answer whole.
func (c *cleaner) cleanEmptyMembers(message value) {
	if c.need != providerkind.ReasoningRefused {
		return
	}
	for name, member := range message.Members {
		if name != "content" && member.IsZero() {
			c.edits.Remove(member)
		}
	}
}

func (c *cleaner) cleanThoughtSignature(call value, isFirst bool) {
	extra := call.Get("extra_content")
	switch {
	case c.need == providerkind.ReasoningOnCall:
		if isFirst && (c.noReasoning || extra.Get("google").Get("thought_signature").IsZero()) {
			c.edits.Set(call, "extra_content", thoughtSignature(noThoughtSignature))
		}
	case c.kind.Name != providerkind.Generic: // a server of no known kind may be a proxy for Gemini
		c.edits.Remove(extra)
	case c.noReasoning && extra.Get("google").IsSet():
		c.edits.Replace(extra, thoughtSignature(noThoughtSignature))
	}
}

func (c *cleaner) cleanResponses(body value) {
	for _, item := range body.Get("input").Elements {
		kind, id := item.Type(), item.Get("id")
		isOwn := strings.Contains(string(id.Text()), ownItem)
		switch {
		case kind == "reasoning" && (c.noReasoning || isOwn || isSealed(item.Get("encrypted_content"))):
			c.edits.Remove(item)
			continue
		case kind == "function_call" || kind == "custom_tool_call":
			c.cleanCallID(item.Get("call_id"))
		case kind == "function_call_output" || kind == "custom_tool_call_output":
			c.cleanResultID(item.Get("call_id"))
		}
		// By its id, OpenAI would look for the reasoning that came with an item.
		followsReasoning := kind == "message" || kind == "function_call" || kind == "custom_tool_call"
		if isOwn && kind != "item_reference" || c.noReasoning && followsReasoning {
			c.edits.Remove(id)
		}
	}
}

func (c *cleaner) cleanMessages(body value) {
	// Anthropic refuses to think amid tool calls that began, or went on, without the thinking that led to them.
	var amidCalls, firstLacks, lastLacks bool
	for _, message := range body.Get("messages").Elements {
		switch message.Get("role").Text() {
		case "assistant":
			lastLacks = c.cleanAssistantBlocks(message, !amidCalls)
			firstLacks, amidCalls = firstLacks || lastLacks && !amidCalls, true
		case "user":
			if !c.cleanResults(message) {
				amidCalls, firstLacks, lastLacks = false, false, false
			}
		}
	}
	lostThinking := firstLacks || lastLacks
	if thinking := body.Get("thinking"); lostThinking && (thinking.Type() == "enabled" || c.noReasoning && thinking.Type() == "adaptive") {
		c.edits.Remove(thinking)
		for _, edit := range body.Get("context_management").Get("edits").Elements {
			if edit.Type().HasPrefix("clear_thinking") { // which is refused without thinking
				c.edits.Remove(edit)
			}
		}
	}
}

// cleanResults reports whether a message has any.
func (c *cleaner) cleanResults(message value) (found bool) {
	for _, b := range message.Get("content").Elements {
		if b.Type() == "tool_result" {
			c.cleanResultID(b.Get("tool_use_id"))
			found = true
		}
	}
	return found
}

// cleanAssistantBlocks reports whether the message has calls, and lacks thinking that it should have.
// Claude itself may leave that out of any but the first message after the user's.
func (c *cleaner) cleanAssistantBlocks(message value, isFirst bool) bool {
	var kept, removed int
	var thinks, calls, foreignCalls bool
	for _, b := range message.Get("content").Elements {
		switch b.Type() {
		case "thinking", "redacted_thinking":
			signature := b.Get("signature").Or(b.Get("data"))
			if c.noReasoning || isSealed(signature) || c.need == providerkind.ReasoningSigned && signature.IsZero() {
				c.edits.Remove(b)
				removed++
				continue
			}
			thinks = true
		case "text":
			if b.Get("text").Text().IsBlank() { // which is refused as all that a message has
				continue
			}
		case "tool_use":
			c.cleanCallID(b.Get("id"))
			calls, foreignCalls = true, foreignCalls || !b.Get("id").Text().HasPrefix("toolu_")
		}
		kept++
	}
	if kept == 0 && removed > 0 {
		c.edits.Remove(message)
	}
	return calls && !thinks && (removed > 0 || c.noReasoning || (isFirst || foreignCalls) && c.need == providerkind.ReasoningSigned)
}
