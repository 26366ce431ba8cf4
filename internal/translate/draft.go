package translate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/providerkind"
	"github.com/sluice/sluice/internal/translate/rawjson"
)

// A draft is a request that is being written for one target.
type draft struct {
	*Request
	target Target
	kind   *providerkind.Kind
	traits providerkind.Traits
	issuer text

	system     []part // the request's, with what the gateway adds
	w          rawjson.Writer
	ids        callIDs
	leftOut    []string
	refusal    *Unsupported
	answerTool *tool // nil unless the answer is to come as its arguments
}

func newDraft(r *Request, t Target) *draft {
	d := &draft{Request: r, target: t, kind: t.kind(), traits: providerkind.TraitsOf(t.Model), issuer: issuerOf(t), leftOut: slices.Clone(r.leftOut)}
	d.system, d.ids.rule = slices.Clone(r.system), idRuleOf(t)
	if d.ids.rule == (idRule{}) {
		d.ids.rule.maxLength = maxChatID // the server may be a proxy for OpenAI
	}
	size := len(r.root.Raw())
	d.w.Bytes = make([]byte, 0, size+size/16+512)
	return d
}

func (d *draft) reply() *Reply {
	return &Reply{caller: d.expectation(), target: d.target, issuer: d.issuer, leftOut: d.leftOut}
}

func (d *draft) leaveOut(name text) { d.leftOut = noteLeftOut(d.leftOut, name) }

// refuse says that this kind of provider, or this model, cannot take a field that its API has.
func (d *draft) refuse(field value, reason string) {
	if d.refusal == nil {
		d.refusal = unsupported(field, reason)
	}
}

func (d *draft) instruct(words text) { d.system = append(d.system, part{text: words}) }

// askForSchema asks in words for an output schema that the target cannot enforce.
func (d *draft) askForSchema() {
	d.leaveOut("strict")
	d.describeFormat()
	d.instruct("Answer with JSON alone, in no code fence, that fits this schema: " + jsonPart(d.format.schema).text)
}

// describeFormat tells the model what the output schema is for, where the target has no field for that.
func (d *draft) describeFormat() {
	if d.format.description != "" {
		d.instruct("What your JSON answer is for: " + d.format.description)
	}
}

// begin opens the body with what all three APIs write alike.
func (d *draft) begin() *rawjson.Writer {
	d.w.Object(element).TextIfAny("model", rawjson.Escape(d.target.Model))
	if d.stream {
		d.w.Bool("stream", true)
	}
	return &d.w
}

// writeSetting writes a setting that the caller gave, if the target takes it.
func (d *draft) writeSetting(name text, v value, taken bool) {
	if taken {
		d.w.Raw(name, v.Raw())
	} else if v.IsSet() {
		d.leaveOut(name)
	}
}

// effort returns the reasoning effort that is nearest to the caller's among those that the model takes, or none.
func (d *draft) effort() text {
	asked, taken := d.thinking.effort, d.traits.Efforts
	if taken == nil && !d.traits.NoReasoning && !d.kind.Needs.NoEffort && asked != effortNone {
		taken = []string{"low", "medium", "high"}
	}
	if asked == "" || taken == nil {
		if d.thinking.isWanted() {
			d.leaveOut("effort")
		}
		return ""
	}
	for _, effort := range taken {
		if slices.Index(efforts, text(effort)) >= slices.Index(efforts, asked) {
			return text(effort)
		}
	}
	return text(taken[len(taken)-1])
}

// identifier returns an id of the caller's in a form that providers take. They refuse long ones and
// e-mail addresses, and cutting one short would lose the part that tells conversations apart.
func identifier(id text) text {
	const maxLength = 64
	if len(id) > maxLength || strings.Contains(string(id), "@") {
		return digest(id.Decode(), maxLength)
	}
	return id
}

// leaveOutHints notes the settings that only OpenAI's own servers take.
func (d *draft) leaveOutHints() {
	if d.verbosity != "" {
		d.leaveOut("verbosity")
	}
	if d.serviceTier != "" && d.serviceTier != "auto" && d.serviceTier != "default" {
		d.leaveOut("service_tier")
	}
}

// writeOpenAISettings writes the settings that Chat and Responses name alike.
func (d *draft) writeOpenAISettings() {
	free := !d.traits.FixedSampling
	d.writeSetting("temperature", d.temperature, free)
	d.writeSetting("top_p", d.topP, free)
	d.writeSetting("top_k", d.topK, free && d.kind.Needs.TopK)
	if d.oneCall && len(d.tools) > 0 {
		d.w.Bool("parallel_tool_calls", false)
	}
	if !d.takesHints() {
		d.leaveOutHints()
		return
	}
	cacheKey := d.cacheKey
	if d.from == api.Messages {
		cacheKey = d.user // in which Claude Code names its session
	}
	d.w.TextIfAny("safety_identifier", identifier(d.user)).TextIfAny("prompt_cache_key", identifier(cacheKey))
	d.w.TextIfAny("service_tier", d.serviceTier)
}

// takesHints reports whether the target takes OpenAI's optional fields. Servers that are strict about chat refuse them.
func (d *draft) takesHints() bool { return d.kind.Needs.OpenAIHints || d.target.API == api.Responses }

// strictFor reports whether OpenAI is to enforce a schema. Anthropic enforces some that OpenAI would refuse to.
func (d *draft) strictFor(schema value, asked bool) bool {
	if asked && d.from == api.Messages && !suitsStrictMode(schema) {
		d.leaveOut("strict")
		return false
	}
	return asked
}

// writeOpenAISchema writes the members that describe an output schema.
func (d *draft) writeOpenAISchema() {
	f := d.format
	d.w.Text("name", cmp.Or(f.name, "answer")).TextIfAny("description", f.description)
	d.w.Raw("schema", f.schema.Raw()).Bool("strict", d.strictFor(f.schema, f.strict))
}
