package dialect

import (
	"bytes"
	"slices"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/translate/rawjson"
)

const (
	// minBytesToSplit is the size from which setting a prompt aside costs less than reading it again.
	minBytesToSplit = 4 << 10
	promptStandIn   = "[]"
)

// EditSettings applies edit to a body that passed Read, which is not written to. Edit must have no use for the prompt.
//
// Each look at a field reads the body up to it, and each change copies all of it.
// So a long prompt is taken out first, and put back afterwards.
func EditSettings(e api.Endpoint, body []byte, edit func([]byte) ([]byte, error)) ([]byte, error) {
	if len(body) < minBytesToSplit {
		return edit(body)
	}
	promptField := dialects[e].request.prompt
	before, prompt, after := cutAtValue(body, promptField)
	if prompt == nil {
		return edit(body)
	}
	settings := slices.Concat(before, []byte(promptStandIn), after)
	edited, err := edit(settings)
	if err != nil || bytes.Equal(edited, settings) {
		return body, err
	}
	before, standIn, after := cutAtValue(edited, promptField)
	if standIn == nil { // the policy drops it
		return edited, nil
	}
	return slices.Concat(before, prompt, after), nil
}

// cutAtValue splits a JSON object around the value of a field. The value is nil if there is none.
func cutAtValue(body []byte, f field) (before, value, after []byte) {
	start, end := rawjson.Locate(rawjson.View(body), rawjson.Text(f.name))
	if end == 0 {
		return body, nil, nil
	}
	return body[:start], body[start:end], body[end:]
}
