package providerkind

import "regexp"

// genericQuirks has the signs that HTTP defines, or that many providers share.
var genericQuirks = Quirks{
	CachedTokens: []string{"cached_tokens", "cached_prompt_tokens", "cache_read_tokens"}, // the first is Moonshot's
	Signs: []Sign{
		{Means: BadKey, Statuses: []int{401}, Always: true},
		{Means: OutOfCredit, Statuses: []int{402}, Always: true},
		{Means: Transient, Statuses: []int{408, 421, 424, 425, 499}, Always: true},
		{Means: TooLong, Statuses: []int{200, 400, 413, 422}, Unless: []string{"rate limit"}, Phrases: []string{
			"context length", "context window", "context size", "context limit", "prompt is too long",
			"input is too long", "too many tokens", "maximum number of tokens", "maximum model length",
			"maximum prompt length", "exceeded model token limit", "range of input length",
		}},
		{Means: Down, Statuses: []int{502, 503, 504, 520, 521, 522, 523, 524, 525, 526, 529, 530}, Always: true},
		{Means: Down, Statuses: []int{200, 500}, Prefixes: []string{
			"overloaded", "over capacity", "service unavailable", "the server is overloaded", "the model is overloaded", "the engine is currently overloaded",
		}},
		{Means: Starting, Statuses: []int{503}, Pattern: regexp.MustCompile(`^(loading model|(the )?model (\S+ )?is (currently |still )?loading)`)},
		{Means: NoSuchRoute, Statuses: []int{405}, Always: true},
		// What web frameworks say. An API that misses something of the request's says what.
		{Means: NoSuchRoute, Statuses: []int{404}, Pattern: regexp.MustCompile(
			`^(404:? )?((page|file|resource|route) )?not found\.?$|^(invalid url \(post |unknown request url|no route matched|route post:|cannot post )`)},
		{Means: NoSuchModel, Statuses: []int{400, 404}, Pattern: regexp.MustCompile(`^(the )?model \S+ (does not exist|not found)`)},
		{Means: Unsupported, Statuses: []int{400}, Pattern: regexp.MustCompile(`^\S+ does not support (tools|thinking|chat)`)},

		// Z.ai answers 429 for an empty account, and for a plan that has expired or is used up.
		{Means: OutOfCredit, Codes: []string{"1113"}, Prefixes: []string{"insufficient balance"}},
		{Means: OutOfQuota, Statuses: []int{429}, Codes: []string{"1304", "1308", "1309", "1310"}},
		// Moonshot.
		{Means: OutOfCredit, Codes: []string{"exceeded_current_quota_error"}},
		// Alibaba gives its limit for a minute the code that OpenAI gives an empty account.
		{Means: Busy, Statuses: []int{429}, Phrases: []string{"error-code#token-limit"}, Prefixes: []string{"allocated quota exceeded"}},
		{Means: OutOfTokens, Phrases: []string{"error-code#token-limit"}},
		{Means: OutOfCredit, Codes: []string{"Arrearage", "AllocationQuota.FreeTierOnly"}},

		{Means: OutOfTokens, Phrases: []string{"tokens per", "(tpm)", "token rate limit"}},
		{Means: DailyLimit, Phrases: []string{"per day"}},
	},
	FailedFinishReasons: []string{"error", "abort", "aborted", "network_error"},
}

