# Anthropic. The limits and prices are examples: take yours from your account.
providers:
  anthropic:
    url: https://api.anthropic.com/v1
    key: ${ANTHROPIC_API_KEY}
    api: [messages, chat]   # chat is its OpenAI-compatible route

models:
  claude-sonnet-4.5:
    provider: anthropic
    upstream: claude-sonnet-4-5
    rpm: 1000
    tpm: 450000
    max_output: 64000
    price: {input: 3, cached_input: 0.3, output: 15}
    prefill: true
  # Claude Code asks for several models by their own names.
  "*":
    provider: anthropic
    rpm: 1000
