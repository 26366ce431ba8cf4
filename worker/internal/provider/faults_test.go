package provider

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

func coded(code, message string) string {
	return `{"error":{"message":"` + message + `","code":"` + code + `"}}`
}

func gemini429(message, quota string) string {
	return `[{"error":{"code":429,"message":"` + message + `","status":"RESOURCE_EXHAUSTED","details":[
		{"@type":"type.googleapis.com/google.rpc.QuotaFailure","violations":[{"quotaId":"` + quota + `"}]},
		{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"34.5s"}]}}]`
}

func gzipped(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		z := gzip.NewWriter(w)
		_, _ = io.WriteString(z, body)
		z.Close()
	}
}

// drip writes the same thing until the call ends.
func drip(filler string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for ticks := time.Tick(5 * time.Millisecond); r.Context().Err() == nil; <-ticks {
			send(filler)(w, r)
		}
	}
}

// TestFaultsBeforeContent holds for plain and streamed calls alike.
func TestFaultsBeforeContent(t *testing.T) {
	const slowDown = `{"error":{"message":"slow down"}}`
	const date = "Date: Mon, 01 Jan 2001 00:00:00 GMT"
	wait := func(d time.Duration) attempt.Limit { return attempt.Limit{RetryAfter: d} }
	for name, c := range map[string]struct {
		provider http.HandlerFunc
		want     attempt.Verdict
		limit    attempt.Limit
		charged  bool
		wildcard bool
	}{
		"429 with no delay":    {provider: answer(429, slowDown), want: attempt.Throttled},
		"429 in seconds":       {provider: answer(429, slowDown, "Retry-After: 1.5"), want: attempt.Throttled, limit: wait(1500 * time.Millisecond)},
		"429 in milliseconds":  {provider: answer(429, "", "Retry-After: 1", "Retry-After-Ms: 250"), want: attempt.Throttled, limit: wait(250 * time.Millisecond)},
		"429 with a date":      {provider: answer(429, "", date, "Retry-After: Mon, 01 Jan 2001 00:00:07 GMT"), want: attempt.Throttled, limit: wait(7 * time.Second)},
		"429 for a day":        {provider: answer(429, "", "Retry-After: 86400", "X-Ratelimit-Limit-Tokens: -1"), want: attempt.Throttled, limit: wait(maxDelay)},
		"429 with nonsense":    {provider: answer(429, "", "Retry-After: NaN", "Retry-After-Ms: -5"), want: attempt.Throttled},
		"429 in Azure's words": {provider: answer(429, coded("429", "Please retry after 6 seconds.")), want: attempt.Throttled, limit: wait(6 * time.Second)},
		"429 in OpenAI's words": {
			provider: answer(429, coded("rate_limit_exceeded", "On tokens per min (TPM). Please try again in 1m2.5s."), "X-Ratelimit-Limit-Requests: 500", "X-Ratelimit-Limit-Tokens: 30000"),
			want:     attempt.Throttled, limit: attempt.Limit{RetryAfter: 62500 * time.Millisecond, RPM: 500, TPM: 30000, Tokens: true},
		},
		"429 with only a reset": {
			provider: answer(429, "", date, "Anthropic-Ratelimit-Requests-Limit: 50", "Anthropic-Ratelimit-Requests-Remaining: 0", "Anthropic-Ratelimit-Requests-Reset: 2001-01-01T00:00:03Z"),
			want:     attempt.Throttled, limit: attempt.Limit{RetryAfter: 3 * time.Second, RPM: 50},
		},
		"429 with a daily count": {provider: answer(429, "", "Retry-After: 2", "X-Ratelimit-Limit-Requests: 14400", "X-Ratelimit-Reset-Requests: 2m59.56s"), want: attempt.Throttled, limit: wait(2 * time.Second)},
		"429 from Gemini":        {provider: answer(429, gemini429("check your plan and billing details", "RequestsPerMinute")), want: attempt.Throttled, limit: wait(34500 * time.Millisecond)},
		"429 inside a 200":       {provider: answer(200, `{"error":{"code":429,"message":"busy"}}`), want: attempt.Throttled},
		"402 that passes":        {provider: answer(402, `{"error":{"metadata":{"limit_source":"openrouter_in_flight_budget"}}}`, "Retry-After: 1"), want: attempt.Throttled, limit: wait(time.Second)},

		"out of credit":           {provider: answer(429, coded("insufficient_quota", "no")), want: attempt.ModelUnusable},
		"402":                     {provider: answer(402, ""), want: attempt.ModelUnusable},
		"Anthropic's spend limit": {provider: answer(429, `{"error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}}`), want: attempt.ModelUnusable},
		"out of credit as a 400":  {provider: answer(400, coded("", "You have reached your specified API usage limits")), want: attempt.ModelUnusable},
		"out for the day":         {provider: answer(429, gemini429("", "RequestsPerDay")), want: attempt.ModelUnusable, limit: wait(34500 * time.Millisecond)},
		"no allowance":            {provider: answer(429, coded("", "metric: x, limit: 0, model: y")), want: attempt.ModelUnusable},
		"no allowance, wildcard":  {provider: answer(429, coded("", "limit: 0")), want: attempt.RequestUnfit, wildcard: true},
		"bad key":                 {provider: answer(401, coded("", "Bad key "+providerKey)), want: attempt.ModelUnusable},
		"bad key as a 400":        {provider: answer(400, `[{"error":{"message":"API key not valid."}}]`), want: attempt.ModelUnusable},
		"forbidden":               {provider: answer(403, "no access for "+providerKey+" at /v1?key=hunter2"), want: attempt.ModelUnusable},
		"redirect":                {provider: answer(307, "", "Location: /elsewhere"), want: attempt.ModelUnusable},
		"unknown model":           {provider: answer(404, coded("model_not_found", "no")), want: attempt.ModelUnusable},

		"500":                  {provider: answer(500, failure500), want: attempt.Faulted},
		"503 with a delay":     {provider: answer(503, "", "Retry-After: 3"), want: attempt.Faulted, limit: wait(3 * time.Second)},
		"498":                  {provider: answer(498, coded("capacity_exceeded", "")), want: attempt.Faulted},
		"HTML error page":      {provider: answer(502, "<html>Bad gateway</html>"), want: attempt.Faulted},
		"HTML in a 200":        {provider: answer(200, "<html>Sign in</html>"), want: attempt.Faulted},
		"error in a 200":       {provider: answer(200, failure500), want: attempt.Faulted},
		"error in a choice":    {provider: answer(200, `{"choices":[{"error":{"message":"boom"}}]}`), want: attempt.Faulted},
		"deeply nested answer": {provider: answer(200, `{"a":`+strings.Repeat("[", 1<<20)), want: attempt.Faulted, charged: true},
		"empty 200":            {provider: answer(200, ""), want: attempt.Faulted, charged: true},
		"no choices":           {provider: answer(200, `{"choices":[]}`), want: attempt.Faulted, charged: true},
		"reset":                {provider: reset, want: attempt.Faulted, charged: true},
		"cut":                  {provider: send(plainAnswer[:40], cut), want: attempt.Faulted, charged: true},

		"context too long":       {provider: answer(400, coded("context_length_exceeded", strings.Repeat("long ", 20_000))), want: attempt.RequestUnfit},
		"xAI's too long":         {provider: answer(400, coded("", "This model's maximum prompt length is 8 but the request contains 9 tokens.")), want: attempt.RequestUnfit},
		"Moonshot's too long":    {provider: answer(400, coded("", "Your request exceeded model token limit: 8")), want: attempt.RequestUnfit},
		"Qwen's too long":        {provider: answer(400, coded("", "Range of input length should be [1, 8]")), want: attempt.RequestUnfit},
		"prompt is too long":     {provider: answer(400, coded("", "prompt is too long: 9 > 8")), want: attempt.RequestUnfit},
		"over a minute's tokens": {provider: answer(429, coded("rate_limit_exceeded", "Request too large for m")), want: attempt.RequestUnfit},
		"the same at Groq":       {provider: answer(413, coded("rate_limit_exceeded", "")), want: attempt.RequestUnfit},

		"bad request":             {provider: answer(400, coded("bad", "Unknown parameter: your credit balance is too low")), want: attempt.Refused},
		"content filter":          {provider: answer(400, coded("content_filter", "filtered")), want: attempt.Refused},
		"moderation":              {provider: answer(403, `{"error":{"code":403,"metadata":{"reasons":["x"]}}}`), want: attempt.Refused},
		"unknown stored item":     {provider: answer(404, `{"error":{"message":"gone","param":"input"}}`), want: attempt.Refused},
		"unknown model, wildcard": {provider: answer(404, coded("model_not_found", "no")), want: attempt.Refused, wildcard: true},
	} {
		for mode, body := range map[string]string{"plain": plainBody, "streamed": streamBody} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				b := newFixture(t, c.provider)
				if c.wildcard {
					b.target.Model = policy.Wildcard
				}
				r, sent := b.do(b.request(api.Chat, body))
				if r.Verdict != c.want || sent != "" || r.SentContent || len(b.received) != 1 {
					t.Fatalf("got %s (%+v) after %d calls, and the caller %q; want %s", r.Verdict, r.Failure, len(b.received), sent, c.want)
				}
				var limit attempt.Limit
				if r.Limit != nil {
					limit = *r.Limit
				}
				if limit != c.limit || (r.Usage != work.Usage{}) != c.charged {
					t.Errorf("got limit %+v and usage %+v", limit, r.Usage)
				}
				if m := r.Failure.Message; m == "" || len(m) > maxMessageBytes || strings.Contains(m, providerKey) || strings.Contains(m, "hunter2") {
					t.Errorf("unfit to show: %q", m)
				}
				if n := len(r.Failure.Body); n > maxUnfitBody || (n == 0 && c.want == attempt.RequestUnfit) {
					t.Errorf("the failure has a body of %d bytes", n)
				}
			})
		}
	}
}