var openAIQuirks = Quirks{
	Signs: []Sign{
		{Means: BadKey, Codes: []string{"invalid_api_key"}, Prefixes: []string{"incorrect api key"}},
		{Means: OutOfCredit, Codes: []string{
			"insufficient_quota", "credit_balance_exhausted", "billing_hard_limit_reached", "billing_not_active", "usage_limit_reached",
			"organization_spend_limit_exceeded", "project_spend_limit_exceeded", "organization_usage_limit_exceeded",
		}},
		{Means: TooLong, Codes: []string{"context_length_exceeded"}},
		{Means: TooLong, Statuses: []int{429}, Prefixes: []string{"request too large"}},
		{Means: Unsupported, Statuses: []int{403, 404}, Phrases: []string{
			"not a chat model", "only supported in", "not allowed to generate embeddings",
		}},
		{Means: NoSuchModel, Codes: []string{"model_not_found"}},
		{Means: Suspended, Codes: []string{"account_deactivated", "access_terminated", "unsupported_country_region_territory"}},
		{Means: OutOfRequests, Types: []string{"requests"}},
		{Means: OutOfTokens, Types: []string{"tokens"}},
	},
	Statuses: map[string]int{
		"context_length_exceeded": 400,
		"data_residency_mismatch": 400,
		"invalid_authentication":  401,
		"invalid_api_key":         401,
		"model_not_found":         404,
		"rate_limit_exceeded":     429,
		"insufficient_quota":      429,
		"server_error":            500,
		"server_is_overloaded":    503,
		"slow_down":               503,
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
	Signs: []Sign{
		{Means: NoSuchModel, Codes: []string{"DeploymentNotFound"}},
		{Means: Suspended, Statuses: []int{403}, Prefixes: []string{"access denied due to", "public access is disabled"}},
	},
	Statuses:    map[string]int{"content_filter": 400},
	DelayMillis: []string{"X-Ms-Retry-After-Ms"},
}

var anthropicQuirks = Quirks{
	Signs: []Sign{
		{
			Means:    OutOfCredit,
			Codes:    []string{"billing_error", "enforced_spend_limit_reached", "contract_spend_limit_reached"},
			Prefixes: []string{"you have reached your specified", "your credit balance is too low"},
		},
		{
			Means:    Suspended,
			Codes:    []string{"organization_on_hold", "claude_code_key_creator_not_member", "cmek_key_disabled", "cmek_key_network_blocked"},
			Prefixes: []string{"this organization has been disabled"},
		},
		{Means: NoSuchModel, Statuses: []int{404}, Pattern: regexp.MustCompile(`^model: `)},
		{Means: Starting, Codes: []string{"storage_not_ready"}},
		{Means: TooCostly, Statuses: []int{429}, Pattern: regexp.MustCompile(`^(extra usage is|usage credits are) required`)},
		// These are of something that the request names, such as a user profile that is to pay for it.
		{Means: BadRequest, Codes: []string{
			"linked_organization_billing_unavailable", "linked_organization_spend_limit_reached", "user_profile_billing_not_authorized",
			"user_profile_not_billable", "user_profile_not_found", "thread_not_found", "skill_read_blocked_undecryptable",
		}},
		{Means: Transient, Codes: []string{"compaction_unavailable"}},
	},
	CodePaths: []string{"details.error_code"},
	Statuses: map[string]int{
		"authentication_error": 401,
		"billing_error":        402,
		"permission_error":     403,
		"not_found_error":      404,
		"request_too_large":    413,
		"rate_limit_error":     429,
		"api_error":            500,
		"overloaded_error":     529,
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
			Prefixes: []string{"api key not valid", "api key expired", "please pass a valid api key", "your api key was reported as leaked"},
		},
		{
			Means:    Suspended,
			Codes:    []string{"SERVICE_DISABLED", "BILLING_DISABLED", "CONSUMER_SUSPENDED", "API_KEY_SERVICE_BLOCKED", "API_KEY_IP_ADDRESS_BLOCKED"},
			Prefixes: []string{"user location is not supported"},
		},
		{Means: NoSuchModel, Statuses: []int{404}, Pattern: regexp.MustCompile(`^(this model )?models/\S+ is (not found|no longer available)`)},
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
	Signs:               []Sign{{Means: NoSuchModel, Statuses: []int{400}, Prefixes: []string{"model not exist"}}},
	FailedFinishReasons: []string{"insufficient_system_resource"},
	CachedTokens:        []string{"prompt_cache_hit_tokens"},
}

// Groq uses OpenAI's headers, but its request limit is for a day.
var groqQuirks = Quirks{
	Signs: []Sign{
		{Means: TooLong, Statuses: []int{413}, Codes: []string{"rate_limit_exceeded"}},
		{Means: Transient, Statuses: []int{498}, Always: true}, // no capacity
		{Means: NoSuchModel, Codes: []string{"model_decommissioned"}},
		{Means: Suspended, Codes: []string{"organization_restricted", "model_permission_blocked_org", "model_permission_blocked_project"}},
		{Means: DailyLimit, Header: "X-Groq-Region"},
	},
	DailyResets:     []string{"X-Ratelimit-Reset-Requests"},
	ChunkExtensions: []string{"x_groq"},
}

// OpenRouter answers 402 for three different things, of which only one is an empty account.
var openRouterQuirks = Quirks{
	Signs: []Sign{
		{Means: Busy, Statuses: []int{402}, Member: Member{Path: "metadata.limit_source", Equals: "openrouter_in_flight_budget"}},
		{Means: TooCostly, Statuses: []int{402}, Prefixes: []string{"this request requires more credits"}},
		{Means: Unsupported, Statuses: []int{403, 404}, Phrases: []string{
			"no endpoints found that", "no endpoints found matching", "no allowed providers",
		}},
		{Means: OutOfQuota, Statuses: []int{429}, Prefixes: []string{"rate limit exceeded: free-models-per-day"}},
		{Means: OutOfCredit, Statuses: []int{403}, Prefixes: []string{"key limit exceeded"}},
		{Means: NoSuchModel, Statuses: []int{400, 404}, Pattern: regexp.MustCompile(`^no endpoints found for |^\S+ is not a valid model id`)},
	},
	CodePaths: []string{"metadata.error_type"},
	Requests:  LimitHeaders{Reset: []string{"X-Ratelimit-Reset"}},
	Tokens:    LimitHeaders{Reset: []string{"X-Ratelimit-Reset"}},
}

var mistralQuirks = Quirks{
	Signs:        []Sign{{Means: NoSuchModel, Types: []string{"invalid_model"}}},
	CachedTokens: []string{"num_cached_tokens"},
}

// llama.cpp answers 500 to whatever makes it throw, which is mostly the request.
var llamaCppQuirks = Quirks{
	Signs: []Sign{
		{Means: TooLong, Codes: []string{"exceed_context_size_error"}},
		{Means: TooLong, Statuses: []int{500}, Phrases: []string{"is too large to process"}},
		{Means: Unsupported, Statuses: []int{500}, Phrases: []string{"input is not supported", "requires --jinja"}},
		{
			Means: BadRequest, Statuses: []int{500},
			Phrases: []string{"jinja exception", "[json.exception.", "roles must alternate"},
			Prefixes: []string{
				"failed to parse messages", "failed to parse tool", "failed to parse grammar", "failed to load image",
				"json schema conversion failed", "invalid tool_choice", "invalid url", "unsupported content", "unsupported param",
				"cannot have 2 or more assistant messages", "assistant response prefill is incompatible", "cannot use custom grammar",
			},
		},
	},
	Statuses:        map[string]int{"exceed_context_size_error": 400, "unavailable_error": 503},
	ProgressMembers: []string{"prompt_progress"},
}
