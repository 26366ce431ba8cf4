package ingress

import (
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/store"
)

// parseRequest reads what a request's headers ask of its job. NATS callers send the same headers as HTTP callers.
func parseRequest(endpoint api.Endpoint, header http.Header, body []byte) Request {
	request := Request{
		Endpoint: endpoint, Body: body, Async: prefersAsync(header), Forward: headersToForward(header), Session: sessionOf(header),
		IdempotencyKey: strings.Trim(header.Get("Idempotency-Key"), `"`),
	}
	if text := header.Get("Sluice-Max-Wait"); text != "" {
		wait, problem := parseWait("Sluice-Max-Wait", text)
		request.MaxWait, request.badHeader = &wait, problem
	}
	if problem := request.readPriority(header); problem != nil {
		request.badHeader = problem
	}
	return request
}

func prefersAsync(header http.Header) bool {
	for _, line := range header.Values("Prefer") {
		for preference := range strings.SplitSeq(line, ",") {
			if name, _, _ := strings.Cut(preference, ";"); strings.EqualFold(strings.TrimSpace(name), "respond-async") {
				return true
			}
		}
	}
	return false
}

var traceParent = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}(-[!-~]{1,200})?$`)

// sessionHeaders name a conversation, so that a provider can send its calls to the machine that has it cached.
var sessionHeaders = []string{"Session_id", "Session-Id", "X-Session-Id", "X-Session-Affinity"}

var sessionID = regexp.MustCompile(`^[ -~]{1,256}$`)

// headersToForward picks the headers that the provider gets too. Keys are never among them.
func headersToForward(header http.Header) (forward []store.Header) {
	add := func(name string) {
		for _, value := range header[name] {
			forward = append(forward, store.Header{Name: name, Value: value})
		}
	}
	for name := range header {
		if strings.HasPrefix(name, "Anthropic-") || name == "Openai-Beta" {
			add(name)
		}
	}
	for _, name := range sessionHeaders {
		if id := header.Get(name); sessionID.MatchString(id) { // it is only a hint, so a bad one fails no call
			forward = append(forward, store.Header{Name: name, Value: id})
		}
	}
	if traceParent.MatchString(header.Get(store.TraceParent)) { // W3C Trace Context says to ignore a broken one
		add(store.TraceParent)
		add(store.TraceState)
	}
	return forward
}

// setRateLimitHeaders writes the headers of the IETF's RateLimit draft.
func setRateLimitHeaders(header http.Header, limit RateLimit) {
	name := `"` + string(limit.Scope) + `"`
	// Set would change the spelling to Ratelimit.
	header["RateLimit-Policy"] = []string{name + ";q=" + strconv.Itoa(limit.Burst) + ";w=" + seconds(limit.Window)}
	header["RateLimit"] = []string{name + ";r=" + strconv.Itoa(limit.Remaining) + ";t=" + seconds(limit.Next)}
}

// seconds writes a duration as whole seconds, rounded up.
func seconds(d time.Duration) string { return strconv.Itoa(int(math.Ceil(d.Seconds()))) }

// parseWait reads a duration such as 30s, or a number of seconds.
func parseWait(name, text string) (time.Duration, *apierror.Problem) {
	wait, err := time.ParseDuration(text)
	if _, numberErr := strconv.ParseFloat(text, 64); numberErr == nil {
		wait, err = time.ParseDuration(text + "s")
	}
	if err != nil || wait < 0 {
		return 0, apierror.Newf(apierror.InvalidRequest, "%s must be a duration such as 30s or 5m, not %.40q.", name, text)
	}
	return wait, nil
}