func TestChatStreams(t *testing.T) {
	hello := opener + say("Hel") + say("lo")
	whole := hello + finish("stop") + usage + theEnd
	seen := hello + finish("stop") + theEnd
	toolCall := delta(`{"tool_calls":[{"index":0,"function":{"name":"f"}}]}`)
	reasoning := delta(`{"reasoning_content":"hm"}`)
	large := say(strings.Repeat("x", 2<<20))
	for name, c := range map[string]struct {
		provider http.HandlerFunc
		want     attempt.Verdict
		sent     string
		resume   string
		reported bool
	}{
		"whole":                 {send(whole), attempt.Answered, seen, "", true},
		"gzip":                  {gzipped(whole), attempt.Answered, seen, "", true},
		"CRLF":                  {send(strings.ReplaceAll(whole, "\n", "\r\n")), attempt.Answered, seen, "", true},
		"filler first":          {send("\n: wait\n\nevent: ping\ndata: {}\n\n" + whole), attempt.Answered, seen, "", true},
		"left open":             {send(whole, stall), attempt.Answered, seen, "", true},
		"missing [DONE]":        {send(hello + finish("stop") + usage), attempt.Answered, seen, "", true},
		"unterminated":          {send(strings.TrimSpace(hello + finish("stop"))), attempt.Answered, seen, "", false},
		"cut after the finish":  {send(hello+finish("stop"), cut), attempt.Answered, seen, "", false},
		"content filter":        {send(opener + finish("content_filter") + theEnd), attempt.Answered, opener + finish("content_filter") + theEnd, "", false},
		"a null error":          {send(data(`{"error":null,"choices":[{"finish_reason":"stop"}]}`)), attempt.Answered, data(`{"choices":[{"finish_reason":"stop"}]}`) + theEnd, "", false},
		"only [DONE]":           {send(theEnd), attempt.Faulted, "", "", false},
		"filler with no tokens": {send(opener + say("") + theEnd), attempt.Faulted, "", "", false},
		"cut before content":    {send(opener, cut), attempt.Faulted, "", "", false},
		"malformed at first":    {send(opener + data("{oops") + whole), attempt.Faulted, "", "", false},
		"cut":                   {send(hello+`data: {"id`, cut), attempt.StreamBroke, hello, "Hello", false},
		"ended early":           {send(hello), attempt.StreamBroke, hello, "Hello", false},
		"malformed event":       {send(hello + data("{oops") + whole), attempt.StreamBroke, hello, "Hello", false},
		"error event":           {send(hello + data(failure500) + theEnd), attempt.StreamBroke, hello, "Hello", false},
		"finish with error":     {send(hello + finish("error") + theEnd), attempt.StreamBroke, hello, "Hello", false},
		"Groq's error":          {send(hello + data(`{"x_groq":{"error":"over capacity"}}`) + theEnd), attempt.StreamBroke, hello, "Hello", false},
		"cut in a tool call":    {send(hello+toolCall, cut), attempt.StreamBroke, hello + toolCall, "", false},
		"cut in reasoning":      {send(opener+reasoning, cut), attempt.StreamBroke, opener + reasoning, "", false},
		"cut after much text":   {send(large, cut), attempt.StreamBroke, large, "", false},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t, c.provider)
			r, sent := b.do(b.request(api.Chat, streamBody))
			if r.Verdict != c.want || sent != c.sent || r.SentContent != (sent != "") {
				t.Fatalf("got %s (%+v), spoke %t, sent\n%.999s", r.Verdict, r.Failure, r.SentContent, sent)
			}
			if (r.Resume != nil) != (c.resume != "") || (r.Resume != nil && r.Resume.Text != c.resume) {
				t.Errorf("got resume %+v, want %q", r.Resume, c.resume)
			}
			if u := r.Usage; u.Input == 0 || u.Output == 0 || u.Output > 100 || (u == work.Usage{Input: 7, Output: 2}) != c.reported {
				t.Errorf("got usage %+v", u)
			}
		})
	}
}

