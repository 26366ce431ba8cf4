package dialect

import (
	"cmp"
	"net/http"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/internal/translate"
)

// maxOpenAIImageTokens is set by gpt-4o-mini, which bills an image as many more tokens than other models do.
const maxOpenAIImageTokens = 50_000

// Fields that several of OpenAI's endpoints have.
var (
	fieldInput = field{name: "input", role: rolePrompt}
	fieldUser  = field{name: "user", role: roleSetting}
	// fieldSafetyIdentifier is the successor of fieldUser.
	fieldSafetyIdentifier = field{name: "safety_identifier", role: roleSetting}

	userFields = []field{fieldUser, fieldSafetyIdentifier}
)

func topLevelUser(o *outline) string {
	return cmp.Or(userID(o.get(fieldUser)), userID(o.get(fieldSafetyIdentifier)))
}

// openAICaller is the caller's side of the endpoints whose errors have OpenAI's usual form.
type openAICaller struct{}

type openAIError struct {
	Error errorObject `json:"error"`
}

func (openAICaller) ErrorBody(p *apierror.Problem) []byte {
	return encode(openAIError{openAIProblem(p)})
}

func (d openAICaller) ErrorEvent(p *apierror.Problem) sse.Event {
	return sse.Event{Data: d.ErrorBody(p)}
}

func (openAICaller) RefusalEvent(status int, body []byte) sse.Event {
	return sse.Event{Data: encode(openAIError{refusal(status, body, translate.OpenAIErrorType(status))})}
}

func (openAICaller) KeepAlive(string, bool) []byte { return []byte(keepAliveComment) }

func openAIProblem(p *apierror.Problem) errorObject {
	object := errorObject{Message: p.Message, Type: translate.OpenAIErrorType(p.HTTPStatus()), Code: string(p.Code)}
	if p.Code == apierror.PreviousResponseNotFound {
		object.Param = fieldPreviousResponse.name
	}
	return object
}

func authorizeOpenAI(h http.Header, key string) {
	if key != "" {
		h.Set("Authorization", "Bearer "+key)
	}
}
