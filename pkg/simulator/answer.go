package simulator

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const defaultTokens = 12

// A script is the one text that every call is answered with.
type script struct {
	text   string
	tokens []string
}

// newScript numbers the words of the default text, so that a lost or repeated one shows.
func newScript(config Config) script {
	tokens := strings.Split(config.Text, " ")
	if config.Text == "" {
		tokens = []string{"Simulated", "answer:"}
		length := max(1, cmp.Or(config.Tokens, defaultTokens))
		for len(tokens) < length {
			tokens = append(tokens, fmt.Sprint("word", len(tokens)+1))
		}
		tokens = tokens[:length]
	}
	for i, token := range tokens {
		if i > 0 {
			token = " " + token
		}
		tokens[i] = token + strings.Repeat("x", max(0, config.TokenBytes-len(token)))
	}
	return script{text: strings.Join(tokens, ""), tokens: tokens}
}

// after returns the tokens that complete a start of the text; all of them for any other prefill.
func (s script) after(prefill string) []string {
	if prefill == "" || !strings.HasPrefix(s.text, prefill) {
		return s.tokens
	}
	rest, skip := s.tokens, len(prefill)
	for len(rest) > 0 && len(rest[0]) <= skip {
		rest, skip = rest[1:], skip-len(rest[0])
	}
	if skip > 0 {
		rest = slices.Clone(rest)
		rest[0] = rest[0][skip:]
	}
	return rest
}

// An answer is what a call is told, whichever API it came by.
type answer struct {
	request

	id        string
	created   int64
	tokens    []string // of the text, or of the tool's arguments
	tool      string
	truncated bool
	noUsage   bool
	fault     Kind

	vendor             Vendor
	thought, signature string
	laterCalls         []ToolCall // after the first, which tool and tokens hold

	cachedTokens, writtenTokens int // the parts of the input that were read from the cache, and added to it
	reportsWrites               bool
	servedTier                  string // empty for the standard one
	compaction                  pass   // zero if there was none
}

func (s *Simulator) compose(call Call, req request, api dialect) answer {
	a := answer{request: req}
	a.wantsReasoning = req.wantsReasoning && (s.account.name != "" || s.config.Strict != "")
	a.inputTokens = cmp.Or(s.config.InputTokens, a.inputTokens)
	if _, generates := api.(streamer); !generates {
		a.stream = false
		if _, ok := api.(compaction); ok {
			a.tokens = s.script.tokens
		}
		return a
	}
	if _, ok := api.(completions); ok && a.choices <= maxChoices {
		a.choices *= len(a.inputs())
	}
	s.think(&a, api)
	var calls []ToolCall
	if s.config.CallTools != nil {
		calls = s.config.CallTools(call)
	}
	if len(calls) > 0 {
		a.tool, a.tokens, a.laterCalls = calls[0].Name, strings.SplitAfter(calls[0].Arguments, ":"), calls[1:]
	} else if tool := chooseTool(&req, s.config.Tool); tool.Exists() {
		a.tool, a.tokens = tool.Get("name").Str, argumentTokens(tool)
	} else {
		a.tokens = s.script.after(req.prefill())
	}
	a.applyCap()
	return a
}

func (a *answer) applyCap() {
	a.truncated = a.maxTokens > 0 && a.maxTokens < len(a.tokens)
	if a.truncated {
		a.tokens, a.laterCalls = a.tokens[:a.maxTokens], nil
	}
}

// suffer changes what the answer says, for the faults that do. The dialects change its form.
func (a *answer) suffer(fault Kind, s script) {
	a.fault, a.noUsage = fault, fault == NoUsage
	switch fault {
	case Aborted, Unfinished:
		a.tokens = a.tokens[:len(a.tokens)/2]
	case ErrorWithUsage:
		a.truncated = true
	case NewTurn, PrefillNeedsFlags:
		if a.tool == "" {
			a.tokens = s.tokens
			a.applyCap()
		}
	case WholeInStart:
		if a.tool == "" {
			a.tool, a.tokens, a.truncated = cmp.Or(a.tools.Get("0.name").Str, "simulated_tool"), []string{"{}"}, false
		}
	default:
	}
}

func (a *answer) outputTokens() int { return len(a.tokens) * a.choices }

// position is where the text or the first call stands among the answer's blocks or items.
func (a *answer) position() int {
	if a.thought != "" {
		return 1
	}
	return 0
}

func (a *answer) quotedText() []byte { return quote(strings.Join(a.tokens, "")) }

// closeWithInputUsage ends the JSON object of an answer that has no output tokens.
func (a *answer) closeWithInputUsage(body []byte) []byte {
	if a.noUsage {
		return append(body, '}')
	}
	return fmt.Appendf(body, `,"usage":{"prompt_tokens":%d,"total_tokens":%[1]d}}`, a.inputTokens)
}

// ending picks the API's word for why the answer ended.
func (a *answer) ending(finished, truncated, calledTool string) string {
	switch {
	case a.truncated:
		return truncated
	case a.tool != "":
		return calledTool
	default:
		return finished
	}
}

func quote(text string) []byte { return gjson.AppendJSONString(make([]byte, 0, len(text)+2), text) }

// A dialect writes answers in the form of one API.
type dialect interface {
	errorForm
	whole(*answer) []byte
}

// A checker is a dialect with rules of its own for a request.
type checker interface {
	check(*request) *problem
}

// A streamer is a dialect that generates text, and so can stream it.
type streamer interface {
	begin(*answer, *eventWriter)
	token(a *answer, text string, w *eventWriter)
	end(*answer, *eventWriter)
	fail(*answer, *problem, *eventWriter)
}
