package translate

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/translate/rawjson"
)

func readMessagesRequest(r *requestReader, body value) {
	r.readSystem(body.Get("system"))
	for _, v := range body.Get("tools").Elements {
		r.readMessagesTool(v)
	}
	for name, v := range body.Members {
		switch name {
		case "system", "tools", "messages", "thinking":
		case "max_tokens":
			r.maxOutput = max(1, v.Int()) // 0 only warms the cache, and elsewhere would mean no cap
		case "tool_choice":
			r.readOpenAIChoice(v) // which knows these forms too
			r.oneCall = v.Get("disable_parallel_tool_use").IsTrue()
		case "stop_sequences":
			r.readStop(v)
		case "output_config":
			r.readFormat(v.Get("format"))
			r.readEffort(v.Get("effort"))
		case "output_format":
			r.readFormat(v)
		case "metadata":
			r.user = v.Get("user_id").Text()
		case "service_tier": // its values say whether to use capacity that was bought from Anthropic
		case "thread", "container":
			if !v.IsZero() {
				r.fail(v, reasonStored)
			}
		default:
			r.readSetting(name, v)
		}
	}
	r.readThinking(body.Get("thinking"))
	r.readMessages(body.Get("messages"))
}

// billingHeader starts a line that Claude Code puts first for Anthropic. It changes with each request, so no prompt would be cached.
const billingHeader = "x-anthropic-billing-header"

func (r *requestReader) readSystem(system value) {
	parts := r.readBlocks(system)
	for i, p := range parts {
		if p.text.HasPrefix(billingHeader) {
			_, rest, _ := rawjson.Text(p.text.Decode()).Cut("\n")
			parts[i].text = rawjson.Escape(string(rest))
		}
	}
	r.sayAs(roleSystem, parts)
}

func (r *requestReader) readMessagesTool(v value) {
	name := v.Get("name").Text()
	if kind := v.Type(); kind == "" || kind == "custom" {
		r.addTool(v, &tool{
			callersName: name, description: v.Get("description").Text(),
			schema: v.Get("input_schema"), strict: v.Get("strict"), cacheMark: r.readCacheMark(v),
		})
	} else if builtin := builtinTool(kind, name); builtin != nil {
		r.addTool(v, builtin)
	} else {
		r.leaveOutTool(v)
	}
}

func (r *requestReader) readThinking(v value) {
	switch v.Type() {
	case "":
	case "disabled":
		r.thinking = thinking{effort: effortNone}
	default:
		r.thinking.effort = cmp.Or(r.thinking.effort, effortOfBudget(v.Get("budget_tokens").Int()))
		r.thinking.visible = v.Get("display").Text() != "omitted"
	}
}

func (r *requestReader) readMessages(messages value) {
	lastOfUser := -1
	for i, message := range messages.Elements {
		if message.Get("role").Text() == "user" {
			lastOfUser = i
		}
	}
	for i, message := range messages.Elements {
		if i < lastOfUser && message.Get("clear_at").Text() == "next_user_message" {
			continue
		}
		if r.thinking.effort != effortNone {
			r.readEffort(message.Get("output_config").Get("effort"))
		}
		switch who, content := r.readRole(message), message.Get("content"); {
		case content.IsZero() || !content.IsArray():
			r.sayAs(who, r.readBlocks(content))
		case who == roleAssistant:
			r.readAssistantBlocks(content)
		default:
			r.readUserBlocks(who, content)
		}
	}
}

func (r *requestReader) readUserBlocks(who role, content value) {
	for _, block := range content.Elements {
		switch kind := block.Type(); kind {
		case "tool_result":
			r.addResult(block.Get("tool_use_id").Text(), result{
				parts: r.readBlocks(block.Get("content")), failed: block.Get("is_error").IsTrue(), cacheMark: r.readCacheMark(block),
			})
		case "tool_addition", "tool_removal": // all the request's tools are offered throughout
			if definition := block.Get("tool").Get("definition"); definition.IsSet() {
				r.readMessagesTool(definition)
			} else if kind == "tool_removal" {
				r.leaveOut("messages." + kind)
			}
		default:
			r.sayAs(who, r.readBlock(nil, block))
		}
	}
}

func (r *requestReader) readAssistantBlocks(content value) {
	var run []string // of text blocks, which are one text: citations cut a sentence into several
	endRun := func() {
		if len(run) > 0 {
			r.say(roleAssistant, part{text: text(strings.Join(run, ""))})
			run = run[:0]
		}
	}
	for _, block := range content.Elements {
		kind := block.Type()
		if kind == "text" {
			run = append(run, string(block.Get("text").Text()))
			r.readCacheMark(block) // no other API marks blocks, but it counts as asking for a cache
			continue
		}
		endRun()
		switch kind {
		case "thinking", "redacted_thinking":
			r.addReasoning(block.Get("thinking").Text(), block.Get("signature").Or(block.Get("data")).Text())
		case "tool_use":
			r.addCall(&call{id: block.Get("id").Text(), name: r.nameIn(block), arguments: arguments{object: block.Get("input")}, cacheMark: r.readCacheMark(block)})
		case "compaction":
			if summary := block.Get("content").Text(); summary != "" { // it stands for all that came before
				r.turns, r.unanswered = nil, nil
				r.say(roleUser, part{text: summary})
			}
		default: // the work of a provider's own tools, whose outcome is in the text that follows
			r.leaveOut("messages." + kind)
		}
	}
	endRun()
}

// readBlocks takes a string, or blocks that hold what a user or a tool gives.
func (r *requestReader) readBlocks(content value) (parts []part) {
	if content.IsSet() && !content.IsArray() {
		return r.readOpenAIContent(content)
	}
	for _, block := range content.Elements {
		parts = r.readBlock(parts, block)
	}
	return parts
}

func (r *requestReader) readBlock(parts []part, block value) []part {
	switch kind := block.Type(); kind {
	case "text":
		return append(parts, r.textPart(block.Get("text").Text(), block))
	case "image":
		return append(parts, r.imagePart(r.readSource(block), block))
	case "document":
		return r.readDocument(parts, block)
	case "search_result":
		heading := titled(block.Get("title").Text(), block.Get("source").Text())
		return append(append(parts, part{text: heading}), r.readBlocks(block.Get("content"))...)
	case "tool_reference":
		return append(parts, part{text: "This tool can now be called: " + r.providersName("", block.Get("tool_name").Text())})
	default:
		r.bar(block, fmt.Sprintf("that API has no content of the type %s", label(kind)))
		return parts
	}
}

func (r *requestReader) readDocument(parts []part, block value) []part {
	if block.Get("citations").Get("enabled").IsTrue() {
		r.leaveOut("citations")
	}
	if context := block.Get("context").Text(); context != "" {
		parts = append(parts, part{text: context})
	}
	switch title, source := block.Get("title").Text(), block.Get("source"); source.Type() {
	case "text":
		return append(parts, r.textPart(titled(title, source.Get("data").Text()), block))
	case "content":
		return append(append(parts, part{text: title}), r.readBlocks(source.Get("content"))...)
	default:
		m := r.readSource(block)
		m.filename = title
		return append(parts, r.documentPart(m, block))
	}
}

func (r *requestReader) readSource(block value) *media {
	source := block.Get("source")
	if source.Type() == "file" {
		r.bar(source.Get("file_id").Or(source), reasonStored)
	}
	mediaType := rawjson.Escape(source.Get("media_type").Text().Decode()) // some encoders escape its slash
	return &media{field: source.Get("url").Or(source).Or(block), mediaType: mediaType, data: source.Get("data").Text(), url: source.Get("url").Text()}
}
