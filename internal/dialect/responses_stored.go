package dialect

import (
	"bytes"
	"net/http"
	"net/url"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
)

var compactShape = requestShape{
	fields:            slices.Concat([]field{fieldInput, fieldStore}, userFields, storedInputFields),
	prompt:            fieldInput,
	promptMayBeString: true,
	storedInput:       storedInputFields,
	user:              topLevelUser,
	maxImageTokens:    maxOpenAIImageTokens,
	opening:           responsesOpening,
	findState:         responsesState,
	measureOwn:        func(o *outline, size *work.Size) { size.Choices = countChoices(o) }, // it generates, though it takes no cap
}

// compact is the provider's side of OpenAI's compaction of a Responses conversation.
type compact struct{}

func (compact) Authorize(h http.Header, key string) { authorizeOpenAI(h, key) }

func (compact) Inspect(body []byte) (Tally, *Fault) { return responses{}.Inspect(body) }

// A ResponseCall retrieves or deletes a stored response. Such a call has no body, so this is the body of its job.
type ResponseCall struct {
	Model   string   `json:"model"` // whose limits the call counts against
	User    string   `json:"user,omitempty"`
	ID      string   `json:"id"`
	Include []string `json:"include,omitempty"`
}

// Body returns the call in the form that Read takes.
func (c ResponseCall) Body() []byte { return encode(c) }

// LocateResponse reads the body of a ResponseCall, and returns what goes into the URL at the provider.
func LocateResponse(body []byte) (id string, query url.Values) {
	query = url.Values{}
	for _, name := range gjson.GetBytes(body, "include").ForEach {
		query.Add("include[]", name.Str)
	}
	return url.PathEscape(gjson.GetBytes(body, "id").Str), query
}

var fieldResponseID = field{name: "id", isHint: true} // Sluice writes it, and other APIs' requests may have their own

var responseCallShape = requestShape{
	fields:            []field{fieldResponseID, fieldUser},
	prompt:            fieldResponseID,
	promptMayBeString: true,
	user:              topLevelUser,
	checkOwn:          checkResponseID,
	findState:         func(o *outline, s *State) { s.add(work.ResponseState, o.get(fieldResponseID)) },
}

// responseID has nothing that could lead to another path at the provider.
var responseID = regexp.MustCompile(`^\w[\w.:=+-]*$`)

func checkResponseID(o *outline) *apierror.Problem {
	const maxBytes = 2048
	if id := o.get(fieldResponseID).Str; len(id) > maxBytes || !responseID.MatchString(id) {
		return invalid(`%.60q is not the "id" of a response, such as resp_123.`, id)
	}
	return nil
}

// responseCall is the provider's side of a ResponseCall.
type responseCall struct{ mayBeEmpty bool }

func (responseCall) Authorize(h http.Header, key string) { authorizeOpenAI(h, key) }

// Inspect bills nothing, and takes a response that once failed for a good answer.
func (c responseCall) Inspect(body []byte) (Tally, *Fault) {
	if c.mayBeEmpty && len(bytes.TrimSpace(body)) == 0 {
		return Tally{}, nil
	}
	answer, fault := inspect(body, "id")
	if answer.Get("id").Exists() || c.mayBeEmpty && answer.IsObject() && !isSet(answer.Get("error")) {
		return Tally{}, nil
	}
	return Tally{}, fault
}
