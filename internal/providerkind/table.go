package providerkind

// The APIs, as package api names them.
const (
	chat        = "chat"
	embeddings  = "embeddings"
	responses   = "responses"
	messages    = "messages"
	completions = "completions"
	rerank      = "rerank"
	moderations = "moderations"
)

var openAINeeds = Needs{ToolIDs: ShortToolID, SystemAnywhere: true, OpenAIHints: true}

// The order matters where an answer has several kinds' headers: the earlier kind's are believed. Generic is last.
var table = []Kind{
	{
		Name: "openai", Domains: []string{"api.openai.com"}, URL: "https://api.openai.com/v1",
		APIs:     []string{chat, embeddings, responses, completions, moderations},
		OwnAPI:   responses,
		CapField: MaxCompletionTokens, // its reasoning models refuse the other
		Prefill:  PrefillNone, CountsMaxTokens: true,
		Needs:  openAINeeds,
		Quirks: openAIQuirks,
	},
	{
		Name: "azure", Domains: []string{"openai.azure.com", "cognitiveservices.azure.com"},
		APIs: []string{chat, embeddings, completions}, PartialAPIs: []string{responses}, // not on the dated route
		AuthHeader: "api-key",
		CapField:   MaxCompletionTokens, HostsOthers: true,
		Prefill: PrefillNone, CountsMaxTokens: true,
		Needs:  openAINeeds,
		Quirks: azureQuirks,
	},
	{
		Name: "anthropic", Domains: []string{"api.anthropic.com"}, URL: "https://api.anthropic.com/v1",
		APIs:   []string{messages}, // its chat API has no prompt cache, so chat calls are better translated
		OwnAPI: messages, ChatIgnoresFields: true,
		SkipsCachedInput: true,
		Needs:            Needs{ToolIDs: PlainToolID, Reasoning: ReasoningSigned, SharesSignatures: true},
		Quirks:           anthropicQuirks,
	},
	{
		Name: "gemini", Domains: []string{"generativelanguage.googleapis.com"},
		URL:  "https://generativelanguage.googleapis.com/v1beta/openai",
		APIs: []string{chat, embeddings}, Drop: []string{"store", "metadata", "safety_identifier", "prompt_cache_key"},
		Needs:  Needs{Reasoning: ReasoningOnCall, NoFiles: true},
		Quirks: geminiQuirks,
	},
	{
		Name: "deepseek", Domains: []string{"api.deepseek.com"}, URL: "https://api.deepseek.com/v1",
		APIs: []string{chat}, PartialAPIs: []string{responses},
		CapField: MaxTokens, Prefill: PrefillPrefix, PrefillPath: "/beta",
		Needs:  Needs{Reasoning: ReasoningText, SharesSignatures: true, ThinksUnlessTold: true, NoOutputSchema: true, NoFiles: true},
		Quirks: deepSeekQuirks,
	},
	{
		Name: "mistral", Domains: []string{"api.mistral.ai", "codestral.mistral.ai"}, URL: "https://api.mistral.ai/v1",
		APIs: []string{chat, embeddings, moderations}, Drop: []string{"store", "user", "safety_identifier", "stream_options"},
		CapField: MaxTokens, Prefill: PrefillPrefix, UsageUnasked: true,
		Needs:  Needs{ToolIDs: NineAlnumToolID, Reasoning: ReasoningRefused, NoUserAfterTool: true, NoFiles: true, NoEffort: true},
		Quirks: mistralQuirks,
	},
	{
		Name: "groq", Domains: []string{"groq.com"}, URL: "https://api.groq.com/openai/v1",
		APIs: []string{chat}, PartialAPIs: []string{responses},
		CountsMaxTokens: true, SkipsCachedInput: true, DailyRequestLimit: true,
		Needs:  Needs{Reasoning: ReasoningRefused, KnowsReasoning: true, NoEffort: true},
		Quirks: groqQuirks,
	},
	{
		Name: "openrouter", Domains: []string{"openrouter.ai"}, URL: "https://openrouter.ai/api/v1",
		APIs: []string{chat, embeddings, completions, rerank}, PartialAPIs: []string{responses, messages},
		UsageUnasked: true,
		Needs:        Needs{TopK: true, CacheMark: true},
		Quirks:       openRouterQuirks,
	},
	{
		Name: "vllm", URL: "http://127.0.0.1:8000/v1",
		APIs:    []string{chat, embeddings, responses, messages, completions, rerank},
		Prefill: PrefillContinue,
		Needs:   Needs{TopK: true},
	},
	{
		Name: "llamacpp", // its default port is Sluice's own, so it has no default address
		APIs: []string{chat, embeddings, responses, messages, completions, rerank},
		// Older builds do not know the other.
		CapField: MaxTokens,
		Needs:    Needs{TopK: true},
		Quirks:   llamaCppQuirks,
	},
	{
		Name: "ollama", URL: "http://127.0.0.1:11434/v1",
		APIs:     []string{chat, embeddings, responses, messages, completions},
		CapField: MaxTokens,
		Needs:    Needs{NoEffort: true},
	},
	{Name: Generic, APIs: []string{chat, embeddings}, Quirks: genericQuirks},
}
