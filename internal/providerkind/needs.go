package providerkind

// Needs is what a kind demands of a conversation that other providers have had a part in,
// and which optional fields it takes in a translated request. The zero value suits most servers.
type Needs struct {
	ToolIDs   ToolIDForm
	Reasoning ReasoningNeed

	// KnowsReasoning says that "reasoning" is a member of its own in a chat message, though it refuses the others.
	KnowsReasoning bool
	// SharesSignatures says that one account's signed reasoning is valid at all the others.
	SharesSignatures bool
	// NoUserAfterTool says that the assistant must speak between a tool's result and the user's next message.
	NoUserAfterTool bool
	// SystemAnywhere says that a system message may come in mid-conversation. Many chat templates refuse that.
	SystemAnywhere bool

	// ThinksUnlessTold says that it reasons unless a chat request has "thinking": {"type": "disabled"},
	// and that it cannot be forced to call a tool while it does.
	ThinksUnlessTold bool
	NoOutputSchema   bool // in chat, it can be asked only for any JSON object
	NoFiles          bool // in chat, it takes no file's data

	OpenAIHints bool // it takes safety_identifier, prompt_cache_key, service_tier and verbosity
	TopK        bool // it takes top_k in OpenAI's APIs
	CacheMark   bool // it takes Anthropic's cache_control in chat
	// NoEffort says that those of its models that do not reason refuse a reasoning effort.
	NoEffort bool
}

// A ToolIDForm is what a provider demands of the id of a tool call, beyond what its API does.
type ToolIDForm int

// The forms.
const (
	AnyToolID       ToolIDForm = iota
	ShortToolID                // at most 40 characters in chat, and 64 in Responses
	PlainToolID                // only letters, digits, "_" and "-", in chat as in Messages
	NineAlnumToolID            // exactly nine letters and digits
)

// A ReasoningNeed is what a provider demands of the reasoning in earlier turns.
type ReasoningNeed int

// The needs.
const (
	ReasoningOptional ReasoningNeed = iota
	ReasoningRefused                // a chat message may have no member that the provider does not know, even an empty one
	ReasoningSigned                 // a thinking block must have a signature
	ReasoningText                   // a turn with tool calls must have "reasoning_content"
	ReasoningOnCall                 // a turn's first tool call must have a "thought_signature"
)
