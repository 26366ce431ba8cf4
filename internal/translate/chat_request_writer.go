package translate

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/providerkind"
	"github.com/sluice/sluice/internal/translate/rawjson"
)

const (
	attachmentFollows = "(the result is attached to the next message)"
	// noReasoning is for DeepSeek, which refuses a turn with tool calls whose reasoning is missing or empty.
	noReasoning = "(none)"
	// noThoughtSignature is Google's word for a call that another model made.
	noThoughtSignature = "skip_thought_signature_validator"
)

func writeChatRequest(d *draft) {
	w := d.begin()
	if d.maxOutput > 0 {
		w.Int(d.chatCapField(), d.maxOutput)
	}
	d.writeOpenAISettings()
	if d.takesHints() {
		w.TextIfAny("verbosity", d.verbosity)
	}
	d.writeChatEffort()
	if len(d.stop) > 0 && d.traits.NoStop {
		d.refuse(d.stopField, "the model takes no stop sequences")
	}
	if len(d.stop) > 0 {
		writeTexts(w, "stop", d.stop)
	}
	if d.kind.Needs.CacheMark && (d.marksCache() || d.traits.CachesIfAsked && d.expectsCache()) {
		w.Raw("cache_control", cmp.Or(d.cacheAtEnd, defaultCacheMark))
	}
	d.writeChatFormat()
	d.writeChatTools()
	d.writeChatMessages()
	w.End()
}

// chatCapField goes by the model where the kind does not say, as for a proxy in front of OpenAI.
func (d *draft) chatCapField() text {
	if d.traits.NoMaxTokens {
		return text(cmp.Or(d.kind.CapField, providerkind.MaxCompletionTokens))
	}
	return text(cmp.Or(d.kind.CapField, providerkind.MaxTokens))
}

func (d *draft) writeChatEffort() {
	switch effort := d.effort(); {
	case d.kind.Needs.ThinksUnlessTold && (d.thinking.effort == effortNone || d.choice.forces()):
		d.w.Typed("thinking", "disabled").End()
	case effort == effortNone || len(d.tools) == 0 || !d.traits.NoEffortWithChatTool:
		d.w.TextIfAny("reasoning_effort", effort)
		return
	}
	if d.thinking.isWanted() {
		d.leaveOut("effort")
	}
}

func writeTexts(w *rawjson.Writer, name text, texts []text) {
	w.Array(name)
	for _, t := range texts {
		w.Text(element, t)
	}
	w.End()
}

func (d *draft) writeChatFormat() {
	switch {
	case d.format.schema.IsSet() && d.kind.Needs.NoOutputSchema:
		d.askForSchema()
		d.w.Typed("response_format", "json_object").End()
	case d.format.schema.IsSet():
		d.w.Typed("response_format", "json_schema").Object("json_schema")
		d.writeOpenAISchema()
		d.w.End().End()
	case d.format.isJSON:
		d.w.Typed("response_format", "json_object").End()
	}
}

func (d *draft) writeChatTools() {
	if len(d.tools) == 0 {
		return
	}
	d.w.Array("tools")
	for _, t := range d.tools {
		writeChatTool(&d.w, t, d.strictFor(t.schema, t.strict.IsTrue()))
	}
	d.w.End()
	writeChatChoice(&d.w, d.choice)
}

// writeChatTool writes a custom tool as a function too, since few providers of chat have any other kind.
func writeChatTool(w *rawjson.Writer, t *tool, strict bool) {
	description, schema := t.asFunction()
	w.Typed(element, "function").Object("function").Text("name", t.name).TextIfAny("description", description).Raw("parameters", schema)
	if strict {
		w.Bool("strict", true)
	}
	w.End().End()
}

func writeChatChoice(w *rawjson.Writer, choice toolChoice) {
	if choice.mode == chooseNamed {
		w.Typed("tool_choice", "function").Object("function").Text("name", choice.name).End().End()
	} else {
		w.TextIfAny("tool_choice", choice.openAIMode())
	}
}

func (d *draft) writeChatMessages() {
	turns := d.turnsFor(d.kind.Needs.SystemAnywhere)
	marksPrefill := false
	if endsWithPrefill(turns) {
		switch form := d.kind.Prefill; {
		case form == providerkind.PrefillContinue:
			d.w.Bool("continue_final_message", true).Bool("add_generation_prompt", false)
		case form == providerkind.PrefillPrefix && d.kind.PrefillPath == "":
			marksPrefill = true
		case form != providerkind.PrefillBare && d.from == api.Messages: // where it always means "go on from here"
			turns = append(turns, userSays(goOn))
		}
	}

	d.w.Array("messages")
	if system := joinedText(d.system); len(system) > 0 { // in one message, which is all that many chat templates take
		d.w.Object(element).Text("role", "system").Text("content", system...).End()
	}
	for i := 0; i < len(turns); i++ {
		switch t := turns[i]; t.role {
		case roleSystem:
			d.w.Object(element).Text("role", "system").Text("content", joinedText(t.parts)...).End()
		case roleUser:
			d.writeChatUser(t.parts)
		case roleAssistant:
			ids := d.writeChatAssistant(t, marksPrefill && i == len(turns)-1)
			if len(t.calls) == 0 {
				continue
			}
			said := d.writeChatResults(t.calls, ids)
			if i+1 < len(turns) && turns[i+1].role == roleUser {
				i++
				said = append(said, turns[i].parts...)
			}
			d.writeChatUserAfterResults(said)
		}
	}
	d.w.End()
}

