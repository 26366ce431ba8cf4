package dialect

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/providerkind"
	"github.com/sluice/sluice/internal/work"
)

// Fault is what a provider said went wrong, or what is wrong with its answer.
type Fault struct {
	Message, Type string
	Code          string // also where it was a number
	// Detail is the provider's error object. It does not exist where the provider sent none.
	Detail gjson.Result
	// Body is the error as a whole answer that SDKs can read.
	Body []byte
	// Unfit says that the model is healthy, and its answer is of no use to this request.
	Unfit bool

	ownWords bool // Message is Sluice's, and not the provider's
}

// errorName matches a code or a type that names an error, and is not a sentence.
var errorName = regexp.MustCompile(`^[\w.:/-]{1,80}$`)

// Summary says what is wrong without the provider's own message, which may repeat the prompt. It may be empty.
func (f *Fault) Summary() string {
	switch {
	case f.ownWords:
		return apierror.WithoutQuotations(f.Message)
	case errorName.MatchString(f.Code):
		return f.Code
	case errorName.MatchString(f.Type):
		return f.Type
	default:
		return ""
	}
}

// IsPage reports whether the error is an HTML page, as proxies send.
func (f *Fault) IsPage() bool { return isPage(f.Body) }

func isPage(body []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(body), []byte("<")) }

func faultf(format string, args ...any) *Fault {
	return &Fault{Message: fmt.Sprintf(format, args...), ownWords: true}
}

// ReadFault reads an error body of any provider's shape, or of none.
func ReadFault(body []byte) *Fault {
	if trimmed := bytes.TrimSpace(body); len(trimmed) > 2 && trimmed[0] == '[' && trimmed[len(trimmed)-1] == ']' {
		// Gemini wraps its error in an array, which the Node SDK shows as "no body".
		if inner := bytes.TrimSpace(trimmed[1 : len(trimmed)-1]); isObject(inner) {
			body = inner
		}
	}
	if !isObject(body) {
		return &Fault{Message: describeText(body), Body: body, ownWords: isPage(body)}
	}
	detail := gjson.ParseBytes(body)
	if nested := detail.Get("error"); nested.IsObject() {
		detail = nested
	}
	return &Fault{
		Message: cmp.Or(detail.Get("message").Str, detail.Get("error").Str, detail.Get("detail").Str, detail.Get("detail.0.msg").Str),
		Type:    cmp.Or(detail.Get("type").Str, detail.Get("status").Str),
		Code:    detail.Get("code").String(),
		Detail:  detail,
		Body:    bytes.Clone(body),
	}
}

func describeText(body []byte) string {
	const maxBytes = 1024
	body = bytes.TrimSpace(body)
	if isPage(body) {
		return "an HTML page"
	}
	return strings.ToValidUTF8(string(body[:min(len(body), maxBytes)]), "")
}

// isSet reports whether an "error" member holds an error: some providers send it empty with every answer.
func isSet(v gjson.Result) bool { return v.Str != "" || (v.IsObject() && v.Get("*").Exists()) }

// faultOf makes a Fault of the value of an "error" member.
func faultOf(v gjson.Result) *Fault {
	if !v.IsObject() {
		return ReadFault(setRaw([]byte(`{"error":{}}`), "error.message", v.Raw))
	}
	return ReadFault([]byte(`{"error":` + v.Raw + `}`))
}

// endingFault returns a Fault if the reason for which an answer stopped means that it broke off.
func endingFault(reason string) *Fault {
	if slices.Contains(providerkind.Any.FailedFinishReasons, reason) {
		return faultf("an answer that stopped with %q", reason)
	}
	return nil
}

// unfinishedFault returns a Fault for an answer that gives no reason for its end, and says that it used nothing.
// Some providers leave out either with a good answer, but Ollama sends both when its model has died.
func unfinishedFault(reason string, usage gjson.Result, reported work.Usage) *Fault {
	if reason == "" && usage.IsObject() && reported == (work.Usage{}) {
		return faultf("an answer with no finish reason and no tokens used")
	}
	return nil
}

// inspect makes the checks that a whole answer of any API must pass, and returns the answer parsed.
func inspect(body []byte, required string) (gjson.Result, *Fault) {
	if len(bytes.TrimSpace(body)) == 0 {
		return gjson.Result{}, faultf("an empty answer")
	}
	if !isObject(body) {
		if f := ReadFault(body); f.Detail.Exists() {
			return gjson.Result{}, f
		}
		fault := faultf("an answer that is not a JSON object; check the provider's url")
		if isPage(body) {
			fault.Body = body
		}
		return gjson.Result{}, fault
	}
	answer := gjson.ParseBytes(body)
	if isSet(answer.Get("error")) {
		return answer, ReadFault(body)
	}
	if !answer.Get(required).Exists() {
		return answer, faultf("an answer with no %s", strings.TrimSuffix(required, ".0"))
	}
	return answer, nil
}

// Status returns the HTTP status that an error inside a 200 stands for, or 0.
func (f *Fault) Status() int {
	if status, err := strconv.Atoi(f.Code); err == nil && status >= 400 && status <= 599 {
		return status
	}
	for _, code := range []string{f.Code, f.Type} {
		if status, ok := providerkind.Any.Statuses[code]; ok {
			return status
		}
		if providerkind.RequestCode.MatchString(code) {
			return http.StatusBadRequest
		}
	}
	return 0
}

// What agents look for in an error to learn that they must shorten their history.
const overflowCode = "context_length_exceeded" // Codex

var overflowWords = []string{"prompt is too long", "exceed context limit"} // Claude Code

// TellsOverflow reports whether the clients of an endpoint would know the fault, as it is, for a context overflow.
func (f *Fault) TellsOverflow(e api.Endpoint) bool {
	switch e {
	case api.Messages:
		return slices.ContainsFunc(overflowWords, func(words string) bool { return strings.Contains(f.Message, words) })
	case api.Responses:
		return f.Code == overflowCode
	default: // the others have no one form
		return true
	}
}

// NeedsEvent reports whether a refusal must reach the caller of a stream as an event, even if no 200 has been sent yet.
// Codex compacts only for an overflow in response.failed, which is how OpenAI reports one.
func NeedsEvent(e api.Endpoint, refusal []byte) bool {
	return e == api.Responses && ReadFault(refusal).Code == overflowCode
}
