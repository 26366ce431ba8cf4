package dialect

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/providerkind"
)

// chunk is the members of a chat event that matter here.
type chunk struct {
	id, choices, usage, serviceTier, err gjson.Result

	extension gjson.Result // a provider's own member, which may hold usage or an error
	// hasExtra says that it holds some other object or list, such as "moderation". Plain values only label a chunk.
	hasExtra    bool
	hasProgress bool
}

func readChunk(data gjson.Result) (c chunk) {
	for key, value := range data.ForEach {
		switch {
		case key.Str == "id":
			c.id = value
		case key.Str == "choices":
			c.choices = value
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
	if !c.choices.Exists() && (whole.Get("object").Str == "error" || whole.Get("type").Str == "error") {
		return faultOf(whole)
	}
	for _, choice := range c.choices.ForEach {
		if fault := choiceFault(choice.Get("error"), choice.Get("finish_reason").Str); fault != nil {
			return fault
		}
	}
	return nil
}
