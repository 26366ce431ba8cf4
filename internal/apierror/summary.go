package apierror

import "regexp"

var (
	quotation = regexp.MustCompile(`"(?:[^"\\]|\\.)*(?:"|\\?$)`) // a message that was cut short may leave one open
	fieldName = regexp.MustCompile(`^"[a-z][a-z0-9_.\[\]]{0,59}"$`)
)

// Summary returns the message for operators and logs, which hold nothing of a prompt.
// It is empty where the message may have a provider's own words, since those can repeat one.
func (p *Problem) Summary() string {
	switch p.Code {
	case ProviderUnavailable, QueueTimeout, WorkerLost:
		return ""
	case InvalidRequest:
		return WithoutQuotations(p.Message)
	default:
		return p.Message
	}
}

// WithoutQuotations leaves out what a message quotes from a request or an answer, except the names of fields.
func WithoutQuotations(message string) string {
	return quotation.ReplaceAllStringFunc(message, func(quoted string) string {
		if fieldName.MatchString(quoted) {
			return quoted
		}
		return `"…"`
	})
}
