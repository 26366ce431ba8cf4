package apierror_test

import (
	"testing"

	"github.com/sluice/sluice/internal/apierror"
)

func TestASummaryQuotesOnlyTheNamesOfFields(t *testing.T) {
	for message, want := range map[string]string{
		`"stream" must be true or false.`:              `"stream" must be true or false.`,
		`"messages[2].content" has "My \"secret\"" in`: `"messages[2].content" has "…" in`,
		`malformed response "my prompt, cut sho`:       `malformed response "…"`,
		`malformed response "cut in an escape \`:       `malformed response "…"`,
	} {
		if got := apierror.Newf(apierror.InvalidRequest, "%s", message).Summary(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