func TestTimeouts(t *testing.T) {
	const soon = 40 * time.Millisecond
	for name, c := range map[string]struct {
		provider http.HandlerFunc
		body     string
		limits   policy.Timeouts
		want     attempt.Verdict
		says     string
	}{
		"silence":                    {stall, streamBody, policy.Timeouts{FirstToken: soon}, attempt.ModelUnusable, "first_token"},
		"filler is no first token":   {drip(": hi\n\n" + opener), streamBody, policy.Timeouts{FirstToken: soon}, attempt.ModelUnusable, "first_token"},
		"stall":                      {send(say("a"), stall), streamBody, policy.Timeouts{Idle: soon}, attempt.StreamBroke, "idle"},
		"filler is no progress":      {send(say("a"), drip(say(""))), streamBody, policy.Timeouts{Idle: soon}, attempt.StreamBroke, "idle"},
		"stall after the finish":     {send(say("a")+finish("stop"), stall), streamBody, policy.Timeouts{Idle: soon}, attempt.Answered, ""},
		"plain silence":              {drip("\n"), plainBody, policy.Timeouts{Total: soon}, attempt.ModelUnusable, "total"},
		"a slow plain call":          {after(2*soon, answer(200, plainAnswer)), plainBody, policy.Timeouts{FirstToken: soon, Idle: soon}, attempt.Answered, ""},
		"slow first token, not idle": {send(opener, after(2*soon, send(say("a")+finish("stop")))), streamBody, policy.Timeouts{Idle: soon}, attempt.Answered, ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t, c.provider)
			b.target.Timeouts = c.limits
			r, _ := b.do(b.request(api.Chat, c.body))
			if r.Verdict != c.want || (c.says != "" && !strings.Contains(r.Failure.Message, c.says)) {
				t.Errorf("got %s (%+v), want %s", r.Verdict, r.Failure, c.want)
			}
		})
	}
}

