package translate

import (
	"regexp"
	"strings"
)

// A seal is what a provider needs in order to take its reasoning back, with a tag that says which provider that is.
// It travels in the field where the caller's API keeps a signature, since clients return that untouched:
//
//	sluice1:ISSUER:FORM:PAYLOAD
//
// Clients store conversations, so a later release must still open these.
// A seal hides nothing and proves nothing: it is the provider that checks what is inside.
type seal struct {
	issuer  text
	form    sealForm
	payload text
}

const (
	// ownName is in all that the gateway adds to an answer, and that a provider would not know.
	ownName    = "sluice"
	sealPrefix = ownName + "1:"
)

// A sealForm says what a seal's payload is, and where the provider wants it.
type sealForm = text

const (
	// formSummary has no payload, and nothing that can go back.
	formSummary sealForm = "summary"

	// Of Messages. A signature covers the very bytes of the thinking, so both are kept, with a space between them.
	formThinking sealForm = "thinking"
	formRedacted sealForm = "redacted"

	// Of Responses.
	formEncrypted     sealForm = "encrypted"
	formReasoningText sealForm = "reasoning_text" // no payload: the text that the caller saw goes back

	// Of Chat. The first two have no payload, and name the member in which the text goes back.
	formReasoningContent sealForm = "reasoning_content"
	formReasoning        sealForm = "reasoning"
	formThoughtSignature sealForm = "thought_signature" // Gemini's
	formDetail           sealForm = "detail"            // an element of OpenRouter's reasoning_details
)

// IsSealed reports whether a signature or an encrypted content was made by the gateway, and not by a provider.
func IsSealed(content string) bool { return strings.HasPrefix(content, sealPrefix) }

func (s seal) text() text { return sealPrefix + s.issuer + ":" + s.form + ":" + s.payload }

func openSeal(sealed text) (s seal, ok bool) {
	if !sealed.HasPrefix(sealPrefix) {
		return seal{}, false
	}
	issuer, rest, _ := sealed[len(sealPrefix):].Cut(":")
	form, payload, ok := rest.Cut(":")
	return seal{issuer, form, payload}, ok
}

// issuerOf returns the tag of a target's seals, which does not give away the provider's name.
func issuerOf(t Target) text {
	const digits = 8
	if kind := t.kind(); kind.Needs.SharesSignatures {
		return digest("kind "+kind.Name, digits)
	}
	return digest("provider "+t.Provider, digits)
}

var reasoningRefusal = regexp.MustCompile("(?i)" + strings.Join([]string{
	"invalid .?signature.? in .?thinking", "invalid .?data.? in .?redacted_thinking", `thinking\.signature`,
	"expected .?thinking.? or .?redacted_thinking", "must start with a thinking block",
	"thinking.? blocks .*cannot be modified", "bound to a different conversation",
	"encrypted.content .*could not be (verified|decrypted)", "invalid_encrypted_content",
	"(corrupted|invalid) thought.signature", "thought.signature is not valid",
}, "|"))

// RefusesReasoning reports whether a provider's error is about the reasoning of earlier turns. That happens when
// two providers of one API take turns, since their signatures look alike. The call may then succeed with Target.NoReasoning.
func RefusesReasoning(message string) bool { return reasoningRefusal.MatchString(message) }
