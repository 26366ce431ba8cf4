package dialect

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/internal/work"
)

// maxPrompts bounds the prompts of one Completions request.
const maxPrompts = 16_384

var (
	fieldPrompt = field{name: "prompt", role: rolePrompt}
	fieldBestOf = field{name: "best_of"}
)

var completionsShape = requestShape{
	fields:            slices.Concat([]field{fieldPrompt, fieldMaxTokens, fieldN, fieldBestOf}, llamaCppCaps, userFields),
	prompt:            fieldPrompt,
	promptMayBeString: true,
	caps:              []field{fieldMaxTokens},
	foreignCaps:       llamaCppCaps,
	choices:           fieldN,
	user:              topLevelUser,
	maxImageTokens:    maxOpenAIImageTokens,
	opening:           completionsOpening,
	checkOwn:          checkPrompts,
	measureOwn:        measurePrompts,
}

func checkPrompts(o *outline) *apierror.Problem {
	if countPrompts(o) > maxPrompts {
		return invalid(`"prompt" lists more than %d prompts; send fewer at a time.`, maxPrompts)
	}
	return nil
}

// measurePrompts counts the answers to each prompt.
func measurePrompts(o *outline, size *work.Size) { size.Choices *= countPrompts(o) }

// countPrompts tells a list of prompts from one prompt, which may be a list of token ids.
func countPrompts(o *outline) int64 {
	if !o.is(fieldPrompt, jsonArray) {
		return 1
	}
	prompt := o.get(fieldPrompt)
	if prompt.Get("0").Type == gjson.Number {
		return 1
	}
	return max(1, prompt.Get("#").Int())
}

// completions is the provider's side of OpenAI's Completions. Its answers are chat's, with a "text" for each message or delta.
type completions struct{}

func (completions) Authorize(h http.Header, key string) { authorizeOpenAI(h, key) }

func (completions) Inspect(body []byte) (Tally, *Fault) {
	tally, fault := chat{}.Inspect(body)
	if tally.Reported.Output == 0 {
		var m meter
		m.count(gjson.GetBytes(body, "choices.#.text"))
		tally.EstimatedOutput = m.Tally().EstimatedOutput
	}
	return tally, fault
}

func (completions) Open(body []byte, o StreamOptions) ([]byte, Stream, error) {
	if o.Resume != nil {
		return nil, nil, ErrNoResume
	}
	o.KeepText = false
	body, stream, err := chat{}.Open(body, o)
	chunks, _ := stream.(*chatStream)
	chunks.emptyChoice = `{"index":0,"text":"","finish_reason":null}`
	return body, completionsStream{chunks}, err
}

func (completions) Replay(body []byte) []sse.Event {
	answer := gjson.ParseBytes(oneLine(body))
	envelope := remove([]byte(withMember(answer, "choices", "[]")), "usage")
	var events []sse.Event
	for _, choice := range answer.Get("choices").Array() {
		finished := set([]byte(choice.Raw), "finish_reason", cmp.Or(choice.Get("finish_reason").Str, "stop"))
		events = append(events, sse.Event{Data: setRaw(envelope, "choices.0", string(finished))})
	}
	if usage := answer.Get("usage"); usage.IsObject() {
		events = append(events, sse.Event{Data: setRaw(envelope, "usage", usage.Raw)})
	}
	return append(events, sse.Event{Data: []byte(doneMarker)})
}

type completionsStream struct{ *chatStream }

func (s completionsStream) Follow(out []byte, e sse.Event) ([]byte, EventKind, *Fault) {
	out, kind, fault := s.chatStream.Follow(out, e)
	if kind == End {
		return out, kind, fault
	}
	if filled := s.meter.countDelta(gjson.GetBytes(e.Data, "choices.#.text")); filled {
		kind, s.answered = Content, true
	}
	return out, kind, fault
}
