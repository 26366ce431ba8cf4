package dialect

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/internal/translate"
)

var (
	fieldMaxOutputTokens = field{name: "max_output_tokens"}
	fieldBackground      = field{name: "background"}
	storedInputFields    = []field{fieldPreviousResponse, fieldConversation, fieldStoredPrompt}
)

var responsesShape = requestShape{
	fields:            slices.Concat([]field{fieldInput, fieldMaxOutputTokens, fieldBackground, fieldStore}, llamaCppCaps, userFields, storedInputFields),
	prompt:            fieldInput,
	promptMayBeString: true,
	storedInput:       storedInputFields,
	caps:              []field{fieldMaxOutputTokens},
	foreignCaps:       llamaCppCaps,
	user:              topLevelUser,
	maxImageTokens:    maxOpenAIImageTokens,
	opening:           responsesOpening,
	findState:         responsesState,
	checkOwn:          refuseBackground,
}

func refuseBackground(o *outline) *apierror.Problem {
	if o.has(fieldBackground) && !o.is(fieldBackground, jsonFalse) {
		return invalid(`"background" is not supported, since its usage cannot be settled; leave it out and send the header "Prefer: respond-async".`)
	}
	return nil
}

// responsesCaller is the caller's side of OpenAI's Responses.
type responsesCaller struct{}

func (responsesCaller) ErrorBody(p *apierror.Problem) []byte { return openAICaller{}.ErrorBody(p) }

func (responsesCaller) ErrorEvent(p *apierror.Problem) sse.Event {
	forSDKs := openAIProblem(p)
	forCodex := forSDKs
	switch {
	case p.Code == apierror.BudgetExceeded:
		forCodex.Code = "insufficient_quota" // it retries a code that it does not know
	case p.Code == apierror.RateLimitExceeded && p.RetryAfter > 0:
		forCodex.Message += fmt.Sprintf(" Please try again in %.0fs.", math.Ceil(p.RetryAfter.Seconds()))
	}
	return failedEvent(forSDKs, forCodex)
}

func (responsesCaller) RefusalEvent(status int, body []byte) sse.Event {
	refused := refusal(status, body, translate.OpenAIErrorType(status))
	switch { // Codex needs a code, and retries unless it knows the code to be final
	case refused.Code != "":
	case status == http.StatusTooManyRequests:
		refused.Code = "rate_limit_exceeded"
	case status >= http.StatusInternalServerError:
		refused.Code = "server_error"
	default:
		refused.Code = "invalid_prompt"
	}
	return failedEvent(refused, refused)
}

// failedEvent says it twice: SDKs raise only a top-level error, and Codex reads only the response's.
func failedEvent(forSDKs, forCodex errorObject) sse.Event {
	var events eventList
	events.add("response.failed",
		member{"response", `{"id":"resp_failed","object":"response","status":"failed","output":[],"error":` + string(encode(forCodex)) + `}`},
		member{"error", string(encode(forSDKs))})
	return events[0]
}

// KeepAlive gives Codex an event, since comments do not reset its idle timer.
// The SDKs' stream helpers fail on an event before response.created, so others get a comment.
func (responsesCaller) KeepAlive(userAgent string, _ bool) []byte {
	if strings.Contains(strings.ToLower(userAgent), "codex") {
		return []byte("event: keepalive\ndata: {\"type\":\"keepalive\"}\n\n")
	}
	return []byte(keepAliveComment)
}

// responses is the provider's side of OpenAI's Responses.
type responses struct{}

func (responses) Authorize(h http.Header, key string) { authorizeOpenAI(h, key) }

func (responses) Inspect(body []byte) (Tally, *Fault) {
	answer, fault := inspect(body, "output")
	var m meter
	m.reportResponse(answer)
	if m.reported.Output == 0 {
		m.count(answer.Get("output"))
	}
	return m.Tally(), cmp.Or(fault, responseFault(answer))
}

// reportResponse takes what a response that has ended says of its cost.
func (m *meter) reportResponse(response gjson.Result) {
	for key, value := range response.ForEach {
		switch key.Str {
		case "usage":
			m.reportOpenAI(value)
		case "service_tier":
			m.reportServiceTier(value)
		}
	}
}

func responseFault(response gjson.Result) *Fault {
	if reported := response.Get("error"); isSet(reported) {
		return faultOf(reported)
	}
	switch status := response.Get("status").Str; status {
	case "failed", "cancelled", "queued", "in_progress":
		return faultf("a response with status %q", status)
	default:
		return endingFault(response.Get("incomplete_details.reason").Str)
	}
}

func (responses) Open(body []byte, o StreamOptions) ([]byte, Stream, error) {
	if o.Resume != nil {
		return nil, nil, ErrNoResume
	}
	return body, &responsesStream{}, nil
}

func (responses) Replay(body []byte) []sse.Event {
	answer := gjson.ParseBytes(oneLine(body))
	var events eventList
	opening := remove(set([]byte(withMember(answer, "output", "[]")), "status", "in_progress"), "usage")
	events.add("response.created", member{"response", string(opening)})
	for i, item := range answer.Get("output").Array() {
		replayItem(&events, member{"output_index", strconv.Itoa(i)}, item)
	}
	last := "response.completed"
	if answer.Get("status").Str == "incomplete" {
		last = "response.incomplete"
	}
	events.add(last, member{"response", answer.Raw})
	for i := range events {
		events[i].Data = set(events[i].Data, "sequence_number", i)
	}
	return events
}

func replayItem(events *eventList, index member, item gjson.Result) {
	id := member{"item_id", item.Get("id").Raw}
	switch item.Get("type").Str {
	case "message":
		events.add("response.output_item.added", index, member{"item", withMember(item, "content", "[]")})
		for i, part := range item.Get("content").Array() {
			place := member{"content_index", strconv.Itoa(i)}
			if written := part.Get("text"); written.Exists() {
				events.add("response.content_part.added", index, id, place, member{"part", withMember(part, "text", `""`)})
				events.add("response.output_text.delta", index, id, place, member{"delta", written.Raw})
				events.add("response.output_text.done", index, id, place, member{"text", written.Raw})
			} else {
				events.add("response.content_part.added", index, id, place, member{"part", part.Raw})
			}
			events.add("response.content_part.done", index, id, place, member{"part", part.Raw})
		}
	case "function_call":
		arguments := item.Get("arguments").Raw
		events.add("response.output_item.added", index, member{"item", withMember(item, "arguments", `""`)})
		events.add("response.function_call_arguments.delta", index, id, member{"delta", arguments})
		events.add("response.function_call_arguments.done", index, id, member{"arguments", arguments})
	default:
		events.add("response.output_item.added", index, member{"item", item.Raw})
	}
	events.add("response.output_item.done", index, member{"item", item.Raw})
}