func after(d time.Duration, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(d)
		next(w, r)
	}
}

const (
	messageStart = `{"type":"message_start","message":{"id":"a","role":"assistant","content":[],"usage":{"input_tokens":7,"output_tokens":1}}}`
	textStart    = `{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`
	textDelta    = `{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":" world"}}`
	blockStop    = `{"type":"content_block_stop","index":0}`
	messageDelta = `{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":2}}`
	messageStop  = `{"type":"message_stop"}`
)

func TestMessagesAndResponsesStreams(t *testing.T) {
	const (
		ping       = `{"type":"ping"}`
		overloaded = `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`
		created    = `{"type":"response.created","response":{"id":"a"}}`
		itemAdded  = `{"type":"response.output_item.added","item":{"type":"message"}}`
		written    = `{"type":"response.output_text.delta","delta":"Hi"}`
		completed  = `{"type":"response.completed","response":{"id":"a","error":null}}`
	)
	failed := func(code string) string { return `{"type":"response.failed","response":` + coded(code, "no") + `}` }
	begun := named(messageStart, textStart, textDelta, ping)
	for name, c := range map[string]struct {
		endpoint api.Endpoint
		stream   string
		want     attempt.Verdict
		sent     string
	}{
		"no message_stop":     {api.Messages, named(ping) + begun + named(blockStop, messageDelta), attempt.Answered, begun + named(blockStop, messageDelta, messageStop)},
		"an empty turn":       {api.Messages, named(messageStart, messageDelta, messageStop), attempt.Answered, named(messageStart, messageDelta, messageStop)},
		"no turn at all":      {api.Messages, named(messageStart, messageStop), attempt.Faulted, ""},
		"overloaded at first": {api.Messages, named(messageStart, textStart, ping, overloaded), attempt.Faulted, ""},
		"overloaded later":    {api.Messages, begun + named(overloaded), attempt.StreamBroke, begun},
		"completed":           {api.Responses, named(`{"type":"keepalive"}`, created, written, completed) + theEnd, attempt.Answered, named(created, written, completed)},
		"never completed":     {api.Responses, named(created, written) + theEnd, attempt.StreamBroke, named(created, written)},
		"failed at first":     {api.Responses, named(created, itemAdded, failed("server_error")), attempt.Faulted, ""},
		"failed later":        {api.Responses, named(created, written, failed("invalid_prompt")), attempt.StreamBroke, named(created, written)},
		"too long":            {api.Responses, named(created, failed("context_length_exceeded")), attempt.RequestUnfit, ""},
		"refused":             {api.Responses, named(created, failed("invalid_prompt")), attempt.Refused, ""},
		"a flat error":        {api.Responses, named(created, `{"type":"error","code":"rate_limit_exceeded"}`), attempt.Throttled, ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t, send(c.stream))
			body := streamBody
			if c.endpoint == api.Responses {
				body = responsesBody
			}
			if r, sent := b.do(b.request(c.endpoint, body)); r.Verdict != c.want || sent != c.sent {
				t.Errorf("got %s (%+v), sent\n%s", r.Verdict, r.Failure, sent)
			}
		})
	}
}
