package simulator

import (
	"fmt"
	"io"
)

// A providerError is an error answer in the form that one real provider gives it.
type providerError struct {
	status  int
	body    string
	noRetry bool // sent as x-should-retry: false
}

const promptTooLong = `{"code":400,"message":"the request exceeds the available context size, try increasing it","type":"invalid_request_error"}`

var providerErrors = map[Kind]providerError{
	TemplateError: llamaError(500, "server_error", "\n------------\nWhile executing CallExpression at line 1, column 143 in source:\n"+
		"Error: Jinja Exception: Conversation roles must alternate user/assistant/user/assistant/..."),
	NoImageInput: llamaError(500, "server_error", "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj"),
	LoadingModel: llamaError(503, "unavailable_error", "Loading model"),
	ErrorLine:    {status: 400, body: `{"error":` + promptTooLong + `}`},

	ThreadNotFound:     codedError(404, "not_found_error", "thread_not_found", "The thread was not found."),
	ProfileNotBillable: codedError(403, "permission_error", "user_profile_not_billable", "The user profile cannot be billed."),
	SkillUnreadable:    codedError(409, "conflict_error", "skill_read_blocked_undecryptable", "The skill cannot be decrypted."),
	SpendLimit:         codedError(429, "rate_limit_error", "contract_spend_limit_reached", "The organization has reached its contract's limit."),
	OrganizationOnHold: codedError(400, "invalid_request_error", "organization_on_hold", "The organization is on hold."),
	ExtraUsageRequired: anthropicError(429, "rate_limit_error", "Extra usage is required for long context requests."),
	PrefillRefused: anthropicError(400, "invalid_request_error",
		"This model does not support assistant message prefill. The conversation must end with a user message."),

	UnsupportedField: {status: 400, body: `{"error":{"message":"Unsupported parameter: 'temperature' is not supported with this model.",` +
		`"type":"invalid_request_error","param":"temperature","code":"unsupported_parameter"}}`},
	PrefillNeedsPrefix: {status: 400, body: `{"object":"error","message":"Expected last role User or Tool (or Assistant with prefix True) for serving but got assistant",` +
		`"type":"invalid_request_message_order","param":null,"code":"3230"}`},
	InsufficientBalance: {status: 429, body: `{"error":{"code":"1113","message":"Insufficient balance or no resource package. Please recharge."}}`},
	DailyLimit: {status: 429, body: `{"error":{"code":429,` +
		`"message":"Rate limit exceeded: free-models-per-day. Add 10 credits to unlock 1000 free model requests per day"}}`},
	TokenQuota: {status: 429, body: `{"error":{"message":"You exceeded your current quota, please check your plan and billing details. ` +
		`For details, see: https://help.aliyun.com/zh/model-studio/error-code#token-limit","type":"insufficient_quota","param":null,"code":"insufficient_quota"}}`},
}

func llamaError(status int, errorType, message string) providerError {
	return providerError{status: status, body: fmt.Sprintf(`{"error":{"code":%d,"message":%s,"type":%q}}`, status, quote(message), errorType)}
}

func anthropicError(status int, errorType, message string) providerError {
	return providerError{status: status, body: string(anthropicErrors{}.errorBody(&problem{anthropicType: errorType, message: message}))}
}

// codedError is an error of Anthropic's whose cause is in its details.
func codedError(status int, errorType, code, message string) providerError {
	body := fmt.Sprintf(`{"type":"error","error":{"type":%q,"message":%s,"details":{"error_code":%q}}}`, errorType, quote(message), code)
	return providerError{status: status, body: body, noRetry: true}
}

func (x *exchange) failAs(e providerError) {
	if x.fault.Kind == ErrorLine && x.answer.stream {
		w := x.open()
		w.pending = []byte("error: " + promptTooLong + "\n\n")
		w.done()
		x.settle(Faulted)
		w.close()
		return
	}
	x.result.Status = e.status
	x.settle(Faulted)
	x.w.Header().Set("Content-Type", "application/json")
	if e.noRetry {
		x.w.Header().Set("X-Should-Retry", "false")
	}
	x.w.WriteHeader(e.status)
	_, _ = io.WriteString(x.w, e.body) // fails only if the caller has left
}
