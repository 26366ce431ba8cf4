package dialect

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/providerkind"
)

// chunk is the members of a chat event that matter here.
type chunk struct {
	id, choiceList, usage, serviceTier, err gjson.Result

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

func readChunk(data gjson.Result) (c chunk) {
	for key, value := range data.ForEach {
		switch {
		case key.Str == "id":
			c.id = value
		case key.Str == "choices":
			c.choiceList = value
		case key.Str == "usage":
			c.usage = value
		case key.Str == "service_tier":
			c.serviceTier = value
		case key.Str == "error":
			c.err = value
		case value.Type != gjson.JSON:
		case slices.Contains(providerkind.Any.ChunkExtensions, key.Str):
			c.extension = value
		default:
			c.hasExtra = true
			c.hasProgress = c.hasProgress || slices.Contains(providerkind.Any.ProgressMembers, key.Str)
		}
	}
	for _, value := range c.choiceList.ForEach {
		if c.choiceCount == 0 {
			c.firstChoice = readChoice(value)
		}
		c.choiceCount++
	}
	return c
}

// choices ranges over the chunk's choices.
func (c *chunk) choices(yield func(choice) bool) {
	if c.choiceCount == 1 {
		yield(c.firstChoice)
		return
	}
	c.choiceList.ForEach(func(_, value gjson.Result) bool { return yield(readChoice(value)) })
}

func readChoice(data gjson.Result) (c choice) {
	c.isObject = data.IsObject()
	for key, value := range data.ForEach {
		switch key.Str {
		case "delta":
			c.delta = value
		case "message":
			c.message = value
		case "usage":
			c.usage = value
		case "error":
			c.err = value
		case "index":
			c.index = value.Int()
		case "finish_reason":
			c.finishReason = value.Str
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

func (c *chunk) fault(whole gjson.Result) *Fault {
	if isSet(c.err) {
		return faultOf(c.err)
	}
	if stopped := c.extension.Get("error"); isSet(stopped) {
		return faultOf(stopped)
	}
	if !c.choiceList.Exists() && (whole.Get("object").Str == "error" || whole.Get("type").Str == "error") {
		return faultOf(whole)
	}
	for choice := range c.choices {
		if fault := choiceFault(choice.err, choice.finishReason); fault != nil {
			return fault
		}
	}
	return nil
}
