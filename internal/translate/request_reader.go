package translate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/translate/rawjson"
)

// requestReader builds a Request. The three APIs' readers tell it what they find.
type requestReader struct {
	*Request
	failure *Unsupported

	turnEnded  bool             // the assistant's last turn has had a result, so it cannot grow
	unanswered map[text][]*call // by id
	hosted     value            // a tool that was left out because the provider would have to run it
	allowed    []text           // the tools that the model may call, if the caller lists them
	keepsNames bool             // no Reply will restore the names of tools, so they must not change
}

func newRequestReader(from api.Endpoint, root value) *requestReader {
	return &requestReader{Request: &Request{from: from, root: root}}
}

// fail says that the request makes sense only at a provider of its own API, or nowhere.
func (r *requestReader) fail(field value, reason string) {
	if r.failure == nil {
		r.failure = unsupported(field, reason)
	}
}

// bar says that some APIs cannot carry a field. With none given, it means all.
func (r *requestReader) bar(field value, reason string, apis ...api.Endpoint) {
	if len(apis) == 0 {
		apis = []api.Endpoint{api.Chat, api.Responses, api.Messages}
	}
	if r.barred == nil {
		r.barred = map[api.Endpoint]*Unsupported{}
	}
	for _, to := range apis {
		if r.barred[to] == nil {
			r.barred[to] = unsupported(field, reason)
		}
	}
}

func (r *requestReader) leaveOut(name text) { r.leftOut = noteLeftOut(r.leftOut, name) }

// noteLeftOut adds a name to a short list that is fit for a header.
func noteLeftOut(names []string, name text) []string {
	const maxNames = 16
	if len(names) == maxNames {
		return names
	}
	if plain := label(name); !slices.Contains(names, plain) {
		return append(names, strings.Clone(plain)) // the list outlives the body
	}
	return names
}

// label makes a caller's word short and harmless enough to quote.
func label(word text) string {
	const maxBytes = 48
	return strings.Map(func(c rune) rune {
		if c == '.' || isNameChar(c) {
			return c
		}
		return '_'
	}, string(word[:min(len(word), maxBytes)]))
}

const (
	reasonStored   = "it names something that only one provider has stored; send the content itself"
	reasonNoLikeIt = "that API has nothing like it"
)

// answerChangers are the fields that have no translation, and that an answer cannot do without.
// The last ones are those with which self-hosted servers constrain their output.
var answerChangers = []text{
	"audio", "logprobs", "top_logprobs", "logit_bias", "web_search_options", "functions", "function_call", "moderation",
	"mcp_servers", "compaction", "inference_geo",
	"grammar", "json_schema", "guided_json", "guided_regex", "guided_choice", "guided_grammar", "structured_outputs",
}

// bookkeeping is the fields that have no bearing on the answer.
var bookkeeping = []text{
	"model", "store", "metadata", "client_metadata", "include_usage", "prompt_cache_retention", "prediction", "diagnostics",
}

// readSetting takes a top-level field that is not particular to one API.
func (r *requestReader) readSetting(name text, v value) {
	switch name {
	case "stream":
		r.stream = v.IsTrue()
	case "stream_options":
		r.streamsUsage = v.Get("include_usage").IsTrue()
	case "max_tokens", "max_completion_tokens", "max_output_tokens":
		if asked := v.Int(); asked > 0 {
			r.maxOutput = min(asked, cmp.Or(r.maxOutput, asked))
		}
	case "temperature":
		r.temperature = v
	case "top_p":
		r.topP = v
	case "top_k":
		r.topK = v
	case "parallel_tool_calls":
		r.oneCall = v.IsFalse()
	case "user", "safety_identifier":
		r.user = cmp.Or(r.user, v.Text())
	case "prompt_cache_key":
		r.cacheKey = v.Text()
	case "prompt_cache_options":
		r.noAutoCache = v.Get("mode").Text() == "explicit"
	case "cache_control":
		r.cacheAtEnd = v.Raw()
	case "service_tier":
		r.serviceTier = v.Text()
	default:
		r.readUnknown(name, v)
	}
}

func (r *requestReader) readUnknown(name text, v value) {
	switch {
	case v.IsZero() || slices.Contains(bookkeeping, name):
	case slices.Contains(answerChangers, name):
		r.bar(v, reasonNoLikeIt)
	default:
		r.leaveOut(name)
	}
}

func (r *requestReader) readStop(v value) {
	const maxInChat = 4
	if v.Text() != "" {
		r.stop = []text{v.Text()}
	}
	for _, sequence := range v.Elements {
		if sequence.Text() != "" {
			r.stop = append(r.stop, sequence.Text())
		}
	}
	r.stopField = v
	if slices.ContainsFunc(r.stop, text.IsBlank) {
		r.bar(v, "Messages takes no stop sequence that is only white space", api.Messages)
	}
	if len(r.stop) > 0 {
		r.bar(v, "Responses has no stop sequences", api.Responses)
	}
	if len(r.stop) > maxInChat {
		r.bar(v, "Chat Completions takes four stop sequences at most", api.Chat)
	}
}

func (r *requestReader) readEffort(v value) {
	if slices.Contains(efforts, v.Text()) {
		r.thinking.effort = v.Text()
	} else if v.IsSet() {
		r.leaveOut("effort")
	}
}

// readFormat takes an output format. Chat nests the details, which the others keep beside the type.
func (r *requestReader) readFormat(v value) {
	switch v.Type() {
	case "", "text":
	case "json_object":
		r.format = outputFormat{isJSON: true}
	case "json_schema":
		v = v.Get("json_schema").Or(v)
		r.format = outputFormat{
			isJSON: true, schema: v.Get("schema"), name: v.Get("name").Text(), description: v.Get("description").Text(),
			strict: v.Get("strict").IsTrue() || r.from == api.Messages, // which always enforces a schema
		}
	default:
		r.bar(v, reasonNoLikeIt)
	}
}

const defaultCacheMark = `{"type":"ephemeral"}`

// readCacheMark returns the cache_control that an object has or stands for, if any.
func (r *requestReader) readCacheMark(v value) string {
	mark := v.Get("cache_control").Raw()
	if mark == "" && v.Get("prompt_cache_breakpoint").IsSet() {
		mark = defaultCacheMark
	}
	if mark != "" {
		r.cacheMarks++
	}
	return mark
}

func (r *requestReader) textPart(t text, holder value) part {
	return part{text: t, cacheMark: r.readCacheMark(holder)}
}

// jsonPart shows the model a value that should have been text.
func jsonPart(v value) part { return part{text: rawjson.Escape(v.Compact())} }

func (r *requestReader) finish() {
	if !r.root.IsObject() {
		r.fail(r.root, "it is not a JSON object")
	}
	r.finishTools()
	r.finishConversation()
}
