package dialect

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/sse"
)

// responses is OpenAI's Responses.
type responses struct{ openAI }

var responsesShape = shape{
	prompt:   fieldInput,
	textual:  true,
	recalls:  []field{fieldPreviousResponse, fieldConversation, fieldPrompt},
	caps:     []field{fieldMaxOutputTokens},
	user:     topLevelUser,
	imageMax: openAIImageMax,
}

func (responses) shape() *shape { return &responsesShape }

func (responses) ErrorEvent(p *apierror.Problem) sse.Event {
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

func (responses) RefusalEvent(status int, body []byte) sse.Event {
	refused := refusal(status, body, openAIType(status))
	refused.Code = cmp.Or(refused.Code, "invalid_prompt")
	return failedEvent(refused, refused)
}

// failedEvent says it twice: SDKs raise only a top-level error, and Codex reads only the response's.
func failedEvent(forSDKs, forCodex errorObject) sse.Event {
	var events script
	events.add("response.failed",
		member{"response", `{"id":"resp_failed","object":"response","status":"failed","output":[],"error":` + string(encode(forCodex)) + `}`},
		member{"error", string(encode(forSDKs))})
	return events[0]
}

// KeepAlive gives Codex an event, since comments do not reset its idle timer.
// The SDKs' stream helpers fail on an event before response.created, so others get a comment.
func (responses) KeepAlive(userAgent string, _ bool) []byte {
	if strings.Contains(strings.ToLower(userAgent), "codex") {
		return []byte("event: keepalive\ndata: {\"type\":\"keepalive\"}\n\n")
	}
	return []byte(comment)
}

func (responses) Inspect(body []byte) (Tally, *Fault) {
	answer, fault := inspect(body, "output")
	var m meter
	if m.reportOpenAI(answer.Get("usage")); m.reported.Output == 0 {
		m.count(answer.Get("output"))
	}
	return m.Tally(), cmp.Or(fault, responseFault(answer))
}

func responseFault(response gjson.Result) *Fault {
	if reported := response.Get("error"); isSet(reported) {
		return faultOf(reported)
	}
	switch status := response.Get("status").Str; status {
	case "failed", "cancelled", "queued", "in_progress":
		return faultf("a response with status %q", status)
	default:
		return nil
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
	var events script
	opening := remove(set([]byte(with(answer, "output", "[]")), "status", "in_progress"), "usage")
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

func replayItem(events *script, index member, item gjson.Result) {
	id := member{"item_id", item.Get("id").Raw}
	switch item.Get("type").Str {
	case "message":
		events.add("response.output_item.added", index, member{"item", with(item, "content", "[]")})
		for i, part := range item.Get("content").Array() {
			place := member{"content_index", strconv.Itoa(i)}
			if written := part.Get("text"); written.Exists() {
				events.add("response.content_part.added", index, id, place, member{"part", with(part, "text", `""`)})
				events.add("response.output_text.delta", index, id, place, member{"delta", written.Raw})
				events.add("response.output_text.done", index, id, place, member{"text", written.Raw})
			} else {
				events.add("response.content_part.added", index, id, place, member{"part", part.Raw})
			}
			events.add("response.content_part.done", index, id, place, member{"part", part.Raw})
		}
	case "function_call":
		arguments := item.Get("arguments").Raw
		events.add("response.output_item.added", index, member{"item", with(item, "arguments", `""`)})
		events.add("response.function_call_arguments.delta", index, id, member{"delta", arguments})
		events.add("response.function_call_arguments.done", index, id, member{"arguments", arguments})
	default:
		events.add("response.output_item.added", index, member{"item", item.Raw})
	}
	events.add("response.output_item.done", index, member{"item", item.Raw})
}

type responsesStream struct {
	meter
	statuses int
	complete bool
}

func (s *responsesStream) Follow(out []byte, e sse.Event) ([]byte, Kind, *Fault) {
	data, kind, fault := parseEvent(e)
	if kind != Frame {
		return out, kind, flatFault(fault)
	}
	name := eventType(e, data)
	switch name {
	case "error":
		return out, End, flatFault(ReadFault([]byte(data.Raw)))
	case "response.completed", "response.incomplete", "response.failed":
		response := data.Get("response")
		s.reportOpenAI(response.Get("usage"))
		if fault = responseFault(response); fault == nil && name == "response.failed" {
			fault = faultf("a failed response, with no reason given")
		}
		if fault != nil {
			return out, End, fault
		}
		if s.pieces == 0 {
			s.count(response.Get("output"))
		}
		s.complete = true
		return e.Append(out), End, nil
	}
	if reported := data.Get("error"); isSet(reported) {
		return out, End, faultOf(reported)
	}
	return e.Append(out), s.classify(name, data), nil
}

// flatFault wraps this API's flat error event, which SDKs cannot read as a whole answer.
func flatFault(f *Fault) *Fault {
	if f == nil || f.Type != "error" {
		return f
	}
	return faultOf(f.Detail)
}

func (s *responsesStream) classify(name string, data gjson.Result) Kind {
	switch {
	case !strings.HasPrefix(name, "response."):
		return Filler
	case name == "response.created" || strings.HasSuffix(name, ".added"):
		return Frame
	case name == "response.queued" || name == "response.in_progress":
		if s.statuses++; s.statuses > 2 { // one of each opens a stream; more are sent to pass the time
			return Filler
		}
		return Frame
	case strings.HasSuffix(name, ".delta") && !s.piece(data.Get("delta")):
		return Filler
	default:
		return Content
	}
}

func (s *responsesStream) Complete() bool { return s.complete }

// Close adds nothing: the event that completes the answer is also its last.
func (s *responsesStream) Close(out []byte) []byte { return out }

func (s *responsesStream) Resume() *attempt.Resume { return nil }
