package providerkind

import "regexp"

// genericQuirks has the signs that HTTP defines, or that many providers share.
var genericQuirks = Quirks{
	Signs: []Sign{
		{Means: BadKey, Statuses: []int{401}, Always: true},
		{Means: OutOfCredit, Statuses: []int{402}, Always: true},
		{Means: Transient, Statuses: []int{408, 409, 421, 424, 425, 499}, Always: true},
		{Means: TooLong, Statuses: []int{200, 400, 413, 422}, Unless: []string{"rate limit"}, Phrases: []string{
			"context length", "context window", "context size", "context limit", "prompt is too long",
			"input is too long", "too many tokens", "maximum number of tokens", "maximum model length",
		}},
		{Means: Moderated, Phrases: []string{"moderation", "guardrail", "flagged"}},
		{Means: OutOfTokens, Phrases: []string{"tokens per", "(tpm)", "token rate limit"}},
		{Means: DailyLimit, Phrases: []string{"per day"}},
	},
}

var openAIQuirks = Quirks{
	Signs: []Sign{
		{Means: BadKey, Codes: []string{"invalid_api_key"}, Prefixes: []string{"incorrect api key"}},
		{Means: OutOfCredit, Codes: []string{
			"insufficient_quota", "credit_balance_exhausted", "billing_hard_limit_reached",
			"organization_spend_limit_exceeded", "project_spend_limit_exceeded", "organization_usage_limit_exceeded",
		}},
		{Means: TooLong, Codes: []string{"context_length_exceeded"}},
		{Means: TooLong, Statuses: []int{429}, Prefixes: []string{"request too large"}},
		{Means: Unsupported, Statuses: []int{403, 404}, Phrases: []string{
			"not a chat model", "only supported in", "not allowed to generate embeddings",
		}},
		{Means: NoSuchModel, Codes: []string{"model_not_found"}},
		{Means: NoSuchInput, Prefixes: []string{
			"file ", "no such file", "container ", "previous response", "item with id",
			"vector store", "conversation ", "prompt with id",
		}},
		{Means: Moderated, Codes: []string{"content_policy_violation"}},
		{Means: OutOfRequests, Types: []string{"requests"}},
		{Means: OutOfTokens, Types: []string{"tokens"}},
	},
	Statuses: map[string]int{
		"invalid_request_error":    400,
		"invalid_prompt":           400,
		"context_length_exceeded":  400,
		"content_policy_violation": 400,
		"invalid_api_key":          401,
		"model_not_found":          404,
		"rate_limit_exceeded":      429,
		"insufficient_quota":       429,
		"server_error":             500,
		"server_is_overloaded":     503,
		"slow_down":                503,
	},
	Requests: LimitHeaders{
		Limit:     []string{"X-Ratelimit-Limit-Requests"},
		Remaining: []string{"X-Ratelimit-Remaining-Requests"},
		Reset:     []string{"X-Ratelimit-Reset-Requests"},
	},
	Tokens: LimitHeaders{
		Limit:     []string{"X-Ratelimit-Limit-Tokens"},
		Remaining: []string{"X-Ratelimit-Remaining-Tokens"},
		Reset:     []string{"X-Ratelimit-Reset-Tokens"},
	},
	DelayMillis: []string{"Retry-After-Ms"},
}

var azureQuirks = Quirks{
	Signs:        []Sign{{Means: Moderated, Codes: []string{"content_filter"}}},
	Statuses:     map[string]int{"content_filter": 400},
	DelayMillis:  []string{"X-Ms-Retry-After-Ms"},
	ChunkNotices: []string{"prompt_filter_results"},
}

