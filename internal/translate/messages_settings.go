package translate

import (
	"cmp"
	"slices"
)

const minThinkingBudget = 1024

// thinkingBudgets is how many tokens of thinking each effort stands for.
var thinkingBudgets = map[text]int64{
	"minimal": minThinkingBudget, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 24576, "max": 32768,
}

// effortOfBudget takes zero for a model that is left to decide.
func effortOfBudget(tokens int64) text {
	switch {
	case tokens >= thinkingBudgets["high"]:
		return "high"
	case tokens == 0 || tokens > 2*thinkingBudgets["low"]:
		return "medium"
	default:
		return "low"
	}
}

// fitFormat falls back on a tool where Anthropic's structured output cannot give what the caller asks for.
func (d *messagesDraft) fitFormat() {
	f := d.format
	if !f.isJSON || f.schema.IsSet() && !d.traits.NoOutputSchema && suitsClaude(f.schema) {
		d.describeFormat()
		return
	}
	if f.schema.IsSet() && !describesObject(f.schema) { // and so cannot be a tool's
		d.askForSchema()
		return
	}
	name := text("json_answer")
	for d.toolByName[name] != nil {
		name += "_"
	}
	d.answerTool = &tool{kind: toolAnswer, name: name, schema: f.schema, description: titled(f.description, "Gives your final answer, as the arguments.")}
	d.tools = append(slices.Clip(d.tools), d.answerTool)
	switch {
	case len(d.tools) == 1 || d.choice.mode == chooseNone:
		d.choice = toolChoice{chooseNamed, name}
	case d.choice.forces(): // one of the caller's tools must come first
		d.tools, d.answerTool = d.Request.tools, nil
	default:
		d.choice.mode = chooseAny
	}
}

// fitChoice asks in words for a call that the model cannot be forced to make.
func (d *messagesDraft) fitChoice() {
	if !d.choice.forces() || !d.traits.NoForcedTool || len(d.tools) == 0 {
		return
	}
	d.instruct("You must answer by calling " + cmp.Or(d.choice.name, "one of your tools") + ".")
	d.choice = toolChoice{mode: chooseAuto}
	d.leaveOut("tool_choice")
}

func (d *messagesDraft) writeThinking() {
	if !d.thinking.isWanted() {
		return // and not "disabled", which the models that always think refuse
	}
	budget := max(minThinkingBudget, min(thinkingBudgets[d.thinking.effort], d.maxOutput/2))
	d.thinks = !d.traits.NoReasoning && !d.choice.forces() && !endsWithPrefill(d.turns) && !d.lostItsThinking() && (d.traits.Adaptive || budget < d.maxOutput)
	switch {
	case !d.thinks:
		d.leaveOut("thinking")
	case d.traits.Adaptive:
		d.w.Typed("thinking", "adaptive").Text("display", "summarized").End()
	default:
		d.w.Typed("thinking", "enabled").Int("budget_tokens", budget).End()
	}
}

// lostItsThinking reports whether the model is amid tool calls whose thinking has not come back, which it refuses.
// A model that decides when to think may have had none in those turns, so any earlier thinking will do for it.
func (d *messagesDraft) lostItsThinking() bool {
	var first, last *turn // of the turns with calls that the conversation ends with
	for i, t := range d.turns {
		if len(t.calls) > 0 {
			first, last = cmp.Or(first, &d.turns[i]), &d.turns[i]
		} else if t.role == roleAssistant {
			first, last = nil, nil
		}
	}
	switch {
	case first == nil:
		return false
	case d.traits.Adaptive:
		return !slices.ContainsFunc(d.turns, turn.startsWithReasoning)
	default:
		return !first.startsWithReasoning() || !last.startsWithReasoning()
	}
}

func (t turn) startsWithReasoning() bool { return len(t.parts) > 0 && t.parts[0].kind == partReasoning }

func (d *messagesDraft) writeSampling() {
	free := !d.traits.FixedSampling && !d.thinks
	if free && d.temperature.Float() > 1 {
		d.w.Int("temperature", 1) // OpenAI's scale goes to 2
	} else {
		d.writeSetting("temperature", d.temperature, free)
	}
	d.writeSetting("top_p", d.topP, free && !d.temperature.IsSet()) // Claude refuses both at once
	d.writeSetting("top_k", d.topK, free)
}

func (d *messagesDraft) writeOutputConfig() {
	var effort text
	if d.traits.Adaptive {
		effort = d.effort()
	}
	enforces := d.format.schema.IsSet() && !d.traits.NoOutputSchema && suitsClaude(d.format.schema)
	if effort == "" && !enforces {
		return
	}
	d.w.Object("output_config").TextIfAny("effort", effort)
	if enforces {
		writeForClaude(d.w.Typed("format", "json_schema"), "schema", d.format.schema)
		d.w.End()
	}
	d.w.End()
}

func (d *messagesDraft) writeStop() {
	if len(d.stop) > 0 {
		writeTexts(&d.w, "stop_sequences", d.stop)
	}
}

func (d *messagesDraft) writeTools() {
	const maxStrictTools = 20
	if len(d.tools) == 0 {
		return
	}
	w, strictTools := d.w.Array("tools"), 0
	for _, t := range d.tools {
		description, schema := t.asFunction()
		w.Object(element).Text("name", t.name).TextIfAny("description", description).Raw("input_schema", schema)
		if t.strict.IsTrue() && strictTools < maxStrictTools && !d.traits.NoOutputSchema && claudeEnforcesAll(t.schema) {
			w.Bool("strict", true)
			strictTools++
		} else if t.strict.IsTrue() {
			d.leaveOut("strict")
		}
		d.writeCacheMark(t.cacheMark)
		w.End()
	}
	w.End()
	if d.choice.mode == chooseUnsaid && !d.oneCall {
		return
	}
	kind := [...]text{chooseUnsaid: "auto", chooseAuto: "auto", chooseNone: "none", chooseAny: "any", chooseNamed: "tool"}[d.choice.mode]
	w.Typed("tool_choice", kind).TextIfAny("name", d.choice.name)
	if (d.oneCall || d.answerTool != nil && d.choice.mode == chooseNamed) && d.choice.mode != chooseNone {
		w.Bool("disable_parallel_tool_use", true)
	}
	w.End()
}
