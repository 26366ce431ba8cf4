package simulator

import (
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/sluice/sluice/pkg/simulator/internal/rules"
)

// Vendor names a real provider whose rules a strict simulator keeps.
type Vendor string

// The vendors, and the APIs on which each generates text.
const (
	OpenAI    Vendor = "openai"    // chat and Responses
	Anthropic Vendor = "anthropic" // Messages
	Gemini    Vendor = "gemini"    // chat
	DeepSeek  Vendor = "deepseek"  // chat
	Mistral   Vendor = "mistral"   // chat
)

// Vendors returns every vendor.
func Vendors() []Vendor { return []Vendor{OpenAI, Anthropic, Gemini, DeepSeek, Mistral} }

// rulesFor returns nil for an API that the vendor does not serve.
func (v Vendor) rulesFor(api dialect) func([]byte, rules.Signed) error {
	switch {
	case v == OpenAI && api == chat{}:
		return rules.OpenAIChat
	case v == OpenAI && api == responses{}:
		return rules.OpenAIResponses
	case v == Anthropic && api == messages{}:
		return rules.AnthropicMessages
	case v == Anthropic && api == countTokens{}:
		return rules.AnthropicCount
	case v == Gemini && api == chat{}:
		return rules.GeminiChat
	case v == DeepSeek && api == chat{}:
		return rules.DeepSeekChat
	case v == Mistral && api == chat{}:
		return rules.MistralChat
	default:
		return nil
	}
}

// checkStrictly refuses what the vendor would. APIs that hold no conversation have no further rules.
func (x *exchange) checkStrictly() *problem {
	vendor := x.sim.config.Strict
	if vendor == "" || x.api != (chat{}) && x.api != (responses{}) && x.api != (messages{}) && x.api != (countTokens{}) {
		return nil
	}
	check := vendor.rulesFor(x.api)
	switch {
	case check == nil:
		return &problem{http.StatusNotFound, "invalid_request_error", "unknown_url", "not_found_error", "Unknown URL: " + x.r.URL.Path, 0}
	case vendor == Anthropic && x.r.Header.Get("Anthropic-Version") == "":
		return invalid("anthropic-version: header is required")
	}
	if err := check(x.call.Body, x.sim.signed); err != nil {
		return invalid(err.Error())
	}
	return nil
}

// checkLength refuses a prompt that is over the context, in the vendor's words. Only OpenAI gives it a code.
func (x *exchange) checkLength() *problem {
	input, most := x.answer.inputTokens, x.sim.config.Context
	if _, generates := x.api.(streamer); !generates || most == 0 || input <= most {
		return nil
	}
	switch vendor := x.sim.config.Strict; {
	case x.api == messages{}:
		return invalid(fmt.Sprintf("prompt is too long: %d tokens > %d maximum", input, most))
	case vendor == Gemini:
		return invalid(fmt.Sprintf("The input token count (%d) exceeds the maximum number of tokens allowed (%d).", input, most))
	case vendor == DeepSeek:
		return invalid(fmt.Sprintf("This model's maximum context length is %d tokens. However, you requested %d tokens.", most, input))
	case vendor == Mistral:
		return invalid(fmt.Sprintf("Prompt contains %d tokens and 0 draft tokens, too large for model with %d maximum context length", input, most))
	}
	refusal := *contextTooLong
	refusal.message = fmt.Sprintf("This model's maximum context length is %d tokens. However, your messages resulted in %d tokens.", most, input)
	if x.api == (responses{}) {
		refusal.message = "Your input exceeds the context window of this model. Please adjust your input and try again."
	}
	return &refusal
}

// Reasoning is what a strict simulator thinks before it answers.
const Reasoning = "Simulated reasoning."

// think gives the answer the reasoning and the signature that the vendor's would have.
func (s *Simulator) think(a *answer, api dialect) {
	a.vendor = s.config.Strict
	switch {
	case a.vendor == Anthropic && (a.thinking == "enabled" || a.thinking == "adaptive"):
		a.thought, a.signature = Reasoning, s.sign(Reasoning)
	case a.vendor == DeepSeek && a.thinking != "disabled":
		a.thought = Reasoning
	case a.vendor == OpenAI && api == responses{} && a.reasons:
		a.thought = Reasoning
	case a.vendor == Gemini:
		a.signature = s.sign("")
	}
}

var signatureForm = regexp.MustCompile(`^[CE][A-Za-z0-9+/]{40,}=*$`)

// sign makes a signature in the form of the real ones, which holds only for this vendor, account and reasoning.
func (s *Simulator) sign(reasoning string) string {
	sum := sha512.Sum512(fmt.Appendf(nil, "%q %q %q", s.config.Strict, s.account.name, reasoning))
	return "EqMB" + base64.StdEncoding.EncodeToString(sum[:])
}

// signed goes by the form alone if there is no account, so that recorded conversations pass.
func (s *Simulator) signed(signature, reasoning string) bool {
	if s.account.name == "" {
		return signatureForm.MatchString(signature)
	}
	return signature == s.sign(reasoning)
}

// callID names a tool call of the answer in the vendor's form, given the usual one.
func (a *answer) callID(usual string, call int) string {
	if call > 0 {
		usual = fmt.Sprint(usual, "-", call)
	}
	if a.vendor == Mistral {
		sum := sha512.Sum512([]byte(usual))
		return strings.ToUpper(hex.EncodeToString(sum[:]))[:9]
	}
	return usual
}
