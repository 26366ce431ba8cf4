package api

import "encoding/json"

// ModelLimits is what a provider's list of models may say of a model's size and abilities.
// Clients read these fields by each provider's own name for them, so they are passed on as they come.
type ModelLimits struct {
	MaxModelLen    int64           `json:"max_model_len,omitempty"`    // vLLM
	ContextLength  int64           `json:"context_length,omitempty"`   // OpenRouter
	ContextWindow  int64           `json:"context_window,omitempty"`   // Groq
	MaxInputTokens int64           `json:"max_input_tokens,omitempty"` // Anthropic
	MaxTokens      int64           `json:"max_tokens,omitempty"`       // Anthropic
	Capabilities   json.RawMessage `json:"capabilities,omitempty"`     // Anthropic, Mistral
	Meta           json.RawMessage `json:"meta,omitempty"`             // llama.cpp, with n_ctx
}

// ListedModel is an entry of a provider's list of models.
type ListedModel struct {
	ModelLimits

	ID          string `json:"id"`
	Created     int64  `json:"created,omitempty"` // in Unix seconds
	DisplayName string `json:"display_name,omitempty"`
}