var anthropicQuirks = Quirks{
	Signs: []Sign{{
		Means:    OutOfCredit,
		Codes:    []string{"billing_error", "enforced_spend_limit_reached"},
		Prefixes: []string{"you have reached your specified", "your credit balance is too low"},
	}},
	CodePaths: []string{"details.error_code"},
	Statuses: map[string]int{
		"authentication_error": 401,
		"billing_error":        402,
		"permission_error":     403,
		"not_found_error":      404,
		"request_too_large":    413,
		"rate_limit_error":     429,
		"api_error":            500,
		"overloaded_error":     503,
	},
	Requests: LimitHeaders{
		Limit:     []string{"Anthropic-Ratelimit-Requests-Limit"},
		Remaining: []string{"Anthropic-Ratelimit-Requests-Remaining"},
		Reset:     []string{"Anthropic-Ratelimit-Requests-Reset"},
	},
	// Its token limits are not read: they count input and output apart, and leave out cached input.
	Tokens: LimitHeaders{
		Remaining: []string{
			"Anthropic-Ratelimit-Tokens-Remaining",
			"Anthropic-Ratelimit-Input-Tokens-Remaining",
			"Anthropic-Ratelimit-Output-Tokens-Remaining",
		},
		Reset: []string{"Anthropic-Ratelimit-Tokens-Reset"},
	},
	ListHeaders: []string{"Anthropic-Beta"},
}

// geminiQuotaIDs is where Gemini names the quotas that are used up, such as GenerateRequestsPerDayPerProjectPerModel.
const geminiQuotaIDs = "details.#.violations.#.quotaId"

var geminiQuirks = Quirks{
	Signs: []Sign{
		{
			Means:    BadKey,
			Codes:    []string{"API_KEY_INVALID"},
			Prefixes: []string{"api key not valid", "api key expired", "please pass a valid api key"},
		},
		{Means: OutOfQuota, Statuses: []int{429}, Member: Member{Path: geminiQuotaIDs, Contains: []string{"PerDay", "Daily"}}},
		// "limit: 0", and not "limit: 0.5": the account's plan does not include the model.
		{Means: OutOfQuota, Statuses: []int{429}, Pattern: regexp.MustCompile(`\blimit: 0($|[^.\d]|\.($|\D))`)},
		{Means: OutOfTokens, Member: Member{Path: geminiQuotaIDs, Contains: []string{"Token"}}},
	},
	CodePaths:  []string{"details.0.reason"},
	Statuses:   map[string]int{"RESOURCE_EXHAUSTED": 429},
	DelayPaths: []string{"details.#.retryDelay|0"},
}

var deepSeekQuirks = Quirks{
	FailedFinishReasons: []string{"insufficient_system_resource"},
	CachedTokens:        []string{"prompt_cache_hit_tokens"},
}

// Groq uses OpenAI's headers, but its request limit is for a day.
var groqQuirks = Quirks{
	Signs: []Sign{
		{Means: TooLong, Statuses: []int{413}, Codes: []string{"rate_limit_exceeded"}},
		{Means: Transient, Statuses: []int{498}, Always: true}, // no capacity
		{Means: DailyLimit, Header: "X-Groq-Region"},
	},
	DailyResets:     []string{"X-Ratelimit-Reset-Requests"},
	ChunkExtensions: []string{"x_groq"},
}

// OpenRouter answers 402 for three different things, of which only one is an empty account.
var openRouterQuirks = Quirks{
	Signs: []Sign{
		{Means: CreditInUse, Statuses: []int{402}, Member: Member{Path: "metadata.limit_source", Equals: "openrouter_in_flight_budget"}},
		{Means: TooCostly, Statuses: []int{402}, Prefixes: []string{"this request requires more credits"}},
		{Means: Unsupported, Statuses: []int{403, 404}, Phrases: []string{
			"no endpoints found that", "no endpoints found matching", "no allowed providers",
		}},
		{Means: Moderated, Member: Member{Path: "metadata.reasons"}},
	},
	CodePaths:           []string{"metadata.error_type"},
	Requests:            LimitHeaders{Reset: []string{"X-Ratelimit-Reset"}},
	Tokens:              LimitHeaders{Reset: []string{"X-Ratelimit-Reset"}},
	FailedFinishReasons: []string{"error"},
}

var llamaCppQuirks = Quirks{Signs: []Sign{{Means: TooLong, Codes: []string{"exceed_context_size_error"}}}}
