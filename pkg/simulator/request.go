package simulator

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

const (
	maxBody    = 64 << 20
	maxChoices = 128
)

// A request holds the fields that shape an answer. Its strings point into the body.
type request struct {
	model        string
	prompt       gjson.Result // messages, input, prompt or documents
	system       string       // as JSON
	marksCache   bool         // by a cache_control beside the prompt
	query        string
	tools        gjson.Result
	toolChoice   gjson.Result
	stream       bool
	includeUsage bool
	base64       bool
	choices      int
	maxTokens    int
	dimensions   int
	topN         int
	inputTokens  int

	serviceTier, speed string
	cachesForAnHour    bool
	compactAbove       int // input tokens; 0 if the request allows no compaction

	previousResponse, previousMessage string
	unstored, wantsReasoning          bool

	thinking string // its type
	reasons  bool   // a Responses request that asks for reasoning

	continuesFinalMessage, noGenerationPrompt bool // vLLM's form of prefill
}

// parseRequest passes over the body once and copies none of it, so that a large
// prompt costs little. For the same reason it does not validate the JSON.
func parseRequest(body []byte) request {
	req := request{choices: 1}
	promptBytes := 0
	gjson.Parse(unsafe.String(unsafe.SliceData(body), len(body))).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "model":
			req.model = value.Str
		case "prompt", "documents":
			if !req.prompt.Exists() { // beside messages or input, these mean something else
				req.prompt = value
			}
			promptBytes += len(value.Raw)
		case "query":
			req.query = value.Str
			promptBytes += len(value.Raw)
		case "top_n":
			req.topN = int(value.Int())
		case "messages", "input":
			req.prompt = value
			promptBytes += textBytes(value.Raw)
		case "cache_control":
			req.marksCache, req.cachesForAnHour = value.IsObject(), value.Get("ttl").Str == "1h"
		case "service_tier":
			req.serviceTier = value.Str
		case "speed":
			req.speed = value.Str
		case "context_management":
			if edit := value.Get(`edits.#(type%"compact*")`); edit.Exists() {
				req.compactAbove = cmp.Or(int(edit.Get("trigger.value").Int()), defaultCompactionTrigger)
			}
		case "system", "instructions":
			req.system = value.Raw
			promptBytes += len(value.Raw)
		case "tools":
			req.tools = value
			promptBytes += len(value.Raw)
		case "tool_choice":
			req.toolChoice = value
		case "stream":
			req.stream = value.Bool()
		case "stream_options":
			req.includeUsage = value.Get("include_usage").Bool()
		case "encoding_format":
			req.base64 = value.Str == "base64"
		case "n":
			req.choices = cmp.Or(int(value.Int()), 1)
		case "max_tokens", "max_completion_tokens", "max_output_tokens":
			req.maxTokens = cmp.Or(int(value.Int()), req.maxTokens)
		case "continue_final_message":
			req.continuesFinalMessage = value.Bool()
		case "add_generation_prompt":
			req.noGenerationPrompt = value.Type == gjson.False
		case "previous_response_id":
			req.previousResponse = value.Str
		case "thread":
			req.previousMessage = value.Get("previous_message_id").Str
		case "store":
			req.unstored = value.Type == gjson.False
		case "include":
			req.wantsReasoning = strings.Contains(value.Raw, "reasoning.encrypted_content")
		case "thinking":
			req.thinking = value.Get("type").Str
		case "reasoning":
			req.reasons = value.IsObject() && value.Get("effort").Str != "none"
		case "dimensions":
			req.dimensions = int(value.Int())
		}
		return true
	})
	req.inputTokens = (promptBytes + 3) / 4
	return req
}

// textBytes is the size of a prompt less its data URLs, which providers do not bill as text.
func textBytes(raw string) int {
	size := 0
	for raw != "" {
		text, data, _ := strings.Cut(raw, ";base64,")
		size += len(text)
		_, raw, _ = strings.Cut(data, `"`)
	}
	return size
}

// holdsText reports whether a string of the body holds the text, however the caller escaped it.
func holdsText(body []byte, text string) bool {
	decoder := json.NewDecoder(bytes.NewReader(body))
	for {
		token, err := decoder.Token()
		if err != nil {
			return false
		}
		if value, ok := token.(string); ok && strings.Contains(value, text) {
			return true
		}
	}
}

func (r *request) check() *problem {
	switch {
	case r.model == "":
		return invalid("The body must be a JSON object that names a model.")
	case !r.prompt.Exists() && r.previousResponse == "":
		return invalid("The body must have messages, input, prompt or documents.")
	case r.choices < 1 || r.choices > maxChoices:
		return invalid("n must be from 1 to 128, for all prompts together.")
	case r.maxTokens < 0:
		return invalid("The cap on output tokens must be positive.")
	case r.dimensions < 0 || r.dimensions > maxDimensions:
		return invalid("dimensions must be from 1 to 4096.")
	default:
		return nil
	}
}

// inputs splits a prompt that may be one text, one list of token numbers, or a list of either.
func (r *request) inputs() []gjson.Result {
	if r.prompt.IsArray() && r.prompt.Get("0").Type != gjson.Number {
		return r.prompt.Array()
	}
	return []gjson.Result{r.prompt}
}

// lastMessage returns the end of the conversation, or the input if that is a string.
func (r *request) lastMessage() (last gjson.Result) {
	r.prompt.ForEach(func(_, message gjson.Result) bool {
		last = message
		return true
	})
	return last
}

// prefill returns the half-written answer that the conversation ends in, if it does.
func (r *request) prefill() string {
	if !strings.Contains(r.prompt.Raw, "assistant") {
		return ""
	}
	if last := r.lastMessage(); last.Get("role").Str == "assistant" {
		return textOf(last)
	}
	return ""
}

func (r *request) endsInToolResult() bool {
	last := r.lastMessage()
	return last.Get("role").Str == "tool" ||
		strings.HasSuffix(last.Get("type").Str, "_call_output") ||
		last.Get(`content.#(type=="tool_result")`).Exists()
}

func textOf(message gjson.Result) string {
	if message.Type == gjson.String {
		return message.Str
	}
	content := message.Get("content")
	if !content.IsArray() {
		return content.Str
	}
	var text strings.Builder
	for _, part := range content.Array() {
		text.WriteString(part.Get("text").Str)
	}
	return text.String()
}

// LastMessage returns the text that the call's conversation ends in, by which a test can tell its calls apart.
func (c Call) LastMessage() string {
	req := parseRequest(c.Body)
	return strings.Clone(textOf(req.lastMessage()))
}
