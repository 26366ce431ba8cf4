package dialect

import (
	"slices"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/translate"
)

// cursorFields is what translateCursor reads of a Responses body.
var cursorFields = slices.Concat([]field{fieldInput}, storedInputFields)

// translateCursor is chat's translator. Cursor's agent mode posts whole Responses bodies to the chat route,
// and chat bodies with tools in the form of Responses.
func translateCursor(o *outline, body []byte) ([]byte, *apierror.Problem) {
	switch {
	case !o.has(fieldMessages) && o.has(fieldInput):
		translated, unsupported := translate.CursorBody(body)
		if unsupported != nil {
			return nil, invalid("%q cannot be used on the chat route: %s.", unsupported.Field, unsupported.Reason)
		}
		return translated, nil
	case o.find(fieldTools.name).hasWatchedKey:
		return translate.CursorTools(body), nil
	default:
		return nil, nil
	}
}
