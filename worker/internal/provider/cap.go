package provider

import (
	"bytes"
	"net/http"
	"regexp"
	"strconv"
)

var (
	namesCap = regexp.MustCompile(`max_(completion_|output_|new_)?tokens`)
	tooLarge = regexp.MustCompile(`(?i)too large|context (length|window|size|limit)|valid range|less than or equal|maximum allowed`)
)

// capWasTooLarge reports whether the provider refused the call because the model cannot write as much as
// the spec's DefaultCap, at all or after this input. The call is then within its hold with no cap.
func (c *Call) capWasTooLarge(status int, body []byte) bool {
	return c.spec.DefaultCap > 0 && status == http.StatusBadRequest &&
		tooLarge.Match(body) && (namesCap.Match(body) || bytes.Contains(body, strconv.AppendInt(nil, c.spec.DefaultCap, 10)))
}
