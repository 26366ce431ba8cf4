package dialect

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/work"
)

// Besides its prompt and its cap, a request can change its bill in two ways. Some fields have a price,
// which Read puts into the request's size. The others are its Extras, which Sluice can only refuse.

var (
	fieldServiceTier       = field{name: "service_tier"}
	fieldSpeed             = field{name: "speed"}
	fieldInferenceGeo      = field{name: "inference_geo"}
	fieldContextManagement = field{name: "context_management"}

	// choiceFields each ask some provider for so many answers, on any of its routes. Of best_of, all are billed.
	choiceFields = []field{fieldN, fieldBestOf, {name: "n_cmpl"}, {name: "candidate_count"}, {name: "num_return_sequences"}}

	// billedFields are looked for in the requests of every endpoint.
	billedFields = slices.Concat(choiceFields, []field{
		fieldServiceTier, fieldSpeed, fieldInferenceGeo, fieldContextManagement,
		{name: "models"}, {name: "fallbacks"}, {name: "context_window_fallbacks"}, {name: "content_policy_fallbacks"},
		{name: "preset"}, {name: "plugins"}, {name: "reasoning"}, {name: "extra_body"},
		{name: "modalities"}, {name: "web_search_options"},
	})
)

func readTerms(o *outline) work.Terms {
	terms := work.Terms{MarksCache: o.marksCache}
	for _, f := range o.found {
		switch f.name {
		case fieldServiceTier.name:
			terms.Tier = serviceName(gjson.ParseBytes(f.raw))
		case fieldSpeed.name:
			terms.Speed = serviceName(gjson.ParseBytes(f.raw))
		case fieldInferenceGeo.name:
			terms.Region = serviceName(gjson.ParseBytes(f.raw))
		case fieldContextManagement.name:
			terms.Compacts = compacts(gjson.ParseBytes(f.raw))
		}
	}
	return terms
}

// compacts looks for a type such as "compact_20260112" at any depth: OpenAI lists the edits, and Anthropic nests them.
func compacts(edits gjson.Result) bool {
	for key, value := range edits.ForEach {
		if key.Str == "type" && strings.HasPrefix(value.Str, "compact") || value.Type == gjson.JSON && compacts(value) {
			return true
		}
	}
	return false
}

func countChoices(o *outline) int64 {
	choices := int64(1)
	for _, f := range o.found {
		if slices.ContainsFunc(choiceFields, func(known field) bool { return known.name == f.name }) {
			choices = max(choices, tokenCount(gjson.ParseBytes(f.raw)))
		}
	}
	return choices
}

// An Extra is a part of a request that has the provider do work that a hold does not cover.
type Extra struct {
	Field string // the top-level one
	Path  string // to show the caller
	// OtherModel says that a model other than the request's may do the work. Model is its name, if the request gives it.
	OtherModel bool
	Model      string
}

// freePlugins are OpenRouter's plugins that cost nothing and call no model.
var freePlugins = []string{"response-healing", "context-compression"}

// Extras lists a request's extras. It reads the tools a second time, so it is for callers under a budget or a list of models.
func (r *Request) Extras() (extras []Extra) {
	for _, f := range r.outline.found {
		add := func(path string, otherModel bool, model string) {
			extras = append(extras, Extra{Field: f.name, Path: f.name + path, OtherModel: otherModel, Model: model})
		}
		switch f.name {
		case "models", "fallbacks", "context_window_fallbacks", "content_policy_fallbacks", "preset":
			r.findModels(f, add)
		case fieldTools.name:
			findToolModels(gjson.ParseBytes(f.raw), add)
		case "plugins":
			for _, plugin := range gjson.ParseBytes(f.raw).Array() {
				if id := plugin.Get("id").Str; !slices.Contains(freePlugins, id) && plugin.Get("enabled").Type != gjson.False {
					add("", id != "web" && id != "file-parser", "")
				}
			}
		case "reasoning": // a call in "pro" mode is several, each with its own input
			for _, mode := range members(gjson.ParseBytes(f.raw), "mode") {
				if mode.Str != "" && mode.Str != "standard" {
					add(".mode", false, "")
				}
			}
		case "modalities": // sound and pictures cost many times what text does
			if slices.ContainsFunc(gjson.ParseBytes(f.raw).Array(), func(m gjson.Result) bool { return !strings.EqualFold(m.Str, "text") }) {
				add("", false, "")
			}
		case "web_search_options": // each search has a fee
			if gjson.ParseBytes(f.raw).IsObject() {
				add("", false, "")
			}
		case "extra_body": // gateways merge it into the request
			for key := range gjson.ParseBytes(f.raw).ForEach {
				if name := strings.ToLower(key.Str); isBilled(name) {
					add("."+name, true, "")
				}
			}
		}
	}
	return extras
}

func isBilled(name string) bool {
	return slices.ContainsFunc(
		slices.Concat(billedFields, chatShape.allCaps(), []field{fieldModel, fieldTools, fieldMaxOutputTokens, fieldStream, fieldStreamOptions}),
		func(f field) bool { return f.name == name && name != "reasoning" })
}

// findModels takes a name, or a list of names or of objects that have one.
func (r *Request) findModels(f foundField, add func(path string, otherModel bool, model string)) {
	for _, entry := range gjson.ParseBytes(f.raw).Array() {
		switch names := members(entry, "model"); {
		case f.name == "models" && entry.Str == r.Model, entry.Raw == `""`:
		case len(names) == 1:
			add("", true, names[0].Str)
		case f.name == "preset":
			add("", true, "")
		default:
			add("", true, entry.Str)
		}
	}
}

// findToolModels finds the tools that a provider runs with a model. A function's parameters are its own affair.
func findToolModels(tools gjson.Result, add func(path string, otherModel bool, model string)) {
	for _, tool := range tools.ForEach {
		var kind string
		var named []gjson.Result
		var parameters gjson.Result
		for key, value := range tool.ForEach {
			switch {
			case strings.EqualFold(key.Str, "type"):
				kind = value.Str
			case strings.EqualFold(key.Str, "model") && value.Type != gjson.Null:
				named = append(named, value)
			case strings.EqualFold(key.Str, "parameters"):
				parameters = value
			}
		}
		if strings.HasPrefix(kind, "openrouter:") {
			named = append(named, members(parameters, "model")...)
		}
		for _, model := range named {
			add("[].model", true, model.Str)
		}
		if len(named) == 0 && slices.Contains(toolsWithOwnModel, strings.TrimPrefix(kind, "openrouter:")) {
			add("[].type", true, "")
		}
	}
}

var toolsWithOwnModel = []string{"image_generation", "advisor", "subagent", "fusion"}

// members returns every member of an object that a lenient parser would take for the named one.
func members(object gjson.Result, name string) (found []gjson.Result) {
	for key, value := range object.ForEach {
		if strings.EqualFold(key.Str, name) {
			found = append(found, value)
		}
	}
	return found
}
