package dialect

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/providerkind"
)

// chunk is the members of a chat event that matter here.
type chunk struct {
	whole, id, choiceList, usage, serviceTier, err gjson.Result

	// A stream has a chunk for each token, nearly always with one choice, so that one is read only once.
	firstChoice choice
	choiceCount int

	extension gjson.Result // a provider's own member, which may hold usage or an error
	// hasExtra says that it holds some other object or list, such as "moderation". Plain values only label a chunk.
	hasExtra    bool
	hasProgress bool
}

// choice is the members of one of a chunk's choices that matter here.
type choice struct {
	delta, message, usage, err gjson.Result

	isObject     bool
	index        int64
	finishReason string
}

// readChunk also reports whether data is a JSON object. If not, the chunk is empty.
func readChunk(data []byte) (c chunk, ok bool) {
	r := newReader(data)
	if !r.at(jsonObject) {
		return chunk{}, false
	}
	for name := range r.members {
		switch {
		case name == "id":
			c.id = r.value()
		case name == "choices":
			c.readChoices(&r)
		case name == "usage":
			c.usage = r.value()
		case name == "service_tier":
			c.serviceTier = r.value()
		case name == "error":
			c.err = r.value()
		case !r.at(jsonObject + jsonArray):
		case slices.Contains(providerkind.Any.ChunkExtensions, name):
			c.extension = r.value()
		default:
			c.hasExtra = true
			c.hasProgress = c.hasProgress || slices.Contains(providerkind.Any.ProgressMembers, name)
		}
	}
	if !r.readWhole() {
		return chunk{}, false
	}
	c.whole = r.since(0)
	return c, true
}

func (c *chunk) readChoices(r *reader) {
	start := r.offset()
	for index := range r.elements {
		if index == 0 {
			c.firstChoice = readChoice(r)
		}
		c.choiceCount++
	}
	c.choiceList = r.since(start)
}

// choices ranges over the chunk's choices.
func (c *chunk) choices(yield func(choice) bool) {
	if c.choiceCount == 1 {
		yield(c.firstChoice)
		return
	}
	c.choiceList.ForEach(func(_, value gjson.Result) bool {
		r := newReader([]byte(value.Raw))
		return yield(readChoice(&r))
	})
}

func readChoice(r *reader) (c choice) {
	c.isObject = r.at(jsonObject)
	for name := range r.members {
		switch name {
		case "delta":
			c.delta = r.value()
		case "message":
			c.message = r.value()
		case "usage":
			c.usage = r.value()
		case "error":
			c.err = r.value()
		case "index":
			c.index = r.value().Int()
		case "finish_reason":
			c.finishReason = r.value().Str
		}
	}
	return c
}

// reportChunk takes what a chunk, or a whole answer, says of its cost.
func (m *meter) reportChunk(c *chunk) {
	m.reportOpenAI(c.extension.Get("usage"))
	m.reportOpenAI(c.usage)
	m.reportServiceTier(c.serviceTier)
}

func (c *chunk) fault() *Fault {
	if isSet(c.err) {
		return faultOf(c.err)
	}
	if stopped := c.extension.Get("error"); isSet(stopped) {
		return faultOf(stopped)
	}
	if !c.choiceList.Exists() && (c.whole.Get("object").Str == "error" || c.whole.Get("type").Str == "error") {
		return faultOf(c.whole)
	}
	for choice := range c.choices {
		if fault := choiceFault(choice.err, choice.finishReason); fault != nil {
			return fault
		}
	}
	return nil
}
