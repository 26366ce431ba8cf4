# Anthropic. The limits and prices are examples: take yours from your account.
providers:
  anthropic:
    kind: anthropic
    key: ${ANTHROPIC_API_KEY}
    # A caller could use these two to choose who is billed. Empty removes the caller's; a value pins it.
    headers: {anthropic-workspace-id: "", anthropic-user-profile-id: ""}

models:
  claude-sonnet-5-5:
    provider: anthropic
    rpm: 1000
    tpm: 2000000
    max_output: 128000
    price: {input: 2, cached_input: 0.2, cache_write: 2.5, cache_write_1h: 4, output: 10}
  # Claude Code asks for several models by their own names.
  "*":
    provider: anthropic
    rpm: 1000
