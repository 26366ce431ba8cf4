package translate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/api"
)

type toolKind int

const (
	toolFunction toolKind = iota
	// toolCustom takes free text. Where an API lacks those, it is offered as a function of one string.
	toolCustom
	// toolSearch is a function with which a Responses client finds more tools. Its calls have a type of their own.
	toolSearch
	// toolAnswer is the gateway's own: its arguments are the answer, for a model that has no structured output.
	toolAnswer
)

type tool struct {
	kind toolKind
	name text // as providers know it

	namespace, callersName text

	description text
	schema      value
	strict      value
	grammar     value // of a custom tool: an object with "syntax" and "definition"
	cacheMark   string
}

// customParameters is the schema of the function that stands for a custom tool.
const customParameters = `{"type":"object","properties":{"input":{"type":"string","description":"The whole input of the tool, as plain text."}},"required":["input"],"additionalProperties":false}`

// asFunction returns the description and the schema of a tool, for an API that has only functions.
func (t *tool) asFunction() (description text, schema string) {
	if t.kind != toolCustom {
		return t.description, parametersOf(t.schema)
	}
	if definition := t.grammar.Get("definition").Text(); definition != "" {
		return titled(t.description, `The input must follow this grammar:\n`+definition), customParameters
	}
	return t.description, customParameters
}

// providersName returns a name for a tool that every provider takes. Those of MCP tools are often too long.
func (r *requestReader) providersName(namespace, name text) text {
	const maxLength, digits = 64, 8
	if namespace != "" {
		name = namespace + "__" + name
	}
	if r.keepsNames || name != "" && len(name) <= maxLength && consistsOf(name, isNameChar) {
		return name
	}
	whole := name.Decode()
	plain := strings.Map(func(c rune) rune {
		if isNameChar(c) {
			return c
		}
		return '_'
	}, whole)
	return text(plain[:min(len(plain), maxLength-digits-1)]) + "_" + digest(whole, digits)
}

func (r *requestReader) addTool(definition value, t *tool) {
	if t.callersName == "" {
		r.bar(definition, "it is a tool with no name")
		return
	}
	t.name = r.providersName(t.namespace, t.callersName)
	if known := r.toolByName[t.name]; known != nil {
		if known.namespace != t.namespace || known.callersName != t.callersName {
			r.bar(definition, fmt.Sprintf("two tools would both be named %s; rename one", label(t.name)))
		}
		return
	}
	if r.toolByName == nil {
		r.toolByName = map[text]*tool{}
	}
	r.tools, r.toolByName[t.name] = append(r.tools, t), t
}

// leaveOutTool takes a tool that only its own provider knows. Agents offer some with every request, wanted or not.
func (r *requestReader) leaveOutTool(definition value) {
	r.leaveOut("tools." + definition.Type())
	if definition.Type() != retiredShell {
		r.hosted = r.hosted.Or(definition)
	}
}

// retiredShell is a tool that old releases of Codex offer, and that OpenAI itself no longer takes.
const retiredShell = "local_shell"

func (r *requestReader) finishTools() {
	if r.allowed != nil {
		slices.Sort(r.allowed)
		r.tools = slices.DeleteFunc(r.tools, func(t *tool) bool {
			_, isAllowed := slices.BinarySearch(r.allowed, t.name)
			return !isAllowed
		})
	}
	switch {
	case r.hosted.IsSet() && len(r.tools) == 0 && r.choice.mode != chooseNone:
		r.bar(r.hosted, fmt.Sprintf("only a provider of the request's own API has the tool %s", label(r.hosted.Type())))
	case r.choice.mode == chooseNamed && r.toolByName[r.choice.name] == nil:
		r.bar(r.root.Get("tool_choice"), "it names a tool that the request does not define, or that only its own provider has")
	}
}

// readOpenAITool takes a tool of Chat, which nests its details under its type, or of Responses, which does not.
func (r *requestReader) readOpenAITool(v value, namespace text) {
	switch kind := cmp.Or(v.Type(), "function"); {
	case kind == "function" || kind == "custom":
		t := openAITool(v)
		t.namespace, t.cacheMark = namespace, r.readCacheMark(v)
		r.addTool(v, t)
	case kind == "namespace":
		first := len(r.tools)
		for _, member := range v.Get("tools").Elements {
			r.readOpenAITool(member, v.Get("name").Text())
		}
		if len(r.tools) > first { // the model reads what the namespace is for once, before its tools
			r.tools[first].description = titled(v.Get("description").Text(), r.tools[first].description)
		}
	case kind == "tool_search" && v.Get("execution").Text() == "client" && r.from == api.Responses:
		r.addTool(v, &tool{kind: toolSearch, callersName: kind, description: v.Get("description").Text(), schema: v.Get("parameters")})
	default:
		r.leaveOutTool(v)
	}
}

// openAITool reads a function or a custom tool. Cursor also sends Anthropic's form.
func openAITool(v value) *tool {
	details := v.Get(cmp.Or(v.Type(), "function")).Or(v)
	t := &tool{
		callersName: details.Get("name").Text(), description: details.Get("description").Text(),
		schema: details.Get("parameters").Or(details.Get("input_schema")), strict: details.Get("strict"),
	}
	if v.Type() == "custom" && !t.schema.IsSet() {
		format := details.Get("format")
		t.kind, t.grammar = toolCustom, format.Get("grammar").Or(format)
	}
	return t
}

var openAIChoices = map[text]choiceMode{"auto": chooseAuto, "none": chooseNone, "required": chooseAny, "any": chooseAny}

func (r *requestReader) readOpenAIChoice(v value) {
	kind := cmp.Or(v.Text(), v.Type())
	switch mode, isMode := openAIChoices[kind]; {
	case isMode:
		r.choice.mode = mode
	case kind == "function" || kind == "custom" || kind == "tool":
		r.choice = toolChoice{chooseNamed, r.nameIn(v)}
	case kind == "allowed_tools":
		v = v.Get(kind).Or(v)
		r.choice.mode, r.allowed = openAIChoices[v.Get("mode").Text()], []text{}
		for _, allowed := range v.Get("tools").Elements {
			r.allowed = append(r.allowed, r.nameIn(allowed))
		}
	case kind == retiredShell:
		r.leaveOut("tool_choice")
	case v.IsSet():
		r.bar(v, "it names a tool that only a provider of the request's own API has")
	}
}

// nameIn returns the providers' name for the tool that a choice or a call names, in either of OpenAI's forms.
func (r *requestReader) nameIn(v value) text {
	v = v.Get(cmp.Or(v.Type(), "function")).Or(v)
	return r.providersName(v.Get("namespace").Text(), v.Get("name").Text())
}

// openAIMode returns a choice that names no tool as OpenAI's APIs write it.
func (c toolChoice) openAIMode() text {
	return [...]text{chooseAuto: "auto", chooseNone: "none", chooseAny: "required", chooseNamed: ""}[c.mode]
}
