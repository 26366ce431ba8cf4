package translate

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/internal/api"
)

// MinResponsesOutput is the lowest cap that OpenAI takes in Responses. A lower one is raised to it.
const MinResponsesOutput = 16

func writeResponsesRequest(d *draft) {
	w := d.begin().Bool("store", false) // the caller has no way to name what would be stored
	if d.maxOutput > 0 {
		w.Int("max_output_tokens", max(d.maxOutput, MinResponsesOutput))
	}
	d.writeOpenAISettings()
	if !d.traits.NoReasoning {
		w.Raw("include", `["reasoning.encrypted_content"]`)
	}
	if effort := d.effort(); effort != "" {
		w.Object("reasoning").Text("effort", effort)
		if d.thinking.visible {
			w.Text("summary", "auto")
		}
		w.End()
	}
	d.writeResponsesText()
	d.writeResponsesTools()
	d.writeInput()
	w.End()
}

func (d *draft) writeResponsesText() {
	if !d.format.isJSON && d.verbosity == "" {
		return
	}
	d.w.Object("text").TextIfAny("verbosity", d.verbosity)
	switch {
	case d.format.schema.IsSet():
		d.w.Typed("format", "json_schema")
		d.writeOpenAISchema()
		d.w.End()
	case d.format.isJSON:
		d.w.Typed("format", "json_object").End()
	}
	d.w.End()
}

func (d *draft) writeResponsesTools() {
	if len(d.tools) == 0 {
		return
	}
	w := d.w.Array("tools")
	for _, t := range d.tools {
		w.Typed(element, t.responsesType()).Text("name", t.name).TextIfAny("description", t.description)
		switch {
		case t.kind != toolCustom: // "strict" must be said, since here it is the default
			w.Raw("parameters", parametersOf(t.schema)).Bool("strict", d.strictFor(t.schema, t.strict.IsTrue()))
		case t.grammar.Get("definition").IsSet():
			w.Typed("format", "grammar").Copy("syntax", t.grammar.Get("syntax")).Copy("definition", t.grammar.Get("definition")).End()
		}
		w.End()
	}
	w.End()
	if d.choice.mode == chooseNamed {
		w.Typed("tool_choice", d.toolByName[d.choice.name].responsesType()).Text("name", d.choice.name).End()
	} else {
		w.TextIfAny("tool_choice", d.choice.openAIMode())
	}
}

func (t *tool) responsesType() text {
	if t.kind == toolCustom {
		return "custom"
	}
	return "function"
}

func (d *draft) writeInput() {
	turns := d.turnsFor(d.kind.Needs.SystemAnywhere)
	if d.from == api.Messages && endsWithPrefill(turns) {
		turns = append(turns, userSays(goOn))
	}
	// OpenAI wants the word "JSON" among the input of a request for any JSON object, and does not look in the instructions.
	system := joinedText(d.system)
	if len(system) > 0 && (len(turns) == 0 || d.format.isJSON && !d.format.schema.IsSet()) {
		turns = slices.Insert(turns, 0, turn{role: roleSystem, parts: d.system})
	} else if len(system) > 0 {
		d.w.Text("instructions", system...)
	}

	d.w.Array("input")
	for _, t := range turns {
		switch t.role {
		case roleSystem:
			d.w.Typed(element, "message").Text("role", "system").Text("content", joinedText(t.parts)...).End()
		case roleUser:
			d.w.Typed(element, "message").Text("role", "user")
			d.writeInputContent("content", t.parts)
			d.w.End()
		case roleAssistant:
			d.writeAssistantItems(t)
			d.writeCallItems(t.calls)
		}
	}
	d.w.End()
}

func (d *draft) writeInputContent(name text, parts []part) {
	if !slices.ContainsFunc(parts, part.isAttachment) {
		d.w.Text(name, joinedText(parts)...)
		return
	}
	w := d.w.Array(name)
	for _, p := range parts {
		switch {
		case p.kind == partText && p.text != "":
			w.Typed(element, "input_text").Text("text", p.text).End()
		case p.kind == partImage:
			w.Typed(element, "input_image").Text("image_url", p.media.asURL()...).Text("detail", cmp.Or(p.media.detail, "auto")).End()
		case p.kind == partDocument && p.media.url != "":
			w.Typed(element, "input_file").Text("file_url", p.media.url).End()
		case p.kind == partDocument:
			w.Typed(element, "input_file").Text("filename", p.media.name()).Text("file_data", p.media.asURL()...).End()
		}
	}
	w.End()
}

// writeAssistantItems gives its items no ids, which the provider would try to look up.
func (d *draft) writeAssistantItems(t turn) {
	w := &d.w
	for _, p := range t.parts {
		switch {
		case p.kind == partText && p.text != "":
			w.Typed(element, "message").Text("role", "assistant").Array("content")
			w.Typed(element, "output_text").Text("text", p.text).End().End().End()
		case p.kind == partReasoning && p.seal.form == formEncrypted:
			w.Typed(element, "reasoning").Array("summary")
			if p.text != "" && d.from == api.Messages { // a chat message has one text for all its items
				w.Typed(element, "summary_text").Text("text", p.text).End()
			}
			w.End().Text("encrypted_content", p.seal.payload).End()
		case p.kind == partReasoning && p.seal.form == formReasoningText:
			w.Typed(element, "reasoning").Raw("summary", "[]").Array("content")
			w.Typed(element, "reasoning_text").Text("text", p.text).End().End().End()
		}
	}
}

func (d *draft) writeCallItems(calls []*call) {
	ids := make([]text, len(calls))
	for i, c := range calls {
		ids[i] = d.ids.next(c.id)
		d.w.Typed(element, c.itemType()).Text("call_id", ids[i]).Text("name", c.name)
		if input := c.arguments.freeText; input != nil {
			d.w.Text("input", *input).End()
		} else {
			d.w.Text("arguments", c.arguments.asText()).End()
		}
	}
	for i, c := range calls {
		d.w.Typed(element, c.itemType()+"_output").Text("call_id", ids[i])
		d.writeInputContent("output", c.result.marked())
		d.w.End()
	}
}

func (c *call) itemType() text {
	if c.arguments.freeText != nil {
		return "custom_tool_call"
	}
	return "function_call"
}