func (d *draft) writeChatUserAfterResults(parts []part) {
	if len(parts) == 0 {
		return
	}
	if d.kind.Needs.NoUserAfterTool {
		d.w.Object(element).Text("role", "assistant").Text("content", "Noted.").End()
	}
	d.writeChatUser(parts)
}

func (d *draft) writeChatUser(parts []part) {
	w := d.w.Object(element).Text("role", "user")
	if !slices.ContainsFunc(parts, part.isAttachment) {
		w.Text("content", joinedText(parts)...).End()
		return
	}
	w.Array("content")
	for _, p := range parts {
		switch {
		case p.kind == partText && p.text != "":
			w.Typed(element, "text").Text("text", p.text).End()
		case p.kind == partImage:
			w.Typed(element, "image_url").Object("image_url").Text("url", p.media.asURL()...)
			if p.media.detail != "original" { // which only Responses has
				w.TextIfAny("detail", p.media.detail)
			}
			w.End().End()
		case p.kind == partDocument && d.kind.Needs.NoFiles:
			d.refuse(p.media.field, "this provider takes no document or other file")
		case p.kind == partDocument && p.media.url != "": // only for Cursor, whose provider may know it
			w.Typed(element, "file").Object("file").Text("file_url", p.media.url).End().End()
		case p.kind == partDocument:
			w.Typed(element, "file").Object("file").Text("filename", p.media.name()).Text("file_data", p.media.asURL()...).End().End()
		case p.kind == partOfChat:
			w.Raw(element, p.raw)
		}
	}
	w.End().End()
}

// writeChatAssistant returns the ids that it gave the turn's calls.
func (d *draft) writeChatAssistant(t turn, isPrefix bool) []text {
	w := d.w.Object(element).Text("role", "assistant")
	if said := joinedText(t.parts); len(said) > 0 {
		w.Text("content", said...)
	} else {
		w.Null("content")
	}
	if isPrefix {
		w.Bool("prefix", true)
	}
	signature := d.writeChatReasoning(t)
	if len(t.calls) == 0 {
		w.End()
		return nil
	}
	ids := make([]text, len(t.calls))
	w.Array("tool_calls")
	for i, c := range t.calls {
		ids[i] = d.ids.next(c.id)
		w.Object(element).Text("id", ids[i]).Text("type", "function")
		w.Object("function").Text("name", c.name).Text("arguments", c.arguments.asText()).End()
		if i == 0 && signature != "" {
			w.Raw("extra_content", thoughtSignature(signature))
		}
		w.End()
	}
	w.End().End()
	return ids
}

func thoughtSignature(signature text) string {
	return `{"google":{"thought_signature":"` + string(signature) + `"}}`
}

// writeChatReasoning gives a provider back its reasoning where it put it. It returns the signature for the turn's first call.
func (d *draft) writeChatReasoning(t turn) (signature text) {
	var member text
	var thoughts []text
	var details []string
	for _, p := range t.parts {
		if p.kind != partReasoning {
			continue
		}
		switch p.seal.form {
		case formReasoningContent, formReasoning:
			member, thoughts = p.seal.form, append(thoughts, p.text)
		case formThoughtSignature:
			signature = cmp.Or(signature, p.seal.payload)
		case formDetail:
			if detail := p.seal.payload.Decode(); isObject(detail) {
				details = append(details, detail)
			}
		}
	}
	switch need := d.kind.Needs.Reasoning; {
	case need == providerkind.ReasoningRefused:
		return ""
	case need == providerkind.ReasoningOnCall:
		return cmp.Or(signature, noThoughtSignature)
	case cmp.Or(thoughts...) != "":
		d.w.Text(member, thoughts...)
	case need == providerkind.ReasoningText && len(t.calls) > 0:
		d.w.Text(formReasoningContent, noReasoning)
	}
	if len(details) > 0 {
		d.w.Array("reasoning_details")
		for _, detail := range details {
			d.w.Raw(element, detail)
		}
		d.w.End()
	}
	return signature
}

// writeChatResults returns the results' images and files. A tool's message holds only text,
// and nothing may come between the results, so those go in the user's next message.
func (d *draft) writeChatResults(calls []*call, ids []text) (attachments []part) {
	for i, c := range calls {
		parts, before := c.result.marked(), len(attachments)
		for _, p := range parts {
			if p.isAttachment() {
				attachments = append(attachments, p)
			}
		}
		said := joinedText(parts)
		if len(said) == 0 && len(attachments) > before {
			said = []text{attachmentFollows}
		}
		d.w.Object(element).Text("role", "tool").Text("tool_call_id", ids[i]).Text("content", said...).End()
	}
	return attachments
}
